"""Where a job's work is done, and what it leaves for Snakemake."""

import contextlib
import os

import psutil
import pytest

from dcm.pipeline import agenda, forecast, nursery, run
from dcm.pipeline.agenda import Agenda


def begun(project):
    (planned := Agenda(project.plan())).begin()
    return planned


@pytest.mark.parametrize("replications", [3, 5000])
def test_dask_starts_only_once_the_work_proves_long(project, monkeypatch, replications):
    def refuse(workers):
        raise ConnectionError

    for name in ("data_seconds", "fit_seconds"):
        monkeypatch.setattr(forecast, name, lambda *_: 0.0)
    monkeypatch.setattr(forecast, "CLUSTER_SECONDS", 1.1)
    monkeypatch.setattr(run, "forked_cluster", refuse)
    (job,) = begun(project.write(replications=replications)).pending
    with pytest.raises(ConnectionError) if replications > 3 else contextlib.nullcontext():
        run.do_step(project.results, job, 2, "")
    assert len(project.rows()) == 6 if replications == 3 else 0 < len(project.rows()) < replications


def test_a_run_ends_although_dcm_was_installed_again_meanwhile(project, monkeypatch):
    planned = begun(project)
    monkeypatch.setattr(agenda, "code_version", lambda: "9.9+other")
    for step in (*planned.pending, "aggregate"):
        run.do_step(project.results, step, 1, "")
    assert planned.summary_receipt.exists() and planned.summary_receipt != agenda.summary_receipt(project.plan())


def test_a_job_runs_in_a_copy_of_the_nursery_and_is_killed_with_it(project):
    (job,) = begun(project.with_gate(after=0, replications=1, design={"q": "k3", "n": 60})).pending
    project.environment["DCM_NURSERY"] = nursery.start()
    assert "KeyError: 'estimate-0'" in project.call(
        *nursery.STEP_COMMAND, project.results, "estimate-0", succeeds=False
    )
    caller = project.start(*nursery.STEP_COMMAND, project.results, job)
    copy = psutil.Process(project.wait_until_held())
    assert nursery.SERVE in copy.cmdline() and copy.parent().ppid() == os.getpid()
    caller.kill()
    project.finish(caller, succeeds=False)  # which waits until all who hold its output have ended
    assert "gated" not in {key[-2] for key in project.rows()}
