"""Where users wait: this version against the checkout that DCM_BASELINE names, by the clock on an idle machine."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import yaml

import dcm
from benchmarks.baseline import baseline_folder
from benchmarks.bench import Bench, Row, duration, ratio, table
from benchmarks.timing import ROOT, command_output, command_seconds
from dcm.cluster import ONE_THREAD

_NATION, _FEW = {"q": "random", "k": 10, "n_items": 60}, 300
Seconds = dict[str, float]
_BOTH_CORES = dict.fromkeys(ONE_THREAD, "2")  # What is timed by the clock may use BLAS's threads, as for a user.
_DCM = [sys.executable, "-m", "dcm.cli"]

# These run under both versions, so they use only what the older one has.
_SMALL_FITS = """
import time, dcm
binary = dict(latent="binary") if hasattr(dcm.Fit, "latent") else dict()
sets, turns = [dcm.simulate(q, 100, correlation=0.3, seed=seed) for q in ("k4_j16", "k4_j32") for seed in range(5)], []
for _ in range({turns}):
    began = time.perf_counter()
    for data in sets:
        dcm.fit(data.responses, data.q, progress=False, **binary)
    turns.append((time.perf_counter() - began) / len(sets))
print(min(turns))
"""
_WHOLE_JOB = """
import sys, time, dcm
for name in sys.argv[1:]:
    began = time.perf_counter()
    fit = dcm.fit(f"{name}.parquet", "q.csv", progress=False)
    fit.mastery()
    fit.report("report.html")
    seconds = time.perf_counter() - began
    del fit
