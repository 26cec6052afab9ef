"""Public calls that every version has, timed on request. Run as a script, it uses the dcm that is on its path."""

import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import dcm
from dcm.data import read_data

Workload = tuple[str, Callable[[], Any]]
_EM = {"method": "em", "attributes": "saturated", "criterion": "ip", "tolerance": 1e-4}
_STEPS = ("intervals", "model_fit", "item_fit", "select_models", "classify", "accuracy", "pvaf", "validate_q", "dif")


def _fit(data: Any, **options: Any) -> Callable[[], Any]:
    return partial(dcm.fit, np.asarray(data.responses), data.q.entries, threads=1, **options)


def _simulated(q: str, n: int, **design: Any) -> Any:
    return dcm.simulate(q, n=n, correlation=0.3, seed=1, **design)


def _fits(search: str) -> Iterator[Workload]:
    for q, n, model in itertools.product(("k3", "k7"), (500, 10_000), ("dina", "gdina")):
        yield f"EM, {model}, `{q}`, N={n:,}", _fit(_simulated(q, n, model=model), model=model, **_EM)
    yield "EM, acdm, `k3`, N=2,000", _fit(_simulated("k3", 2000), model="acdm", **_EM)
    dense = _simulated("random", 2000, k=12, n_items=60, max_attributes=4)
    for name, data in (("K=12, dense", dense), ("K=15", _simulated("k15", 2000))):
        yield f"5 EM iterations, {name}", _fit(data, max_iterations=5, **_EM)
    yield "Search, `k4_j16`, N=1,000", _fit(_simulated("k4_j16", 1000), method=search)
    for q, n in (("k3", 500), ("k7", 2000), ("k15", 10_000)):
        yield f"MH, `{q}`, N={n:,}", _fit(_simulated(q, n), method="mh", attributes="saturated", burn_in=100, kept=100)
    wide = _simulated("random", 2000, k=30, n_items=150)
    for name, data in (("K=15", _simulated("k15", 2000)), ("K=30", wide)):
        fit = _fit(data, method="emhrm", attributes="pairwise", burn_in=50, kept=50)
        yield f"eMHRM and classification, {name}", lambda fit=fit: fit().classify()


def _steps() -> Iterator[Workload]:
    data = _simulated("k3", 3000, groups=2)
    fit = partial(dcm.fit, data.responses, data.q, threads=1, monotone=False, **_EM)
    fitted = fit()
    for step in _STEPS:
        yield f"EM and `{step}`, `k3`, N=3,000", lambda step=step: getattr(fit(), step)()
    yield "`bootstrap`, 5 samples", partial(fitted.bootstrap, 5)
    yield "`score`", partial(fitted.score, data.responses)
    yield "`simulate`", partial(_simulated, "k7", 3000)


def _commands(folder: Path) -> Iterator[Workload]:
    data = _simulated("k3", 500)
    data.responses.to_frame().to_csv(folder / "responses.csv", index=False)
    data.q.to_frame().to_csv(folder / "q.csv")
    study = "{name: s, replications: 4, design: {q: k3, n: 200}, estimators: {em: {method: em}}}"
    (folder / "study.yaml").write_text(study)
    yield "`read_data`, CSV", partial(read_data, folder / "responses.csv", folder / "q.csv")
    for words in (
        "--help",
        "fit responses.csv q.csv --method em --threads 1 --out out",
        "score out responses.csv --out scores.csv",
        "plan study.yaml",
    ):
        command = [sys.executable, "-m", "dcm.cli", *words.split()]
        yield f"`dcm {words.split()[0]}`", partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)


def _cpu_seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


if __name__ == "__main__":  # each line of input names a workload, and gets its best time of a few runs
    with TemporaryDirectory() as scratch:
        search = "search" if hasattr(dcm, "Estimator") else "auto"
        workloads = dict([*_fits(search), *_steps(), *_commands(Path(scratch))])
        print("\t".join(workloads), flush=True)
        for line in sys.stdin:
            seconds: list[float] = []
            while sum(seconds) < 0.1:
                began = _cpu_seconds()
                workloads[line.rstrip("\n")]()
                seconds.append(_cpu_seconds() - began)
            print(min(seconds), flush=True)
