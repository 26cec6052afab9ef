"""Whatever a user's function depends on, a study never keeps the results of another version of it."""

import ast
import os
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dcm
from dcm.api import fit_keywords
from dcm.data import read_q
from dcm.estimators import registry
from dcm.study.run.job_list import Force, JobList, summary_receipt
from dcm.study.run.spot_checks import plan_run
from dcm.study.run.steps import compute, estimate, summarise
from dcm.study.store.status import study_status

ONE = {"replications": 1, "design": {"q": "k3", "n": 30}}
MINE = {"mine": {"function": "own.py:mine"}}


def run(project):
    """Take the steps of `dcm.run_study` but for the report, and give the results with what the user is told."""
    plan, notes = plan_run(project.file, project.folder / "results")
    summarise(compute(plan).plan)
    return dcm.load_results(project.results), " ".join(notes)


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
        import pathlib
        calls = []
        def mine(responses, q):
            path = pathlib.Path(__file__).with_name("x.txt")
            calls.append(1)
            if len(calls) == 3:
                path.write_text("2")
            return {"loglik": int(path.read_text())}
    """)
    project.code("1", "x.txt")
    project.write(estimators={"mine": {"function": "own.py:mine", "files": files}}, replications=2).compute()
    project.code("1", "x.txt")
    assert {row["loglik"] for row in project.rows().values()} == {1, None}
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

    assert changed(fit_keywords, "DEFAULTS", ("mh",)) == {"default", "named", "passed", "auto"}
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


def test_after_any_edits_a_run_gives_what_the_files_say(project, monkeypatch):
    """The function's result is made of a digit from each source. No code names the last three in full."""
    code = """
        import os, pathlib
        import pyarrow.parquet as pq
        import helper
        HERE = pathlib.Path(__file__).parent
        def mine(responses, q):
            tables = [HERE / "named.parquet", HERE / f"for{responses.n_persons}.parquet"]
            texts = [(HERE / f"{x}.txt").read_text() for x in "ab"] + [os.environ["DIGIT"]]
            digits = [OWN, helper.X, *(pq.read_table(x)[0][0] for x in tables), *texts]
            return {"loglik": int("".join(map(str, digits)))}
        OWN = %d
    """
    writers = [
        lambda x: project.code(code % x),
        lambda x: project.code(f"X = {x}", "helper.py"),
        lambda x: pq.write_table(pa.table({"x": [x]}), project.folder / "named.parquet"),
        lambda x: pq.write_table(pa.table({"x": [x]}), project.folder / "for30.parquet"),
        lambda x: project.code(str(x), "a.txt"),
        lambda x: project.code(str(x), "b.txt"),
        lambda x: monkeypatch.setenv("DIGIT", str(x)),
    ]
    project.write(**ONE | {"replications": 3, "estimators": MINE})
    rng, digits = random.Random(26), [1] * len(writers)
    for write in writers:
        write(1)
    for source in [None, 2, 3, 6, rng.choice([0, 1, 4, 5])]:
        if source is not None:
            digits[source] = rng.randint(2, 9)
            writers[source](digits[source])
        results, told = run(project)
        assert results.fits["loglik"].tolist() == [int("".join(map(str, digits)))] * 3
        assert ("again" in told) == (source is not None)
    unchanged, told = run(project)
    assert not told and unchanged.fits["seconds"].equals(results.fits["seconds"])


def test_swapped_contents_of_listed_files_give_another_key(project):
    project.code("def mine(responses, q):\n    return {}\n")
    project.write(estimators={"mine": {"function": "own.py:mine", "files": ["a", "b"]}}, **ONE)
    keys = set()
    for contents in ("12", "21"):
        for name, content in zip("ab", contents, strict=True):
            project.code(content, name)
        keys.add(project.plan().cells[0].key)
    assert len(keys) == 2


@pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")
def test_a_sourced_r_file_and_an_updated_r_package_are_followed(project, monkeypatch, tmp_path_factory):
    project.code("""
        import pathlib, subprocess
        def mine(responses, q):
            return {"loglik": float(subprocess.check_output(["Rscript", "fit.R"], cwd=pathlib.Path(__file__).parent))}
    """)
    project.code('source("helper.R")\nsource(file.path(Sys.getenv("LIBRARY"), "package"))\ncat(10 * a + b)\n', "fit.R")
    monkeypatch.setenv("LIBRARY", str(library := tmp_path_factory.mktemp("library")))
    project.write(estimators=MINE, **ONE)
    for a, b in ((1, 1), (2, 1), (2, 3)):
        project.code(f"a <- {a}\n", "helper.R")
        (library / "package").write_text(f"b <- {b}\n")
        fits = run(project)[0].fits
        assert fits["loglik"].item() == 10 * a + b and '"R": "' in fits["software"].item()


def test_an_unseen_change_of_a_generator_or_a_measure_is_followed(project, monkeypatch):
    project.code("""
        import os, dcm
        def draw(seed):
            return dcm.simulate("k3", n=int(os.environ["N"]), seed=seed)
        def persons(fit, data):
            return len(fit.mastery) + int(os.environ["MORE"])
    """)
    project.write(design={"generator": "own.py:draw"}, measures={"persons": "own.py:persons"}, replications=2)
    monkeypatch.setenv("MORE", "0")
    for n in (30, 40):
        monkeypatch.setenv("N", str(n))
        assert run(project)[0].measures.query("metric == 'persons'")["value"].tolist() == [n, n]
    monkeypatch.setenv("MORE", "1")
    assert not summary_receipt(plan_run(project.file, project.folder / "results")[0]).exists()


