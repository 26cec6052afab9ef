"""Where users wait: this version against the checkout that DCM_BASELINE names, by the clock on an idle machine."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.baseline import baseline_folder
from benchmarks.bench import Bench, Row, duration, ratio, table
from benchmarks.timing import ROOT, command_output, command_seconds

Seconds = dict[str, float]
_DCM = [sys.executable, "-m", "dcm.cli"]

# These run under both versions, so they use only what the older one has.
_WIDE_ITEM = """
import time, numpy as np, dcm
q = np.vstack([np.eye({k}, dtype=int)] * 2 + [np.ones((1, {k}), dtype=int)])
dcm.fit(dcm.simulate("k3", 50).responses, "k3", method="em")
began = time.process_time()
data = dcm.simulate(q, 1000, correlation=0.3)
print(time.process_time() - began)
options = dict(method="em", attributes="saturated", accelerate=False, threads=1)
fits = ([dcm.fit(data.responses, q, max_iterations=n, **options) for _ in range(3)] for n in (2, 6))
few, many = (min(runs, key=lambda fit: fit.seconds) for runs in fits)
print((many.seconds - few.seconds) / (many.iterations - few.iterations))
"""
_LOG = """
import json, time, numpy as np, pandas as pd, dcm
log, items = (pd.read_csv(f"{folder}/{{name}}.csv") for name in ("record", "item"))
q = pd.get_dummies(items.set_index("item_id").knowledge_code.map(json.loads).explode()).groupby(level=0).max()
answers = log.pivot(index="user_id", columns="item_id", values="score")[q.index].to_numpy()
dcm.fit(answers[:300], q.to_numpy(int), burn_in=4, kept=4, progress=False)
began = time.perf_counter()
dcm.fit(answers, q.to_numpy(int), progress=False)
print(time.perf_counter() - began)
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
    """First runs, later ones, a log, a wide item and the eMHRM study, against DCM_BASELINE."""
    rows: list[Row] = []
    for work in (_fit_command, _first_study, _wide_item, _log, _paper):
        now, before = (_in_new_folder(work, bench, tree) for tree in (ROOT, baseline_folder()))
        rows += [
            {"Work": name, "Now": duration(now[name]), "0.1.0": duration(seconds), "Gain": ratio(seconds / now[name])}
            for name, seconds in before.items()
        ]
    return table(rows)


def _in_new_folder(work: Callable[[Bench, str, Path], Seconds], bench: Bench, tree: Path) -> Seconds:
    with TemporaryDirectory() as folder:
        return work(bench, folder, tree)


def _fit_command(bench: Bench, folder: str, tree: Path) -> Seconds:
    command = [*_DCM, "fit", *(str(bench.folder("ecpe") / name) for name in ("responses.csv", "q.csv")), "--out", "out"]
    caches = [f"{folder}/cache{turn}" for turn in range(bench.size(3, 1))]

    def run(cache: str) -> float:
        return command_seconds(command, folder, PYTHONPATH=str(tree), DCM_CACHE_DIR=cache)[1]

    return {"The first `dcm fit` of ecpe": min(map(run, caches)), "Every later one": min(map(run, caches))}


def _first_study(bench: Bench, folder: str, tree: Path) -> Seconds:
    def run(study: str) -> float:
        command = [*_DCM, "run", f"{study}.yaml", "--cores", "2"]
        return command_seconds(command, folder, PYTHONPATH=str(tree), DCM_CACHE_DIR=f"{folder}/cache")[1]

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


def _printed(code: str, folder: str, tree: Path) -> list[float]:
    return list(map(float, command_output([sys.executable, "-c", code], folder, PYTHONPATH=str(tree)).split()))


def _wide_item(bench: Bench, folder: str, tree: Path) -> Seconds:
    k = bench.size(12, 4)
    names = f"Simulating an item of {k} attributes", "A monotone EM iteration with it"
    return dict(zip(names, _printed(_WIDE_ITEM.format(k=k), folder, tree), strict=True))


def _log(bench: Bench, folder: str, tree: Path) -> Seconds:
    if not bench.folder("a2017").exists():
        return {}
    return {"The default on ASSISTments 2017": _printed(_LOG.format(folder=bench.folder("a2017")), folder, tree)[0]}


def _paper(bench: Bench, folder: str, tree: Path) -> Seconds:
    """From one data set of each model, Q and N, with the correlations in turn."""
    code = _PAPER.format(study=ROOT / "workflow" / "studies" / "emhrm_2022.yaml", count=bench.size(3, 1))
    return {"`emhrm_2022.yaml`, CPU time from a sample": _printed(code, folder, tree)[0]}