print(seconds, int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9)
"""
_PAPER = """
import itertools, time, yaml, dcm
study = yaml.safe_load(open("{study}"))
design, total = study["design"], 0.0
for options in study["estimators"].values():
    rules = options.pop("overrides", [])
    dcm.fit(dcm.simulate("k3", 50).responses, "k3", **options).mastery()
    for seed, (model, q, n) in enumerate(itertools.product(design["model"], design["q"][:{count}], design["n"])):
        data = dcm.simulate(q, n, model=model, correlation=design["correlation"][(seed + seed // 3) % 3], seed=seed)
        began = time.process_time()
        dcm.fit(data.responses, data.q, model=model, threads=1, progress=False, **options).mastery()
        count = next((rule["replications"] for rule in rules if rule["where"]["q"] == q), study["replications"])
        total += (time.process_time() - began) * count * len(design["correlation"])
print(total)
"""


def waiting(bench: Bench) -> str:
    """Small fits, commands and the eMHRM study, against DCM_BASELINE. Needs two idle cores."""
    rows: list[Row] = []
    for work in (_small_fits, _fit_command, _first_study, _paper):
        now, before = (_in_new_folder(work, bench, tree) for tree in (ROOT, baseline_folder()))
        rows += [_gain(name, now[name], seconds) for name, seconds in before.items()]
    return table(rows)


def jobs(bench: Bench) -> str:
    """The default fit of a Parquet file with its mastery and its report, against DCM_BASELINE. Needs two idle cores."""
    designs = {
        "K=15, N=3,000": {"q": "k15", "n": 3000},
        "K=40, N=5,000": {"q": "random", "k": 40, "n_items": 120, "n": 5000},
        "K=10, N=1,000,000": _NATION | {"n": 1_000_000},
    }
    rows: list[Row] = []
    for name, design in bench.size(designs, {"K=3, N=100": {"q": "k3", "n": 100}}).items():
        (now, our_peak), (before, their_peak) = _whole_job(design, [ROOT, baseline_folder()], bench.size(2, 1))
        rows.append(_gain(name, now, before) | {"Memory now": f"{our_peak:.2f} GB", "Then": f"{their_peak:.2f} GB"})
    return table(rows)


def nation(bench: Bench) -> str:
    """The same job for ten million persons, and for a million whose skills are continuous. Takes some minutes."""
    rows: list[Row] = []
    for latent, n in bench.size((("binary", 10_000_000), ("continuous", 1_000_000)), (("binary", 100),)):
        ((seconds, peak),) = _whole_job(_NATION | {"n": n, "latent": latent}, [ROOT], turns=1)
        rows.append({"Skills": latent, "Persons": f"{n:,}", "Time": duration(seconds), "Memory": f"{peak:.2f} GB"})
    return table(rows)


def _gain(name: str, now: float, before: float) -> Row:
    return {"Work": name, "Now": duration(now), "Before": duration(before), "Gain": ratio(before / now)}


def _whole_job(design: dict[str, Any], trees: list[Path], turns: int) -> list[list[float]]:
    """Give each checkout's least seconds and its peak gigabytes. The same job on a few persons warms the process up."""
    with TemporaryDirectory() as folder:
        data = dcm.simulate(**design, correlation=0.3, seed=1)
        answers = pd.DataFrame(data.responses.answers, columns=data.q.items)
        answers.to_parquet(f"{folder}/all.parquet")
        answers[:_FEW].to_parquet(f"{folder}/few.parquet")
        data.q.to_frame().to_csv(f"{folder}/q.csv")
        del data, answers
        runs = [
            [_printed(_WHOLE_JOB, folder, tree, "few", "all", **_BOTH_CORES) for tree in trees] for _ in range(turns)
        ]
    return [min(own) for own in zip(*runs, strict=True)]


def _in_new_folder(work: Callable[[Bench, str, Path], Seconds], bench: Bench, tree: Path) -> Seconds:
    with TemporaryDirectory() as folder:
        return work(bench, folder, tree)


def _fit_command(bench: Bench, folder: str, tree: Path) -> Seconds:
    def run(name: str, *options: str) -> float:
        files = (str(bench.folder(name) / file) for file in ("responses.csv", "q_domains.csv" if options else "q.csv"))
        command = [*_DCM, "fit", *files, *options, "--out", name]
        return command_seconds(command, folder, PYTHONPATH=str(tree), DCM_CACHE_DIR=f"{folder}/cache", **_BOTH_CORES)[1]

    turns = range(bench.size(3, 1))
    return {
        "The first `dcm fit` on a machine, ECPE": run("ecpe"),
        "A later one": min(run("ecpe") for _ in turns),
        "`dcm fit` of TIMSS 2011": min(run("timss11", "--weights", "TOTWGT") for _ in turns),
    }


def _first_study(bench: Bench, folder: str, tree: Path) -> Seconds:
    def run(study: str) -> float:
        command = [*_DCM, "run", f"{study}.yaml", "--cores", "2"]
        return command_seconds(command, folder, PYTHONPATH=str(tree), DCM_CACHE_DIR=f"{folder}/cache", **_BOTH_CORES)[1]

    shutil.copy(ROOT / "config.yaml", folder)
    for name in "ab":
        tiny = {
            "name": name,
            "replications": 2,
            "design": {"q": "k3", "n": 200},
            "estimators": {"em": {"method": "em"}},
        }
        Path(folder, f"{name}.yaml").write_text(yaml.safe_dump(tiny))
    return {"The README's study, first run": run(bench.size("config", "a")), "A tiny study": min(map(run, "ab"))}


def _printed(code: str, folder: str, tree: Path, *arguments: str, **environment: str) -> list[float]:
    output = command_output([sys.executable, "-c", code, *arguments], folder, PYTHONPATH=str(tree), **environment)
    return list(map(float, output.split()))


def _small_fits(bench: Bench, folder: str, tree: Path) -> Seconds:
    return {"The binary default, N=100, K=4": _printed(_SMALL_FITS.format(turns=bench.size(4, 1)), folder, tree)[0]}


def _paper(bench: Bench, folder: str, tree: Path) -> Seconds:
    """From one data set of each model, Q and N, with the correlations in turn."""
    code = _PAPER.format(study=ROOT / "workflow" / "studies" / "emhrm_2022.yaml", count=bench.size(3, 1))
    return {"`emhrm_2022.yaml`, CPU time from a sample": _printed(code, folder, tree)[0]}
