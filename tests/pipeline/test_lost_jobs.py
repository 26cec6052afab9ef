"""Against stand-ins for SLURM's commands, which forget every job at once."""

import os
import sys
from pathlib import Path

import pytest

from dcm.study.run.slurm import Fate, Listed, SlurmWatch

# The first job vanishes. The second does its work, and is forgotten too.
SBATCH = f"""#!/bin/sh
echo "$*" | grep -o 'job=[0-9a-f]*' | head -n 1 | cut -d= -f2 >> submitted
count=$(wc -l < submitted)
[ "$count" = 1 ] || "{sys.executable}" -m dcm.study.run.job_main results/small "estimate-$(tail -n 1 submitted)" >&2
echo "$count"
"""


def test_a_job_that_vanishes_is_submitted_again(project):
    for name in ("sbatch", "squeue", "scancel", "sinfo", "scontrol", "sacct", "sacctmgr", "sshare"):
        project.code(SBATCH if name == "sbatch" else "#!/bin/sh\n", f"bin/{name}")
        (project.folder / "bin" / name).chmod(0o755)
    folders = (project.folder / "bin", Path(sys.executable).parent, os.environ["PATH"])
    project.environment["PATH"] = os.pathsep.join(map(str, folders))
    project.call("dcm", "run", "study.yaml", "--profile", "slurm", "--until", "estimate")
    first, second = (project.folder / "submitted").read_text().split()
    assert first == second and project.estimates() == project.undisturbed()


@pytest.mark.parametrize(
    ("looks", "fate"),
    [
        ([Listed("PREEMPTED"), Listed("PREEMPTED"), Listed("PENDING", "BeginTime"), None, None], Fate.ACTIVE),
        ([Listed("PENDING", "QOSMaxJobsPerUserLimit")] * 5, Fate.ACTIVE),
        ([Listed("PENDING", "QOSMaxWallDurationPerJobLimit")] * 3, Fate.IMPOSSIBLE),
        ([Listed("NODE_FAIL")] * 3, Fate.TAKEN_AWAY),
        ([Listed("TIMEOUT")], Fate.FAILED),
    ],
)
def test_what_a_jobs_states_mean(looks, fate):
    watch = SlurmWatch("run")
    assert [watch.fate("1", listed, False)[0] for listed in looks] == [Fate.ACTIVE] * (len(looks) - 1) + [fate]
