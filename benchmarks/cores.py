"""Work on two cores, by the wall clock. The machine must be otherwise idle."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import yaml

from benchmarks.baseline import baseline_folder
from benchmarks.bench import Bench, Row, duration, race, ratio, simulated, table
from benchmarks.em import PEERS_RULE
from benchmarks.timing import ROOT, best_time, command_seconds
from dcm.data import read_q


def study(bench: Bench) -> str:
    """A study through Snakemake against SimDesign with GDINA. Needs two idle cores for up to five minutes."""
    bench.peers.require("GDINA", "SimDesign")
    names, sizes, replications = bench.size((["k3", "k7"], [500, 2000], 1000), (["k3"], [500], 8))
    few, more = bench.size((4, 200), (2, 6))
    design = {"model": ["dina", "gdina"], "q": names, "n": sizes, "correlation": 0.3}
    estimators = {"em": PEERS_RULE | {"monotone": False}}
    content = {"seed": 1, "replications": replications, "design": design, "estimators": estimators}
    ((ours, our_means),) = _best_runs(content, [ROOT], turns=bench.size(2, 1))
    with TemporaryDirectory() as scratch:
        for name in names:
            read_q(name).to_frame().to_csv(Path(scratch, f"{name}.csv"), index=False)
        script = ["Rscript", str(Path(__file__).with_name("simdesign.R")), scratch]
        commands = ([*script, str(count), ",".join(names), ",".join(map(str, sizes))] for count in (few, more))
        short, long = (command_seconds(command, scratch)[1] for command in commands)
        their_means = pd.read_csv(Path(scratch, "summary.csv")).mean()
    peer = long + (long - short) * (replications - more) / (more - few)  # R's start is so counted only once.
    conditions = 2 * len(names) * len(sizes)
    row: Row = {"Fits": f"{conditions * replications:,}"} | race(ours, peer)
    row["The peer's time is extrapolated from"] = (
        f"{conditions * few:,} fits in {duration(short)}, {conditions * more:,} in {duration(long)}"
    )
    for label, metric in (("AAR", "aar"), ("Item RMSE", "item_rmse")):
        row[f"{label}, ours and theirs"] = f"{our_means[metric]:.4f}, {their_means[metric]:.4f}"
    return table([row])


def small_fits(bench: Bench) -> str:
    """12,000 small EM fits through `dcm run`, against DCM_BASELINE. Needs two idle cores for two minutes."""
    conditions, replications = bench.size((10, 1200), (2, 3))
    design = {"q": "k3", "n": 500, "truth_seed": list(range(conditions))}
    content = {"replications": replications, "design": design, "estimators": {"em": {"method": "em"}}}
    (now, our_means), (before, their_means) = _best_runs(content, [ROOT, baseline_folder()], turns=bench.size(3, 1))
    row: Row = {"Fits": f"{conditions * replications:,}", "Now": duration(now), "Before": duration(before)}
    row |= {"Ratio": ratio(before / now), "AAR, now and before": f"{our_means['aar']:.6f}, {their_means['aar']:.6f}"}
    return table([row])


def _best_runs(content: dict[str, Any], checkouts: list[Path], turns: int) -> list[tuple[float, pd.Series]]:
    """For each checkout, the least time of a whole `dcm run` of a new study, and the means of its measures.

    The checkouts take turns. A first run compiles their kernels, and their bytecode as an installation would.
    """
    command = [sys.executable, "-m", "dcm.cli", "run", "study.yaml", "--cores", "2"]
    with TemporaryDirectory() as bytecode:
        environment = {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}

        def run(checkout: Path, **changes: Any) -> tuple[float, pd.Series]:
            with TemporaryDirectory() as folder:
                Path(folder, "study.yaml").write_text(yaml.safe_dump(content | {"name": "race"} | changes))
                _, seconds = command_seconds(command, folder, PYTHONPATH=str(checkout), **environment)
                summary = pd.read_parquet(Path(folder, "results/race/summary.parquet"))
            return seconds, summary.groupby("metric")["value"].mean()

        for checkout in checkouts:
            run(checkout, replications=1)
        runs = [[run(checkout) for checkout in checkouts] for _ in range(turns)]
    return [min(own, key=lambda each: each[0]) for own in zip(*runs, strict=True)]


def threads(bench: Bench) -> str:
    """One large fit on two threads against one. Needs two idle cores."""
    fits = [
        ("EM", "k15", bench.size(10_000, 200), PEERS_RULE | {"max_iterations": bench.size(100, 5)}),
        ("EM", "k7", bench.size(500_000, 2000), PEERS_RULE),
        ("eMHRM", "k15", bench.size(100_000, 500), {"method": "emhrm"}),
    ]
    rows: list[Row] = []
    for name, q, n, options in fits:
        case = simulated(q, n)
        alone, shared = (partial(case.fit, **options, threads=count) for count in (1, 2))
        first, second = alone(), shared()
        works = alone, shared, partial(_twice_at_once, alone)
        # In turns, so that a slow spell of the machine meets all three.
        turns = [
            [best_time(work, clock=time.perf_counter, least=1)[0] for work in works] for _ in range(bench.size(5, 1))
        ]
        one, two, pair = np.min(turns, axis=0)
        same = np.array_equal(first.parameters.flat(), second.parameters.flat())
        rows.append(
            {"Fit": f"{name}, `{q}`, N={n:,}", "One thread": duration(one), "Two": duration(two)}
            | {"Ratio": ratio(one / two)}
            | {"The machine's limit": ratio(2 * one / pair), "Estimates": "identical" if same else "**differ**"}
        )
    return table(rows)


def starts(bench: Bench) -> str:
    """200 starts of EM on two Dask workers against one, start-up included. One takes about a minute."""
    case, count = simulated("k7", bench.size(25_000, 500), quality=0.4), bench.size(200, 4)
    case.fit(method="em", max_iterations=2)
    fits = (
        partial(case.fit, method="em", starts=count, max_iterations=65, workers=workers, progress=False)
        for workers in (1, 2)
    )
    one, two = (best_time(fit, clock=time.perf_counter, least=1)[0] for fit in fits)
    return table([{"Starts": count, "One worker": duration(one), "Two": duration(two), "Ratio": ratio(one / two)}])


def _twice_at_once(work: Callable[[], object]) -> None:
    processes = [multiprocessing.get_context("fork").Process(target=work) for _ in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
