import re
from pathlib import Path

import psutil
import pytest
import yaml

from dcm.errors import InputError
from dcm.study.run.steps import compute
from dcm.study.store.store import Store
from dcm.study.user_code.functions import UserFunction

TWO = """
    import numpy as np
    from helper import shrink

    LEVEL = 0.5

    def first(responses, q):
        return {"eta": np.full(q.offsets[-1], LEVEL)}

    def second(responses, q):
        return {"eta": shrink(np.random.rand(q.offsets[-1]))}
"""
BOTH = {name: {"function": f"own.py:{name}"} for name in ("first", "second")}


@pytest.fixture
def two(project):
    project.code(TWO)
    project.code("def shrink(x):\n    return x / 2\n", "helper.py")
    return project.write(estimators=BOTH)


def test_an_edit_changes_the_keys_of_only_the_functions_whose_files_it_touches(two):
    two.code("def third(responses, q):\n    return {}\n", "apart.py")
    two.write(estimators=BOTH | {"third": {"function": "apart.py:third"}, "em": {"method": "em"}})

    def changed_by(file, old, new):
        before = {cell.key for cell in two.plan().cells}
        (two.folder / file).write_bytes((two.folder / file).read_bytes().replace(old, new))
        return {cell.estimator for cell in two.plan().cells if cell.key not in before}

    assert changed_by("own.py", b"0.5", b"0.6") == changed_by("helper.py", b"/ 2", b"/ 3") == {"first", "second"}
    assert changed_by("apart.py", b"{}", b"{'a': 1}") == {"third"}
    assert changed_by("own.py", b"LEVEL = 0.6", "# 'ß'\n\nLEVEL = 0.6  # why".encode()) == set()
    assert changed_by("apart.py", b"'a'", b"'''a\n# b'''") == changed_by("apart.py", b"# b", b"# c") == {"third"}
    assert changed_by("apart.py", b"# c", b"\n# c") == {"third"}
    assert changed_by("own.py", b"\n", b"\r\n") == set()


def test_an_edited_function_is_fitted_again_and_an_undone_edit_is_not(two):
    assert two.compute() == 12
    two.code(TWO.replace("0.5", "0.25"))
    assert two.compute() == 12
    assert {row["eta"][0] for key, row in two.rows().items() if key[-2] == "first"} == {0.25}
    two.code(TWO)
    assert two.compute() == 0
    assert {row["eta"][0] for key, row in two.rows().items() if key[-2] == "first"} == {0.5}


def test_an_edit_during_a_run_is_never_stored_under_the_old_key(two):
    plan = two.plan()
    two.code(TWO.replace("0.5", "0.125"))
    compute(plan)
    two.code(TWO)
    assert all("was edited" in row["message"] for key, row in two.rows().items() if key[-2] == "first")


def test_raising_hanging_and_crashing_cost_one_fit_each_and_are_retried(project, cli):
    project.code("""
        import os, signal, subprocess
        from pathlib import Path

        def moody(responses, q):
            here = Path(__file__).parent
            with (here / "calls").open("a") as calls:
                calls.write("x")
            call = len((here / "calls").read_text())
            if call == 2:
                raise ZeroDivisionError("a singular matrix")
            if call == 3:
                sleeper = subprocess.Popen(["sleep", "600"])
                (here / "sleeper").write_text(str(sleeper.pid))
                sleeper.wait()
            if call == 5:
                os.kill(os.getpid(), signal.SIGSEGV)
            return {"loglik": -responses.answers.sum(dtype=float)}
    """)
    assert project.write(estimators={"moody": {"function": "own.py:moody"}}, time_limit=2).compute() == 6
    assert sorted(row["message"] for row in project.rows().values() if row["status"] == "failed") == [
        "Stopped at the time limit of 2 s.",
        "The function's process ended: Segmentation fault.",
        "ZeroDivisionError: a singular matrix",
    ]
    sleeper = int((project.folder / "sleeper").read_text())
    assert not psutil.pid_exists(sleeper) or psutil.Process(sleeper).status() == psutil.STATUS_ZOMBIE
    status = cli("status", "study.yaml")
    assert "3 fits done, 3 failed, 0 pending" in status and "1 × moody: ZeroDivisionError" in status
    assert project.compute() == 3
    assert [row["status"] for row in project.rows().values()] == ["converged"] * 6
    assert project.compute() == 0


