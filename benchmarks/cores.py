"""Work on two cores, by the wall clock. The machine must be otherwise idle."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from benchmarks.bench import Bench, Row, duration, race, ratio, simulated, table
from benchmarks.em import PEERS_RULE
from benchmarks.timing import best_time, command_seconds
from dcm.data import read_q


def study(bench: Bench) -> str:
    """A study through Snakemake against SimDesign with GDINA. Needs two idle cores for a quarter of an hour."""
    bench.peers.require("GDINA", "SimDesign")
    names, sizes, replications = bench.size((["k3", "k7"], [500, 2000], 1000), (["k3"], [500], 4))
    design = {"model": ["dina", "gdina"], "q": names, "n": sizes, "correlation": 0.3}
    estimators = {"em": PEERS_RULE | {"monotone": False}}
    content = {"name": "race", "seed": 1, "replications": replications, "design": design, "estimators": estimators}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for version in (content | {"name": "compile", "replications": 1}, content):
            (folder / "study.yaml").write_text(yaml.safe_dump(version))
            _, ours = command_seconds([sys.executable, "-m", "dcm.cli", "run", "study.yaml", "--cores", "2"], folder)
        for name in names:
            read_q(name).to_frame().to_csv(folder / f"{name}.csv", index=False)
        arguments = [scratch, str(replications), ",".join(names), ",".join(map(str, sizes))]
        _, peer = command_seconds(["Rscript", str(Path(__file__).with_name("simdesign.R")), *arguments], folder)
        our_means = pd.read_parquet(folder / "results/race/summary.parquet").groupby("metric")["value"].mean()
        their_means = pd.read_csv(folder / "summary.csv").mean()
    row: Row = {"Fits": f"{2 * len(names) * len(sizes) * replications:,}"} | race(ours, peer)
    for label, metric in (("AAR", "aar"), ("Item RMSE", "item_rmse")):
        row[f"{label}, ours and theirs"] = f"{our_means[metric]:.4f}, {their_means[metric]:.4f}"
    return table([row])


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
