import re
import shutil
from pathlib import Path

import psutil
import pytest
import yaml

from dcm.errors import InputError
from dcm.study.run.steps import compute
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


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("own.py", "LEVEL = 0.5", "LEVEL = 0.6", ["first"]),
        ("own.py", "random.rand", "random.random", ["second"]),
        ("helper.py", "/ 2", "/ 3", ["second"]),
        ("own.py", "def first(responses, q):", 'def first(responses, q):  # why\n    """What."""', []),
        ("own.py", "import numpy as np", "import math, numpy as np\ndef third(): return math.pi", []),
        ("own.py", "LEVEL = 0.5", "LEVEL = 0.5\nnp.seterr(all='raise')", ["first", "second"]),
    ],
)
def test_an_edit_changes_only_the_functions_that_it_reaches(two, file, old, new, changed):
    before = {cell.estimator: cell.key for cell in two.plan().cells}
    two.code((two.folder / file).read_text().replace(old, new), file)
    assert sorted({cell.estimator for cell in two.plan().cells if cell.key != before[cell.estimator]}) == changed


def test_an_edited_function_reruns_its_own_fits(two):
    assert two.compute() == 12
    two.code(TWO.replace("0.5", "0.25"))
    assert two.compute() == 6
    assert {row["eta"][0] for key, row in two.rows().items() if key[-2] == "first"} == {0.25}
    assert two.estimates() == two.undisturbed()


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


@pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")
def test_r_template(project, cli):
    project.file.unlink()
    cli("init", "r")
    project.file.write_text(project.file.read_text().replace("replications: 10", "replications: 1"))
    assert project.compute() == 4
    assert all(row["aar"] > 0.7 for row in project.rows().values())
    with (project.folder / "subscores.R").open("a") as script:
        script.write("stop('on purpose')\n")
    assert project.compute() == 2
    assert sum("on purpose" in row["message"] for row in project.rows().values()) == 2


def test_the_examples_in_the_docs(project):
    page = (Path(__file__).parents[2] / "docs" / "studies.md").read_text(encoding="utf-8")
    section = page[page.index("### An estimator") : page.index("## What is stored")]
    project.code("\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), "mine.py")
    project.write(**yaml.safe_load("".join(re.findall(r"```yaml\n(.*?)```", section, re.DOTALL))))
    assert project.compute() == 6
    assert all(row["aar"] > 0.7 for row in project.rows().values())
