"""Whatever a user's function depends on, a study never keeps the results of another version of it."""

import os

import pytest

import dcm
from dcm.api import fit_keywords
from dcm.data import read_q
from dcm.estimators import registry
from dcm.study.run.job_list import summary_receipt
from dcm.study.run.steps import compute

ONE = {"replications": 1, "design": {"q": "k3", "n": 30}}
MINE = {"mine": {"function": "own.py:mine"}}


def test_modules_of_one_name_stay_apart(project):
    for folder, value in (("a", 1), ("b", 2)):
        project.code("import utils\ndef f(responses, q):\n    return {'loglik': utils.X}\n", f"{folder}/m.py")
        project.code(f"X = {value}\n", f"{folder}/utils.py")
    project.code("import utils\ndef g(fit, data):\n    return utils.X\n", "a/n.py")
    project.code("import utils\ndef g(fit, data):\n    return utils.X + 0\n", "b/n.py")
    estimators = {name: {"function": f"{name}/m.py:f"} for name in "ab"}
    results = project.write(estimators=estimators, measures={x: f"{x}/n.py:g" for x in "ab"}, **ONE).summarised()
    assert results.fits["loglik"].tolist() == [1, 2]
    assert results.measures["value"].tolist() == [1, 2, 1, 2]


# How the function comes by the number in a file, and that file with a place for the number.
WAYS = {
    "import": ("import helper\ndef value(): return helper.X", "helper.py", "X = {}"),
    "sys.path": (
        "sys.path.insert(0, str(HERE / 'lib'))\nimport far\ndef value(): return far.X",
        "lib/far.py",
        "X = {}",
    ),
    "importlib": ("def value(): return importlib.import_module('helper').X", "helper.py", "X = {}"),
    "patch": ("import patch\ndef value(): return sys.patched", "patch.py", "import sys\nsys.patched = {}"),
    "open": ("X = int((HERE / 'x.txt').read_text())\ndef value(): return X", "x.txt", "{}"),
    "program": ("def value(): return int(subprocess.check_output(['cat', HERE / 'x.txt']))", "x.txt", "{}"),
    "globals": ("def hidden(): return {}\ndef value(): return globals()['hidden']()", None, None),
    "side effect": ("X = dict()\n_ = X.update(x={})\ndef value(): return X['x']", None, None),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_is_followed_however_the_function_reaches_it(project, way):
    code, file, content = WAYS[way]
    start = "import importlib, pathlib, subprocess, sys\nHERE = pathlib.Path(__file__).parent\n"

    def write(value):
        project.code(f"{start}{code.format(value)}\ndef mine(responses, q):\n    return {{'loglik': value()}}\n")
        if file:  # of the same size and time as before, which would fool cached bytecode
            project.code(content.format(value), file)
            os.utime(project.folder / file, (1e9, 1e9))

    project.write(estimators=MINE, **ONE)
    write(1)
    assert project.compute() == 1
    write(2)
    assert not project.rows()
    if file == "helper.py":
        assert project.compute() == 1 and [row["loglik"] for row in project.rows().values()] == [2]
    write(1)
    assert [row["loglik"] for row in project.rows().values()] == [1]


def test_a_q_file_given_to_a_generator_reruns_its_own_conditions(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.code("import dcm\ndef draw(seed, q):\n    return dcm.simulate(q, n=40, seed=seed)\n")
    q = read_q("k3").to_frame()
    q[:30].to_csv("a.csv"), q[:35].to_csv("b.csv")
    first = project.write(replications=1, design={"generator": "own.py:draw", "q": ["a.csv", "b.csv"]}).summarised()
    before = first.fits
    q[:20].to_csv("a.csv")
    results = project.summarised()
    assert results.items.groupby("q").size().tolist() == [20, 35]
    assert results.fits["seed"].equals(before["seed"]) and results.fits["seconds"][1] == before["seconds"][1]


def test_a_file_that_the_function_writes_is_no_input(project):
    project.code("""
        def mine(responses, q, log):
            with open(log, "a") as file:
                file.write("x")
            return {"loglik": len(open(log).read())}
    """)
    (log := project.folder / "log.txt").write_text("before")
    project.write(estimators={"mine": {"function": "own.py:mine", "log": str(log)}}, **ONE)
    assert [project.compute(), project.compute()] == [1, 0]


@pytest.mark.parametrize("files", [[], ["x.txt"]])
def test_a_file_edited_during_the_run_is_never_stored_under_the_old_key(project, files):
    project.code("""
        import pathlib, subprocess
        def mine(responses, q):
            path = pathlib.Path(__file__).with_name("x.txt")
            value = int(path.read_text())
            if responses.n_persons == 60:
                subprocess.run(["sh", "-c", "echo 2 > x.txt"], cwd=path.parent)
            return {"loglik": value}
    """)
    project.code("1", "x.txt")
    project.write(estimators={"mine": {"function": "own.py:mine", "files": files}}, replications=2).compute()
    project.code("1", "x.txt")
    assert {row["loglik"] for row in project.rows().values()} <= {1, None}
    assert any("was edited" in row["message"] for row in project.rows().values())


def test_an_edit_of_what_a_measure_reads_makes_the_summaries_stale(project):
    project.code("import pathlib\ndef m(fit, data):\n    return int(pathlib.Path(__file__).with_name('x').read_text())")
    project.code("1", "x")
    project.write(measures={"m": "own.py:m"}, **ONE).summarised()
    assert summary_receipt(project.plan()).exists()
    project.code("2", "x")
    assert not summary_receipt(project.plan()).exists()


def test_new_numbers_of_an_estimator_give_new_keys_also_through_a_function(project, monkeypatch):
    project.code("""
        import dcm
        def default(responses, q): return dcm.fit(responses, q)
        def named(responses, q): return dcm.fit(responses, q, method="em")
        def passed(responses, q, **options): return dcm.fit(responses, q, **options)
    """)
    own = {name: {"function": f"own.py:{name}"} for name in ("default", "named", "passed")}
    own["passed"]["method"] = "emhrm"
    project.write(estimators=own | {"auto": {}, "em": {"method": "em"}, "emhrm": {"method": "emhrm"}}, **ONE)

    def changed(*change):
        before = {cell.key for cell in project.plan().cells}
        monkeypatch.setattr(*change)
        return {cell.estimator for cell in project.plan().cells if cell.key not in before}

    assert changed(fit_keywords, "DEFAULTS", ("mh",)) == {"default", "passed", "auto"}
    assert changed(registry.named("emhrm"), "revision", 2) == {"passed", "emhrm"}


def test_an_update_during_a_run_stores_nothing_under_the_old_key(project, monkeypatch):
    plan = project.plan()
    with monkeypatch.context() as patch, pytest.raises(dcm.InputError, match="not the same here"):
        patch.setattr(registry.named("em"), "revision", 2)
        compute(plan)
    assert not project.rows()


def test_a_seed_of_zero_is_another_estimator_than_no_seed(project):
    both = {"plain": {"method": "emhrm"}, "zero": {"method": "emhrm", "seed": 0}}
    together = project.write(estimators=both, **ONE).summarised().fits.set_index("estimator")
    assert together["seed"].nunique() == 2
    project.write(estimators={"zero": both["zero"]}, **ONE)
    alone = dcm.load_results(dcm.run_study(project.file, results=project.folder / "alone")).fits.iloc[0]
    assert alone[["seed", "loglik"]].tolist() == together.loc["zero", ["seed", "loglik"]].tolist()
