import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
import yaml

import dcm
from dcm.study.run.progress_bar import JobProgress
from dcm.study.run.steps import compute, summarise
from dcm.study.spec.planner import plan_study
from dcm.study.store.store import Store

ROOT = Path(__file__).parents[2]

SMALL = {
    "name": "small",
    "seed": 7,
    "replications": 3,
    "design": {"model": "dina", "q": "k3", "n": [60, 80]},
    "estimators": {"em": {"method": "em"}},
}

# An estimator that tests can hold up: while a file `hold-N` exists, every call after the first N waits.
GATED = """
    import os, time
    from pathlib import Path
    import numpy as np

    def gated(responses, q, seed):
        here = Path(__file__).parent
        with (here / "calls").open("a") as calls:
            print(os.getpid(), os.getppid(), file=calls)
        for hold in here.glob("hold-*"):
            if len((here / "calls").read_text().splitlines()) > int(hold.name[5:]) and not (here / "pass").exists():
                (here / "held").write_text(str(os.getppid()))
                while hold.exists():
                    time.sleep(0.05)
        return {"eta": np.random.default_rng(seed).random(q.offsets[-1]) * responses.answers.mean()}
"""


class Project:
    """A folder with a study file, as a user has one."""

    def __init__(self, folder):
        self.folder = folder
        self.file = folder / "study.yaml"
        self.results = folder / "results" / "small"
        self.started = []
        self.environment = {}
        self.write()

    def write(self, **changes):
        self.file.write_text(yaml.safe_dump(SMALL | changes, sort_keys=False))
        return self

    def code(self, text, name="own.py"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def with_gate(self, after=None, **changes):
        self.code(GATED)
        if after is not None:
            (self.folder / f"hold-{after}").touch()
        return self.write(estimators=SMALL["estimators"] | {"gated": {"function": "own.py:gated"}}, **changes)

    def wait_until_held(self):
        """The id of the Dask worker whose fit is waiting."""
        held, deadline = self.folder / "held", time.monotonic() + 300
        while not (held.exists() and held.read_text()):
            assert time.monotonic() < deadline and all(process.poll() is None for process in self.started)
            time.sleep(0.05)
        return int(held.read_text())

    def release(self):
        for hold in self.folder.glob("hold-*"):
            hold.unlink()

    def plan(self, results="results"):
        return plan_study(self.file, self.folder / results)

    def compute(self, **keywords):
        """Run what is missing, and give the number of fits that were computed."""
        job_list = compute(self.plan(), **keywords)
        return sum(JobProgress.read(job_list.files.receipt(name)).fits for name in job_list.pending)

    def summarised(self):
        """Run what is missing, and give the results."""
        summarise(compute(self.plan()).plan)
        return dcm.load_results(self.results)

    def rows(self, results="results"):
        plan = self.plan(results)
        return {
            (*sorted(cell.condition.factors.items()), cell.estimator, row["replication"]): row
            for cell in plan.cells
            for row in Store(plan.folder).fits(cell).rows(cell.replications)
        }

    def estimates(self, results="results"):
        rows = self.rows(results).items()
        return {key: (row["seed"], row["eta"].tobytes(), row["classified"], row["loglik"]) for key, row in rows}

    def undisturbed(self):
        """The estimates of a run in this process that nothing interrupts."""
        self.release()
        compute(self.plan("undisturbed"))
        return self.estimates("undisturbed")

    def start(self, *command):
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        environment |= self.environment
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=self.folder,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def finish(self, process, succeeds=True):
        output = process.communicate(timeout=300)[0]
        self.started.remove(process)
        assert (process.returncode == 0) == succeeds, output
        return output

    def call(self, *command, succeeds=True):
        return self.finish(self.start(*command), succeeds)

    def as_clone(self):
        """Lay the repository's workflow around the study, so that the literal `snakemake` commands apply."""
        for name in ("Snakefile", "workflow", "profiles", "slurm"):
            (self.folder / name).symlink_to(ROOT / name)
        (self.folder / "config.yaml").symlink_to(self.file)
        return self


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.release()
    for process in project.started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture
def cli(project, monkeypatch):
    """Call the `dcm` command in the project's folder, in this process."""
    from typer.testing import CliRunner

    from dcm.cli import app

    monkeypatch.chdir(project.folder)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output
