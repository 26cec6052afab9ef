"""What every Snakemake rule runs: python -m dcm.pipeline.job RUN_FOLDER STEP [WORKERS [SCHEDULER_FILE]]."""

import logging
import sys
from pathlib import Path

from dcm.cluster import connect
from dcm.errors import InputError
from dcm.pipeline import run
from dcm.study.isolation import describe_error
from dcm.study.plan import Plan
from dcm.study.status import ERROR_PREFIX

log = logging.getLogger("dcm.pipeline")


def do_step(run_folder: Path, step: str, workers: int, scheduler_file: str) -> None:
    plan = Plan.load(run_folder).model_copy(update={"folder": run_folder.absolute().parents[1]})
    if step == "compile":
        run.compile_kernels(plan)
    elif step == "aggregate":
        run.summarise(plan)
    elif step == "report":
        from dcm.report.study import write_report

        write_report(plan.folder)
    elif (job := run.load_job(run_folder, step)).kind == "generate":
        run.do_job(plan, run_folder, job, None)
    else:
        with connect(client=scheduler_file) if scheduler_file else connect(min(workers, job.count)) as client:
            run.do_job(plan, run_folder, job, client)


def main(run_folder: str, step: str, workers: str = "1", scheduler_file: str = "") -> int:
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
