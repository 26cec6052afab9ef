"""This version against an earlier one, on the same calls in the same run."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from benchmarks.bench import Bench, Row, duration, table
from benchmarks.timing import ROOT, NotAvailable


def baseline_folder() -> Path:
    if not os.environ.get("DCM_BASELINE"):
        raise NotAvailable("DCM_BASELINE is not set to a checkout of another version")
    return Path(os.environ["DCM_BASELINE"]).absolute()


def baseline(bench: Bench) -> str:
    """Against the checkout that DCM_BASELINE names. The two take turns, so that both meet the same machine."""
    command, rows = [sys.executable, "-P", str(Path(__file__).with_name("workloads.py"))], list[Row]()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        sides = [
            stack.enter_context(subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(path)}, **pipes))
            for path in (ROOT, baseline_folder())
        ]
        names, _ = (side.stdout.readline().rstrip("\n").split("\t") for side in sides)
        for name in names:
            turns = [[_time(side, name) for side in sides] for _ in range(bench.size(4, 1))]
            now, before = map(min, zip(*turns, strict=True))
            rows.append(
                {"Work": name, "Now": duration(now), "Before": duration(before), "Ratio": f"{now / before:.2f}"}
            )
    return table(rows)


def _time(side: subprocess.Popen[str], name: str) -> float:
    print(name, file=side.stdin, flush=True)
    return float(side.stdout.readline())
