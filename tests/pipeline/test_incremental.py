"""Each kind of edit computes just the fits that it has to. The small study has 2 conditions × 3 replications."""

import errno

import numpy as np
import pyarrow.parquet as pq
import pytest

from dcm.data import read_q
from dcm.study.run import batches
from dcm.study.run.job_limits import Limits
from dcm.study.run.job_list import JobList

DESIGN = {"model": "dina", "q": "k3", "n": [60, 80]}
EM = {"method": "em"}


@pytest.mark.parametrize(
    ("edit", "fits"),
    [
        ({}, 0),
        ({"description": "Unrelated", "time_limit": 5}, 0),
        ({"design": {"n": [80, 60], "q": "k3", "model": "DINA"}}, 0),
        ({"design": DESIGN | {"correlation": 0}}, 0),
        ({"design": DESIGN | {"n": {"small": 60, "large": 80}}}, 0),
        ({"estimators": {"renamed": EM, "twin": EM | {"monotone": True}}}, 0),
        ({"replications": 2}, 0),
        ({"replications": 5}, 4),
        ({"design": DESIGN | {"n": [60, 70, 80]}}, 3),
        ({"estimators": {"gdina": EM | {"model": "gdina"}, "em": EM}}, 6),
        ({"estimators": {"em": EM | {"overrides": [{"where": {"n": 60}, "tolerance": 0.01}]}}}, 3),
        ({"design": DESIGN | {"correlation": 0.5}}, 6),
        ({"seed": 8}, 6),
    ],
)
def test_an_edit_computes_only_what_it_must(project, edit, fits):
    assert project.compute() == 6
    assert project.write(**edit).compute() == fits
    assert project.estimates() == project.undisturbed()
    assert project.write().compute() == 0


def test_a_changed_q_file_reruns_its_conditions(project):
    q = read_q("k3").to_frame()
    for name in ("a.csv", "b.csv"):
        q.iloc[: 30 if name == "a.csv" else 35].to_csv(project.folder / name)
    assert project.write(design=DESIGN | {"q": ["a.csv", "b.csv"]}).compute() == 12
    q.iloc[:35].to_csv(project.folder / "b.csv", sep=";")
    assert project.compute() == 0
    q.iloc[:36].to_csv(project.folder / "b.csv")
    assert project.compute() == 6


def test_listed_rules_equal_separate_estimators(project):
    plain = EM | {"accelerate": False, "model": "gdina"}
    assert project.write(estimators={"em": plain | {"criterion": ["ll", "ip"], "tolerance": [1e-2]}}).compute() == 12
    project.write(estimators={"em": plain | {"criterion": ["ll", "ip"], "tolerance": [1e-2, 1e-5]}})
    assert project.compute() == 12
    together = project.estimates()
    rules = [(criterion, tolerance) for criterion in ("ll", "ip") for tolerance in (1e-2, 1e-5)]
    project.write(estimators={f"em {c} {t}": plain | {"criterion": c, "tolerance": t} for c, t in rules})
    assert project.compute() == 0
    assert project.undisturbed() == together


def test_batch_size_does_not_change_estimates(project, monkeypatch):
    project.write(estimators={"em": EM, "emhrm": {"method": "emhrm"}})
    expected = project.undisturbed()
    monkeypatch.setattr(batches, "FLUSH_SECONDS", 0)
    project.compute()
    assert [path.name for path in project.results.glob("store/*/*/*/*/*")] == ["000001-000003.merged.parquet"] * 4
    assert project.estimates() == expected
    assert len({value[1] for value in expected.values()}) == 12


@pytest.mark.parametrize("kind", ["data", "estimates"])
@pytest.mark.parametrize("kept_bytes", [None, 0, 500])
def test_a_deleted_or_truncated_part_is_replaced(project, kind, kept_bytes):
    project.compute()
    part = min(project.results.glob(f"store/*/{kind}/**/*.parquet"))
    original = pq.read_table(part).drop_columns(["cost", "seconds"] if kind == "estimates" else ["cost"])
    part.unlink() if kept_bytes is None else part.write_bytes(part.read_bytes()[:kept_bytes])
    assert project.compute() == (len(original) if kind == "estimates" else 0)
    (part,) = [path for path in part.parent.iterdir() if path.stat().st_size > 500]
    assert pq.read_table(part).select(original.column_names).equals(original)


def test_a_part_damaged_within_is_set_aside_and_replaced(project):
    project.compute()
    part = min(project.results.glob("store/*/estimates/**/*.parquet"))
    column = next(x for x in pq.read_metadata(part).row_group(0).to_dict()["columns"] if "eta" in x["path_in_schema"])
    content = np.fromfile(part, np.uint8)
    content[column["data_page_offset"] + column["total_compressed_size"] - 20] ^= 1
    content.tofile(part)
    with pytest.raises(OSError, match="damaged"):
        project.estimates()
    assert project.compute() > 0
    assert project.estimates() == project.undisturbed()


def test_a_full_disk_leaves_no_half_written_part(project, monkeypatch):
    write_table = pq.ParquetWriter.write_table

    def fill_up(writer, table):
        write_table(writer, table)
        if list(project.results.glob("store/*/estimates/**/*.parquet")):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(pq.ParquetWriter, "write_table", fill_up)
        with pytest.raises(OSError, match="No space"):
            project.compute()
    kept = len(project.rows())
    assert kept > 0 and not list(project.results.rglob("*.tmp"))
    assert project.compute() == 6 - kept
    assert project.estimates() == project.undisturbed()


def test_jobs_cover_each_fit_once_and_cheap_conditions_share_them(project):
    design = {"q": ["k3", "k15"], "n": list(range(100, 5100, 100))}
    plan = project.write(design=design, replications=200).plan()
    limits = Limits()
    jobs = JobList(plan, limits.job_seconds).jobs.values()
    covered = [(x.condition, number) for job in jobs for x in job.spans for number in range(x.first, x.last + 1)]
    assert len(covered) == len(set(covered)) == sum(job.fits for job in jobs) == 100 * 200
    assert all(job.seconds < 1.1 * limits.job_seconds for job in jobs)
    assert 1 < len(jobs) <= 1.2 * sum(job.seconds for job in jobs) / limits.job_seconds + 1


def test_requests_grow_on_retry_up_to_the_limits():
    limits = Limits(max_minutes=15, max_mb=5000)
    assert [limits.minutes(1, attempt) for attempt in (1, 2, 3)] == [6, 11, 15]
    assert [limits.megabytes(1000, attempt) for attempt in (1, 2, 3)] == [2000, 4000, 5000]
