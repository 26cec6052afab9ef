"""What the workflow costs beside the fits. Linux only.

python benchmarks/pipeline.py overhead FOLDER [--fits N]    a study of cheap fits against the bare calls in a loop
python benchmarks/pipeline.py forecast STUDY.yaml           the forecast after a pilot against the run
"""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import typer
import yaml

from dcm.cluster import ONE_THREAD

DCM = [sys.executable, "-m", "dcm.cli"]
CONDITIONS = 10
_SET_CHILD_SUBREAPER = 36

BARE_LOOP = """
import time, dcm
for seed in range(-1, {count}):
    if seed == 0:
        start = time.process_time()
    data = dcm.simulate("k3", n=500, seed=seed + 1)
    dcm.fit(data.responses, data.q, method="em", threads=1).mastery()
print((time.process_time() - start) / {count})
"""

app = typer.Typer(add_completion=False)


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # of the largest process


@app.command()
def overhead(folder: Path, fits: int = 1_000_000, sample: int = 3000) -> None:
    """EM with K = 3 and N = 500, through Snakemake on two cores. The loop is sampled before and after."""
    folder.mkdir()
    os.chdir(folder)
    design = {"q": "k3", "n": 500, "truth_seed": list(range(CONDITIONS))}
    study = {
        "name": "many",
        "replications": fits // CONDITIONS,
        "design": design,
        "estimators": {"em": {"method": "em"}},
    }
    Path("study.yaml").write_text(yaml.safe_dump(study))
    empty, before = status_seconds(), bare_seconds(sample)
    run = measure([*DCM, "run", "study.yaml", "--cores", "2"], shows=True)
    bare, full = (before + bare_seconds(sample)) / 2, status_seconds()
    files = [path.stat().st_size for path in Path().rglob("*") if path.is_file()]
    print(f"{fits:,} fits: {run.cpu:.0f} CPU s, {run.cpu / fits / bare:.2f} × the loop's {1000 * bare:.2f} ms a fit")
    print(f"At most {run.megabytes:.0f} MB a process; {len(files):,} files of {sum(files) / 1e6:,.0f} MB")
    print(f"dcm status: {full:.2f} CPU s, {full / empty:.2f} × that of the empty study")


@app.command()
def forecast(study: Path, keep: Path | None = None, pilot: int = 3, replications: int = 0, cores: int = 2) -> None:
    """`replications` shortens the study, and `keep` is a folder for it. Progress lines bear their time."""
    from dcm.study.run import forecast
    from dcm.study.run.job_list import JobList
    from dcm.study.spec.planner import plan_study

    command = [*DCM, "run", str(study := study.absolute()), "--cores", str(cores), "--config"]
    with TemporaryDirectory() as scratch:
        os.chdir(keep or scratch)
        measure([*command, f"replications={pilot}"])
        plan = plan_study(study, changes={"replications": replications} if replications else {})
        seconds = sum(job.seconds for job in JobList(plan).pending.values())
        seconds = seconds / cores + forecast.besides_fits(plan, seconds)
        run = measure([*command, f"replications={plan.study.replications}"], shows=True)
        print(f"Forecast {seconds:.0f} s; the run took {run.wall:.0f} s, and {run.cpu:.0f} CPU s")


def bare_seconds(count: int) -> float:
    command = [sys.executable, "-c", BARE_LOOP.format(count=count)]
    return float(subprocess.check_output(command, env=os.environ | ONE_THREAD))


def status_seconds() -> float:
    return min(measure([*DCM, "status", "study.yaml"]).cpu for _ in range(3))


def measure(command: list[str], shows: bool = False) -> Usage:
    """Of a command and all that it starts. Processes that outlive their parent are adopted, so that they count."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)
    start, used = time.monotonic(), []
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    for line in process.stderr or ():
        if shows:
            print(f"{time.monotonic() - start:6.0f} s  {line}", end="", flush=True)
    try:
        while True:
            pid, status, usage = os.wait4(-1, 0)
            used.append(usage)
            if pid == process.pid:
                process.returncode = status
    except ChildProcessError:
        assert process.returncode == 0, f"{command} failed"
    cpu = sum(usage.ru_utime + usage.ru_stime for usage in used)
    return Usage(cpu, time.monotonic() - start, max(usage.ru_maxrss for usage in used) / 1000)


if __name__ == "__main__":
    app()
