"""What the workflow costs beside the fits.

python benchmarks/pipeline.py busy results/NAME    share of the cores' time spent in fits, in a finished local run
python benchmarks/pipeline.py scale                planning time and aggregation memory at 500 × 1,000
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
import yaml

from dcm.cluster import ONE_THREAD
from dcm.pipeline.run import Run, compute
from dcm.pipeline.templates import WORKFLOW_ROOT
from dcm.pipeline.workflow import STEP_COMMAND
from dcm.study.plan import Plan
from dcm.study.planner import plan_study
from dcm.study.store import Store

app = typer.Typer(add_completion=False)


@app.command()
def busy(results: Path) -> None:
    """Time in fits, classification included, over cores × the whole Snakemake command's time, for each finished run."""
    for timing in sorted(results.glob("runs/*/timing.json")):
        run = json.loads(timing.read_text())
        receipts = [json.loads(path.read_text()) for path in timing.parent.glob("estimate-*.done")]
        fits, seconds = (sum(receipt[name] for receipt in receipts) for name in ("count", "seconds"))
        if fits:
            share = seconds / (run["seconds"] * run["cores"])
            print(
                f"{timing.parent.name}: {fits:,} fits in {run['seconds']:.0f} s, {run['cores']} cores {share:.1%} busy"
            )


@app.command()
def scale(conditions: int = 500, replications: int = 1000) -> None:
    """Every condition's store is a link to the first's, so that only one has to be computed."""
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(ONE_THREAD)  # as Snakemake does for a rule with one thread
        Path("empty.smk").write_text("rule all:\n    input: []\n")
        dry_run = [sys.executable, "-m", "snakemake", "--dry-run", "--snakefile"]
        empty = min(measure([*dry_run, "empty.smk"])[0] for _ in range(2))

        def planning(state: str) -> None:
            seconds = min(measure([*dry_run, str(WORKFLOW_ROOT / "Snakefile")])[0] for _ in range(2))
            print(f"Planning, {state}: {seconds:.1f} s, {seconds / empty:.1f} × an empty workflow's {empty:.1f} s")

        write_study(conditions, replications)
        planning("nothing stored")
        compute(write_study(1, replications))
        plan = write_study(conditions, replications)
        store = Store(plan.folder)
        for cell in plan.cells[1:]:
            store.data(cell.condition).folder.symlink_to(store.data(plan.conditions[0]).folder)
            store.fits(cell).folder.parent.symlink_to(store.fits(plan.cells[0]).folder.parent)
        planning("all stored")

        for size in [
            (conditions // 10, replications // 10),
            (conditions // 10, replications),
            (conditions, replications),
        ]:
            run = Run(write_study(*size))
            run.freeze()
            seconds, megabytes = measure([*STEP_COMMAND, str(run.folder), "aggregate"])
            print(f"Aggregating {size[0]} × {size[1]:,}: {seconds:.0f} s, at most {megabytes:.0f} MB")


def write_study(conditions: int, replications: int) -> Plan:
    design = {"q": "k3", "n": 200, "truth_seed": list(range(conditions))}
    study = {"name": "scale", "replications": replications, "design": design, "estimators": {"em": {"method": "em"}}}
    Path("config.yaml").write_text(yaml.safe_dump(study))
    return plan_study("config.yaml")


def measure(command: list[str]) -> tuple[float, float]:
    """A command's CPU seconds and peak megabytes."""
    # Through a small process, since a child's peak memory starts from its parent's.
    probe = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True)\n"
    probe += "used = r.getrusage(r.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)"
    seconds, megabytes = map(float, subprocess.check_output([sys.executable, "-S", "-c", probe, *command]).split())
    return seconds, megabytes


if __name__ == "__main__":
    app()
