"""What every Snakemake rule runs: python -m dcm.study.run.job_main RESULTS STEP [WORKERS [SCHEDULER_FILE]]."""

import os
import sys
import traceback
from pathlib import Path

from dcm.cluster import ONE_THREAD
from dcm.errors import InputError
from dcm.startup import spare_collections
from dcm.study.run import nursery

# In the order in which a run's jobs need them.
MODULES = (
    "dcm.study.run.steps",
    "dcm.study.store.rebuilding",
    "dcm.kernels.jit.decorators",
    "scipy.special",
    "dcm.study.measures.aggregate",
    "dcm.report.study",
    "dcm.report.drawing.printing",
    "pyarrow.dataset",
)


def do_job(results: str, step: str, workers: str = "1", scheduler_file: str = "") -> int:
    from dcm.study.run.steps import do_step
    from dcm.study.store.status import ERROR_PREFIX
    from dcm.study.user_code.isolation import describe_error

    try:
        do_step(Path(results), step, int(workers), scheduler_file)
    except (InputError, OSError) as error:
        print(f"{ERROR_PREFIX}{error}", file=sys.stderr)
    except Exception as error:
        print(f"{traceback.format_exc()}{ERROR_PREFIX}{describe_error(error)}", file=sys.stderr)
    else:
        return 0
    return 1


def main(*arguments: str) -> int:
    spare_collections()
    os.environ.update(ONE_THREAD)
    if arguments[0] == nursery.SERVE:
        return nursery.serve(int(arguments[1]), MODULES, do_job)
    code = nursery.hand_over(arguments)
    return do_job(*arguments) if code is None else code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
