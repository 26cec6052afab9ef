"""Sparse logs: what an iteration costs, and two real ones."""

from functools import partial

import numpy as np
import pandas as pd
import scipy

import dcm
from benchmarks.bench import Bench, Row, duration, ratio, table
from benchmarks.timing import best_time, in_fresh_process, peak_megabytes
from dcm.data import MISSING, Responses

_ANSWERS = 30
_LONG = ("user_id", "item_id", "score")
_LENGTH = {"em": "max_iterations", "emhrm": "burn_in", "bayes": "burn_in"}
_OPTIONS = {
    "em": {"accelerate": False, "tolerance": 1e-300},
    "emhrm": {"kept": 4, "max_iterations": 1, "draws": 1},
    "bayes": {"kept": 4, "chains": 1},
}


def logs(bench: Bench) -> str:
    """An iteration on 30 answers a person, to 30 items and to 2,000."""
    rows: list[Row] = []
    for k, methods in ((5, _LENGTH), (10, _LENGTH), (30, ("emhrm", "bayes"))):
        few, many = (_sample(k, n_items, bench.size(20_000, 500)) for n_items in (_ANSWERS, 2000))
        for method in methods:
            dense, sparse = (_iteration(*sample, method) for sample in (few, many))
            times = {"30 items": duration(dense), "2,000": duration(sparse), "Ratio": ratio(sparse / dense)}
            rows.append({"Method": method, "K": k} | times)
    return table(rows)


def _sample(k: int, n_items: int, n: int) -> tuple[Responses, dcm.data.QMatrix]:
    """Both tests have rows of the same lengths."""
    rng, entries = np.random.default_rng(0), np.zeros((n_items, k), dtype=int)
    for j, row in enumerate(entries):
        row[j % k] = row[rng.choice(k, j % 3)] = 1
    data = dcm.simulate(entries, n, correlation=0.3)
    given = rng.permuted(np.tile(np.arange(n_items) < _ANSWERS, (n, 1)), axis=1)
    return Responses(np.where(given, data.responses.answers, np.uint8(MISSING))), data.q


def _iteration(responses: Responses, q: dcm.data.QMatrix, method: str) -> float:
    fit = partial(dcm.fit, responses, q, method=method, threads=1, progress=False, **_OPTIONS[method])
    steps = 8 if method == "em" and q.n_attributes > 5 else 64
    short, long = (best_time(partial(fit, **{_LENGTH[method]: n}))[0] for n in (2, 2 + steps))
    return (long - short) / steps


def assistments(bench: Bench) -> str:
    """The default on a2017 and a0910, each with record.csv and item.csv, and its AUC on a held-out fifth."""
    return table([in_fresh_process(_held_out, str(bench.folder(name))) for name in ("a2017", "a0910")])


def _held_out(folder: str) -> Row:
    log = pd.read_csv(f"{folder}/record.csv")
    is_held = np.random.default_rng(0).random(len(log)) < 0.2
    seen, held = log[~is_held], log[is_held & log.user_id.isin(log.user_id[~is_held])]
    fit = dcm.fit(seen, f"{folder}/item.csv", long=_LONG, repeated="first", progress=False)
    chances = fit.predict(held.user_id, held.item_id)
    sizes = f"{fit.n_persons:,} × {fit.q.n_items:,}, K={fit.q.n_attributes}"
    areas = {"AUC": _auc(chances, held.score), "Rasch's": _auc(_rasch(seen, held), held.score)}
    return {"Log": sizes, "Fit": duration(fit.seconds), "Memory": f"{peak_megabytes():,.0f} MB"} | areas


def _rasch(seen: pd.DataFrame, held: pd.DataFrame) -> np.ndarray:
    """Logits for the held answers, with standard normal priors on persons and items."""
    owners = [seen[name].to_numpy() for name in _LONG[:2]]
    effects = [np.zeros(max(seen[name].max(), held[name].max()) + 1) for name in _LONG[:2]]
    for _ in range(60):
        for owner, effect in zip(owners, effects, strict=True):
            p = scipy.special.expit(effects[0][owners[0]] + effects[1][owners[1]])
            slope, bend = (np.bincount(owner, terms, len(effect)) for terms in (seen.score - p, p * (1 - p)))
            effect += (slope - effect) / (bend + 1)
    return effects[0][held.user_id] + effects[1][held.item_id]


def _auc(predicted: np.ndarray, scores: pd.Series) -> str:
    right, wrong = predicted[scores == 1], predicted[scores == 0]
    return f"{scipy.stats.mannwhitneyu(right, wrong).statistic / len(right) / len(wrong):.4f}"
