"""Against the real SLURM that .ci/local_slurm.sh starts."""

import os
import sys
import time
from pathlib import Path

import pytest

FOLDER = os.environ.get("DCM_TEST_SLURM")
INSIDE = (Path(__file__).parents[2] / ".ci" / "local_slurm.sh", "run", FOLDER)
QUICK = ("--seconds-between-status-checks", 2)

pytestmark = pytest.mark.skipif(not FOLDER, reason="DCM_TEST_SLURM does not name a running .ci/local_slurm.sh")


def estimation_jobs(project):
    """Id, state and memory of each, in order."""
    listed = project.call(*INSIDE, "squeue", "--noheader", "--states=all", "--format=%i %T %m %k %Z").splitlines()
    own = (line.split()[:3] for line in listed if "estimate" in line and str(project.folder) in line)
    return sorted(own, key=lambda job: int(job[0]))


def test_a_job_that_is_preempted_and_then_cancelled_gives_the_local_estimates(project):
    project.with_gate(after=3).as_clone()
    run = project.start(
        *INSIDE, "snakemake", "--profile", "slurm", "--default-resources", "slurm_partition=main", *QUICK
    )
    project.wait_until_held()
    project.with_gate(seed=99)  # queued jobs must keep to the study as it was
    project.call(*INSIDE, "srun", "--partition=urgent", "--exclusive", "--time=1", "true")
    while len(estimation_jobs(project)) < 2:
        assert run.poll() is None
        time.sleep(0.5)
    project.call(*INSIDE, "scancel", estimation_jobs(project)[1][0])
    project.release()
    output = project.finish(run)
    assert project.with_gate().estimates() == project.undisturbed(), output
    states = [job[1:] for job in estimation_jobs(project)]
    assert states == [["PREEMPTED", "2000M"], ["CANCELLED", "2000M"], ["COMPLETED", "4000M"]]
    assert (project.results / "report.html").exists() and len(output.splitlines()) <= 10


def test_under_a_sites_profile_a_job_that_cannot_start_is_reported(project):
    """The study shares its persons among conditions, which must not depend on where it runs either."""
    project.write(design={"q": "k3", "n": [60, 80], "missing": [0, 0.1]}, common=["n", "missing"])
    project.code("{executor: slurm, jobs: 4, default-resources: {slurm_partition: main}}", "site/config.yaml")
    command = (*INSIDE, "dcm", "run", "study.yaml", "--profile", "site", "--until", "aggregate", *QUICK)
    assert "can never start: PartitionConfig" in project.call(*command, "--set-threads", "estimate=999", succeeds=False)
    project.call(*command)
    assert project.estimates() == project.undisturbed()
    assert [job[1] for job in estimation_jobs(project)] == ["CANCELLED", "COMPLETED"]


JOBQUEUE = """
    import os, subprocess
    from dask_jobqueue import SLURMCluster
    from distributed import Client
    import dcm

    if __name__ == "__main__":
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
        with SLURMCluster(
            cores=1, memory="2GB", security=True, shared_temp_directory=".", log_directory="logs",
            scheduler_options=options, worker_extra_args=["--host", "127.0.0.1", "--no-dashboard"],
        ) as cluster, Client(cluster) as client:
            cluster.scale(1)
            client.wait_for_workers(1)
            assert all(address.startswith("tls://") for address in client.nthreads())
            dcm.run_study("study.yaml", client=client)
            assert len(client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes))) > 0
"""


def test_a_study_over_jobqueue_with_tls(project):
    project.code(JOBQUEUE, "drive.py")
    project.call(*INSIDE, sys.executable, "drive.py")
    assert project.estimates() == project.undisturbed()
