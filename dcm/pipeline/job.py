"""What every Snakemake rule runs: python -m dcm.pipeline.job RUN_FOLDER STEP [WORKERS [SCHEDULER_FILE]]."""

import logging
import os
import sys
from multiprocessing import forkserver
from pathlib import Path

from dcm.cluster import ONE_THREAD
from dcm.errors import InputError
from dcm.startup import spare_collections

log = logging.getLogger("dcm.pipeline")


def prepare_workers() -> None:
    """Import the libraries once for all workers, in a process to fork them from, while this one imports its own."""
    os.environ.update(ONE_THREAD, DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD="forkserver")
    forkserver.set_forkserver_preload(["dcm.pipeline.preload"])
    forkserver.ensure_running()


def main(run_folder: str, step: str, workers: str = "1", scheduler_file: str = "") -> int:
    spare_collections()
    if step.startswith("estimate") and not scheduler_file:
        prepare_workers()
    from dcm.pipeline.run import do_step
    from dcm.study.isolation import describe_error
    from dcm.study.status import ERROR_PREFIX

    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    try:
        log.addHandler(logging.FileHandler(Path(run_folder) / f"{step}.log", "w", encoding="utf-8"))
        do_step(Path(run_folder), step, int(workers), scheduler_file)
    except (InputError, OSError) as error:
        log.error("%s%s", ERROR_PREFIX, error)
    except Exception as error:
        log.exception("%s%s", ERROR_PREFIX, describe_error(error))
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
