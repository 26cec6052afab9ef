"""Each Snakemake job runs this program: python -m dcm.study.run.job_main RESULTS STEP [CORES [SCHEDULER_FILE]].

A last argument --long says that the job will start workers.
"""

import os
import sys
import traceback
from pathlib import Path
from typing import TextIO

from dcm.cluster import ONE_THREAD, load_workers_ahead
from dcm.errors import InputError
from dcm.startup import spare_collections

STEP_COMMAND = (sys.executable, "-P", "-m", "dcm.study.run.job_main")
LONG_JOB_FLAG = "--long"


def try_step(log: TextIO, results: str, step: str, cores: str = "1", scheduler_file: str = "") -> bool:
    """Run the named step of a study, such as an estimation job or the report, and say whether it succeeded.

    A failure's reason goes to `log`, where `dcm status` finds it.
    """
    from dcm.study.run.steps import take_step
    from dcm.study.store.status import ERROR_PREFIX
    from dcm.study.user_code.isolation import describe_error

    try:
        take_step(Path(results), step, int(cores), scheduler_file)
    except (InputError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=log)
    except Exception as error:
        print(f"{traceback.format_exc()}{ERROR_PREFIX}{describe_error(error)}", file=log)
    else:
        return True
    return False


if __name__ == "__main__":
    spare_collections()
    os.environ.update(ONE_THREAD)  # The libraries read these when they load, so `try_step` imports them later.
    if sys.argv[-1] == LONG_JOB_FLAG:
        sys.argv.pop()
        load_workers_ahead("dcm.study.run.worker_libraries")
    sys.exit(0 if try_step(sys.stderr, *sys.argv[1:]) else 1)