def test_a_function_that_ignores_its_seed_is_not_fitted_again_and_again(project):
    project.code("""
        import numpy as np
        def mine(responses, q):
            return {"mastery": np.random.default_rng().random((30, 3))}
    """)
    before = run(project.write(estimators=MINE, **ONE))[0].fits
    results, told = run(project)
    assert results.fits.equals(before) and "cannot be repeated" in told


def test_a_function_that_fails_where_it_had_a_result_stops_the_run(project, monkeypatch):
    project.code("import os\ndef mine(responses, q):\n    return {'loglik': float(os.environ['X'])}\n")
    monkeypatch.setenv("X", "1")
    project.write(estimators=MINE, **ONE).compute()
    monkeypatch.delenv("X")
    with pytest.raises(dcm.InputError, match=r"mine now fails.*KeyError"):
        run(project)
    assert run(project.write(estimators=MINE, spot_checks=False, **ONE))[0].fits["loglik"].item() == 1


DRAW = """
    import dcm
    def draw(seed):
        return dcm.simulate("k3", n=40, seed={})
    def same(fit, data):
        return (fit.classified == data.profiles).mean() - fit.aar
"""


@pytest.mark.parametrize("seed", ["seed", "__import__('time').time_ns()"])
def test_fits_are_scored_only_against_the_data_that_they_were_made_on(project, seed):
    project.code(DRAW.format(seed))
    estimators = {"em": {"method": "em", "outputs": ["oracle"]}}
    keys = {"design": {"generator": "own.py:draw"}, "measures": {"same": "own.py:same"}, "replications": 2}
    before = project.write(estimators=estimators | {"idle": {"method": "gnpc"}}, **keys).summarised().fits
    shutil.rmtree(project.results / "store" / "v2" / "data")
    project.write(estimators=estimators, **keys).compute()
    results = project.write(estimators=estimators | {"idle": {"method": "gnpc"}}, **keys).summarised()
    assert results.measures.query("metric == 'same'")["value"].tolist() == pytest.approx([0] * 4)
    assert (results.fits["seconds"] == before["seconds"]).tolist() == [seed == "seed"] * 4
    assert project.compute() == 0


def test_an_edit_of_a_generator_keeps_its_seeds_and_the_fits_of_unchanged_data(project):
    project.code(DRAW.format("seed"))
    estimators = {"em": {"method": "em", "outputs": ["se"]}}
    before = run(project.write(design={"generator": "own.py:draw"}, estimators=estimators))[0].fits
    first = before["seed"][0]
    data_seed = project.plan().conditions[0].seed(1) % 2**31
    project.code(DRAW.format(f"seed + (seed == {data_seed})"))
    results, told = run(project)
    assert results.fits["seed"][0] == first and "own.py" in told
    assert (results.fits["seconds"] == before["seconds"]).tolist() == [False, True, True]
    assert results.summary.query("metric == 'coverage'")["replications"].item() == 3


def test_no_key_or_seed_depends_on_how_python_prints_code(project, monkeypatch):
    project.code("def draw(seed):\n    return f\"{dict(q=seed)['q']}\"\ndef mine(responses, q): ...\n")
    project.write(design={"generator": "own.py:draw"}, estimators=MINE)
    (before,) = project.plan().cells
    for name in ("unparse", "dump"):
        monkeypatch.setattr(ast, name, lambda *_, **__: "as another Python prints it")
    (cell,) = project.plan().cells
    assert (cell.key, cell.condition.key, cell.seed(1)) == (before.key, before.condition.key, before.seed(1))


def test_a_forced_fit_that_fails_is_reported_until_it_succeeds(project, monkeypatch):
    project.code("import os\ndef mine(responses, q):\n    return {'loglik': 1 / int(os.environ['X'])}\n")
    monkeypatch.setenv("X", "1")
    project.write(estimators=MINE, **ONE).compute()
    monkeypatch.setenv("X", "0")
    plan = project.plan()
    estimate(plan, *JobList(plan, force=Force(fits=True)).pending.values(), None)
    summarise(plan)
    results, (status,) = dcm.load_results(project.results), study_status(plan)
    assert results.fits["loglik"].item() == 1 and (status.done, status.failed.total(), status.pending) == (0, 1, 0)
    assert "ZeroDivisionError" in results.problems.query("kind == 'refit_failed'")["message"].item()
    monkeypatch.setenv("X", "2")
    results = project.summarised()
    assert results.fits["loglik"].item() == 0.5 and results.problems.empty and not study_status(plan)[0].failed


def test_an_edited_file_of_fixed_items_gives_another_key(project):
    table, keys = dcm.simulate("k3").success_probabilities().rename(columns={"true": "estimate"})[:4], set()
    project.write(estimators={"em": {"method": "em", "fixed": "fixed.csv"}}, **ONE)
    for factor in (1, 0.9):
        table.assign(estimate=table["estimate"] * factor).to_csv(project.folder / "fixed.csv", index=False)
        keys.add(project.plan().cells[0].key)
    assert len(keys) == 2
