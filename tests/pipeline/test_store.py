"""Merging under kills and beside other processes, forced fits, and outputs that come and go."""

import os
import signal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from dcm.study.run import replication
from dcm.study.run.job_list import Force, JobList
from dcm.study.run.steps import estimate
from dcm.study.store import merging, records
from dcm.study.store.part_folder import PartFolder

EXPECTED = [(1, 1), (2, 2), (3, 3), (4, None), (5, 5), (6, 6)]


def folder_at(folder):
    return PartFolder(folder, records.FIT_SCHEMA)


def contents(stored):
    return [(row["replication"], row["loglik"]) for row in stored.rows(9)]


def write(folder, *numbers, failed=(), generation=0):
    rows = [records.failure_record("no") if x in failed else {"loglik": x + 10 * generation} for x in numbers]
    folder_at(folder).write([row | {"replication": x} for row, x in zip(rows, numbers, strict=True)], generation)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, 1, 2, failed=[2])
    write(tmp_path, 2, 3)
    write(tmp_path, 3, 4, 6, failed=[4])
    write(tmp_path, 5)
    return tmp_path


@pytest.mark.skipif(not hasattr(os, "fork"), reason="The test forks a process in order to kill it")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    ("owner", "step", "calls"), [(pq.ParquetWriter, "close", 1), (Path, "replace", 1), (Path, "unlink", 3)]
)
def test_a_kill_during_a_merge_loses_nothing(folder, owner, step, calls):
    if not (pid := os.fork()):
        usual, left = getattr(owner, step), iter(range(calls - 1, -1, -1))
        setattr(owner, step, lambda *a, **k: usual(*a, **k) if next(left) else os.kill(os.getpid(), signal.SIGKILL))
        try:
            merging.merge(folder_at(folder))
        finally:
            os._exit(0)
    assert os.waitpid(pid, 0)[1] == signal.SIGKILL
    assert contents(folder_at(folder)) == EXPECTED
    merging.merge(folder_at(folder))
    merging.remove_leftovers(folder_at(folder))
    assert contents(folder_at(folder)) == EXPECTED and len(list(folder.iterdir())) == 1


def test_a_merge_beside_a_reader_a_writer_and_another_merge(folder, monkeypatch):
    reader = folder_at(folder)
    assert reader.failures(6).tolist() == [False, False, False, True, False, False]
    usual = pq.ParquetWriter.write_table

    def meanwhile(writer, table):
        monkeypatch.undo()
        write(folder, 4)
        merging.merge(folder_at(folder))
        write(folder, 7)
        usual(writer, table)

    monkeypatch.setattr(pq.ParquetWriter, "write_table", meanwhile)
    merging.merge(folder_at(folder))
    assert contents(reader)[:6] == [(x, x) for x in range(1, 7)]
    assert contents(folder_at(folder)) == [(x, x) for x in range(1, 8)]


def test_a_higher_generation_replaces_only_what_it_has_done(folder):
    write(folder, 1, 2, 3, failed=[3], generation=1)
    merging.merge(folder_at(folder))
    assert contents(folder_at(folder)) == [(1, 11), (2, 12), *EXPECTED[2:]]
    write(folder, 3, 4, 5, 6, generation=1)
    merging.merge(folder_at(folder))
    assert contents(folder_at(folder)) == [(x, x + 10) for x in range(1, 7)] and len(list(folder.iterdir())) == 1


def test_a_forced_run_that_is_stopped_keeps_the_old_fits_and_is_carried_through(project, monkeypatch):
    project.compute()
    before = {key: row["seconds"] for key, row in project.rows().items()}
    jobs = JobList(project.plan(), force=Force(fits=True))
    jobs.begin()
    usual, calls = replication.fit_data, iter(range(4))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return usual(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(replication, "fit_data", interrupted)
        estimate(jobs.plan, *jobs.pending.values(), None)
    replaced = sum(row["seconds"] != before[key] for key, row in project.rows().items())
    assert len(project.rows()) == 6 and 0 < replaced < 6
    assert project.compute() == 6 - replaced
    assert all(row["seconds"] != before[key] for key, row in project.rows().items())
    assert project.compute() == 0


def test_outputs_come_and_go_while_the_estimates_stay(project):
    def with_outputs(*outputs):
        return project.write(estimators={"em": {"method": "em", "outputs": list(outputs)}})

    with_outputs("se").compute()
    estimates = {path: path.read_bytes() for path in project.results.glob("store/*/estimates/*/*/*")}
    assert with_outputs().compute() == 0
    assert "coverage" not in set(project.summarised().summary["metric"])
    assert {"coverage", "oracle_par"} <= set(with_outputs("oracle", "se").summarised().summary["metric"])
    assert {path: path.read_bytes() for path in project.results.glob("store/*/estimates/*/*/*")} == estimates
