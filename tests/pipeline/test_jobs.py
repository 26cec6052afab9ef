"""Where a job's work is done, and what it leaves for Snakemake."""

import contextlib
from collections import Counter

import pytest

from dcm.study.run import job_list, steps
from dcm.study.run.batches import BatchTally
from dcm.study.run.job_list import JobList


def begun(project):
    (planned := JobList(project.plan())).begin()
    return planned


@pytest.mark.parametrize(
    ("forecast_left", "measured_left", "fits_here"), [(1, 1, [6]), (1, 60, [1, 2, 3]), (60, 60, [0])]
)
def test_dask_starts_only_once_the_work_proves_long(project, monkeypatch, forecast_left, measured_left, fits_here):
    def refuse(workers):
        raise ConnectionError

    left = property(lambda work: measured_left if work.tally.fits else forecast_left)
    monkeypatch.setattr(steps.Work, "seconds_left", left)
    monkeypatch.setattr("dcm.cluster.local_cluster", refuse)
    (job,) = begun(project).pending
    with pytest.raises(ConnectionError) if measured_left > 1 else contextlib.nullcontext():
        steps.take_step(project.results, job, 2, "")
    assert len(project.rows()) in fits_here


def test_a_tenth_of_every_condition_comes_before_the_rest_of_any(project):
    planned = begun(project.write(replications=500, design={"q": "k3", "n": [60, 70, 80]}))
    work, done = steps.Work(planned.plan, *planned.pending.values(), workers=1), Counter()
    while done.total() < 150:
        queue, batch = work.take(workers=1, is_idle=True)
        count = min(len(batch.replications), 20)  # as at a deadline
        work.finish(queue, batch, BatchTally(count, count, 0, 0.01 * count))
        done[batch.condition.n] += count
    assert done == {60: 50, 70: 50, 80: 50}


def test_a_run_ends_although_dcm_was_installed_again_meanwhile(project, monkeypatch):
    planned = begun(project)
    monkeypatch.setattr(job_list, "code_version", lambda: "9.9+other")
    for step in (*planned.pending, "aggregate"):
        steps.take_step(project.results, step, 1, "")
    assert planned.summary_receipt.exists() and planned.summary_receipt != job_list.summary_receipt(project.plan())
