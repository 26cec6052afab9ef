"""Against stand-ins for SLURM's commands, which can be in states that a test cannot bring the real one into."""

import itertools
import os
import sys
from pathlib import Path

import pytest

from dcm.study.run.snakemake_profile import missing_settings
from snakemake_executor_plugin_dcm_slurm.job_states import Fate, JobStates, Listed

# The queue is full for four calls. The fifth job vanishes, and the sixth does its work.
SBATCH = """#!/bin/sh
echo "$*" | grep -o -e '--mem [0-9]*' -e 'job=[0-9a-f]*' | head -n 2 | xargs >> submitted
count=$(wc -l < submitted)
if [ "$count" -le 4 ]; then
  echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
  echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit)" >&2
  exit 1
fi
echo "$count"
"""
# The sixth job is pending for four looks, and is then done and forgotten. A filter in the environment hides it.
SQUEUE = f"""#!/bin/sh
echo "$("{sys.executable}" -Sc 'import time; print(time.time())') $*" >> looks
[ "$(wc -l < submitted)" = 6 ] && [ -z "$SQUEUE_PARTITION" ] || exit 0
echo >> pending
[ "$(wc -l < pending)" -gt 4 ] || exec echo "6|PENDING|InvalidAccount"
"{sys.executable}" -m dcm.study.run.job_main results/small "estimate-$(tail -n 1 submitted | cut -d= -f2)" >&2
"""


def test_a_run_outlasts_a_full_queue_a_lost_job_and_a_lapsed_account(project):
    scripts = {"sbatch": SBATCH, "squeue": SQUEUE}
    for name in ("sbatch", "squeue", "scancel", "sinfo", "scontrol", "sacct", "sacctmgr", "sshare"):
        project.code(scripts.get(name, "#!/bin/sh\n"), f"bin/{name}")
        (project.folder / "bin" / name).chmod(0o755)
    folders = (project.folder / "bin", Path(sys.executable).parent, os.environ["PATH"])
    project.environment |= {"PATH": os.pathsep.join(map(str, folders)), "SQUEUE_PARTITION": "another"}
    flags = ("--until", "estimate", "--seconds-between-status-checks", 1)
    output = project.call("dcm", "run", "study.yaml", "--profile", "slurm", *flags)
    submitted = (project.folder / "submitted").read_text().splitlines()
    assert len(submitted) == 6 and len(set(submitted)) == 1  # The job never asked for more memory.
    assert "lower `jobs`" in output and "is waiting: InvalidAccount" in output
    looks = [line.split() for line in (project.folder / "looks").read_text().splitlines()]
    assert all(f"--user={os.getuid()}" in look for look in looks)
    assert all(float(later[0]) - float(earlier[0]) >= 1 for earlier, later in itertools.pairwise(looks))
    assert project.estimates() == project.undisturbed()


CAN_PASS = ["InvalidAccount", "InvalidQOS", "PartitionNodeLimit", "PartitionTimeLimit", "QOSMaxJobsPerUserLimit", "New"]


@pytest.mark.parametrize(
    ("looks", "fate"),
    [
        ([Listed("PREEMPTED"), Listed("PREEMPTED"), Listed("PENDING", "BeginTime"), None, None], Fate.ACTIVE),
        ([Listed("PENDING", "QOSMaxWallDurationPerJobLimit")] * 3, Fate.IMPOSSIBLE),
        ([Listed("NODE_FAIL")] * 3, Fate.TAKEN_AWAY),
        ([Listed("TIMEOUT")], Fate.FAILED),
    ],
)
def test_what_a_jobs_states_mean(looks, fate):
    states = JobStates()
    assert [states.fate("1", listed, False)[0] for listed in looks] == [Fate.ACTIVE] * (len(looks) - 1) + [fate]


@pytest.mark.parametrize("reason", CAN_PASS)
def test_a_job_is_never_given_up_for_a_reason_that_can_pass(reason):
    states = JobStates()
    assert {states.fate("1", Listed("PENDING", reason), False)[0] for _ in range(10)} == {Fate.HELD_UP}


def test_a_sites_settings_reach_our_executor(project):
    project.code("{executor: slurm, jobs: 9, retries: 5, slurm-logdir: mine, slurm-requeue: true}", "site/config.yaml")
    settings = missing_settings(["--profile", str(project.folder / "site"), "--slurm-qos", "long", "--verbose"])
    assert {name: str(value) for name, value in settings.items()} == {
        "executor": "dcm-slurm",
        "retries": "5",
        "latency-wait": "60",
        "dcm-slurm-logdir": "mine",
        "dcm-slurm-requeue": "True",
        "dcm-slurm-qos": "long",
    }