def test_own_generator(project):
    project.code("""
        import dcm

        def draw(seed, persons, model):
            if persons == 13:
                raise ValueError("unlucky")
            return dcm.simulate("k3", n=persons, model=model, seed=seed)
    """)
    project.write(design={"generator": "own.py:draw", "persons": [13, 90], "model": "dina"}).compute()
    rows = {persons: [x for key, x in project.rows().items() if ("persons", persons) in key] for persons in (13, 90)}
    assert [row["message"] for row in rows[13]] == ["No data set: ValueError: unlucky"] * 3
    assert [row["n_parameters"] for row in rows[90]] == [2 * 40 + 7] * 3
    assert len({row["loglik"] for row in rows[90]}) == 3
    with pytest.raises(InputError, match="Did you mean 'persons'"):
        project.write(design={"generator": "own.py:draw", "person": 5, "model": "dina"}).plan()


@pytest.mark.parametrize(
    ("reference", "message"),
    [("own.py:frist", "Did you mean 'first'"), ("absent.py:f", "No such file"), ("first", "file.py:name")],
)
def test_bad_references(two, reference, message):
    with pytest.raises(InputError, match=message):
        UserFunction.find(reference, two.folder)


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        ("def f(seed, share, size): ...", {"design": {"generator": "own.py:f", "share": 0.1}}),
        ("def f(responses, q, size): ...", {"estimators": {"f": {"function": "own.py:f"}}}),
        ("def f(extra, *, size): ...", {"estimators": {"f": {"function": "own.py:f"}}}),
        ("def f(fit, data, size): ...", {"measures": {"f": "own.py:f"}}),
    ],
)
def test_an_argument_that_nothing_supplies_is_refused_by_the_plan(project, code, keys):
    project.code(code)
    with pytest.raises(InputError, match=r"study.yaml, line \d+.*f\(\) needs a value for 'size'"):
        project.write(**keys).plan()
    project.code(code.replace("size", "size=3"))
    assert project.plan().cells


def test_what_a_function_prints_or_reads_does_not_disturb_its_calls(project, capfd):
    project.code("""
        import os, sys
        def noisy(responses, q):
            print("from Python")
            os.write(1, b"from C")
            return {"loglik": len(sys.stdin.read())}
    """)
    project.write(estimators={"noisy": {"function": "own.py:noisy"}}).compute()
    assert [row["loglik"] for row in project.rows().values()] == [0] * 6
    assert "from Python\nfrom C" in capfd.readouterr().err


def test_the_examples_in_the_docs(project):
    page = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    section = page[page.index("### An estimator") : page.index("## What is stored")]
    project.code("\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), "mine.py")
    project.write(**yaml.safe_load("".join(re.findall(r"```yaml\n(.*?)```", section, re.DOTALL))))
    assert project.compute() == 6
    assert all(row["aar"] > 0.7 for row in project.rows().values())


def test_the_generator_in_the_docs_may_hand_back_missing_answers(project):
    page = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    (code,) = [x for x in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "def with_guessers" in x]
    project.code(code.replace("seed=seed)", "seed=seed, missing=0.1)"), "mine.py")
    results = project.write(design={"generator": "mine.py:with_guessers", "share": 0}, replications=1).summarised()
    assert results.fits["aar"].item() > 0.9
    (row,) = Store(project.results).data(project.plan().conditions[0]).rows(1)
    assert row["answers"].count(2) / len(row["answers"]) == pytest.approx(0.1, abs=0.01)
