"""Against the real SLURM that .ci/local_slurm.sh starts."""

import os
import sys
from pathlib import Path

import pytest

FOLDER = os.environ.get("DCM_TEST_SLURM")
INSIDE = (Path(__file__).parents[2] / ".ci" / "local_slurm.sh", "run", FOLDER)

pytestmark = pytest.mark.skipif(not FOLDER, reason="DCM_TEST_SLURM does not name a running .ci/local_slurm.sh")


def test_the_profile_survives_scancel_and_an_edit_and_gives_the_local_estimates(project):
    project.with_gate(after=3).as_clone()
    run = project.start(*INSIDE, "snakemake", "--profile", "slurm")
    project.wait_until_held()
    project.with_gate(seed=99)  # queued jobs must keep to the study as it was

    def jobs():
        listed = project.call(*INSIDE, "squeue", "--noheader", "--states=all", "--format=%i %T %m %k %Z").splitlines()
        return sorted(
            (line.split() for line in listed if "estimate" in line and str(project.folder) in line),
            key=lambda x: int(x[0]),
        )

    project.call(*INSIDE, "scancel", jobs()[0][0])
    project.release()
    output = project.finish(run)
    assert project.with_gate().estimates() == project.undisturbed(), output
    assert [job[1:3] for job in jobs()] == [["CANCELLED", "2000M"], ["COMPLETED", "4000M"]]
    assert (project.results / "report.html").exists()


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
