"""The steps of an applied analysis against their counterparts in R's GDINA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.bench import Bench, Case, Row, race, simulated, table, untouched
from benchmarks.em import PEERS_RULE
from benchmarks.peers import Call, gdina_calls
from benchmarks.timing import best_time

_MODELS = ("gdina", "lcdm", "dina", "dino", "acdm", "llm", "rrum")
_OPTIONS = PEERS_RULE | {"monotone": False}
_PEERS_FIT = "f <- GDINA::GDINA(Y, Q, verbose=0, control=list(nstarts=1))"
_STEPS: dict[str, tuple[Callable[[Any], object], str]] = {
    "Standard errors, outer product": (
        lambda fit: fit.success_probabilities(se=True, information="outer_product"),
        "extract(f, 'catprob.se', SE.type=3)",
    ),
    "Standard errors, our default": (
        lambda fit: fit.success_probabilities(se=True),
        "extract(f, 'catprob.se', SE.type=3)",
    ),
    "M2, RMSEA2 and SRMSR": (lambda fit: fit.model_fit(), "modelfit(f)"),
    "Item and pair fit": (lambda fit: (fit.item_fit(), fit.pair_fit()), "itemfit(f)"),
    "Wald selection": (lambda fit: fit.select_models(), "modelcomp(f)"),
    "Classification": (lambda fit: fit.classify("map"), "personparm(f, 'MAP')"),
    "Accuracy, with our simulated consistency": (lambda fit: fit.accuracy("map"), "CA(f)"),
    "Q validation by PVAF": (lambda fit: fit.validate_q(0.95), "Qval(f)"),
    "Bootstrap, 5 samples": (lambda fit: fit.bootstrap(5), "bootSE(f, bootsample=5)"),
}


def analysis(bench: Bench) -> str:
    """Time each step that follows a fit, on ecpe and on ten times as many persons."""
    bench.peers.require("GDINA")
    ecpe = bench.real("ecpe")
    cases = {"ecpe": ecpe}
    if not bench.tiny:
        # Drawn afresh, since copies of the same persons would collapse into the same patterns.
        cases["10 × ecpe"] = simulated(None, 10 * len(ecpe.answers), from_fit=ecpe.fit(**PEERS_RULE))
    return "\n\n".join(table(_steps(bench, name, case)) for name, case in cases.items())


def families(bench: Bench) -> str:
    """Time an EM fit of ecpe with every item model."""
    bench.peers.require("GDINA")
    case, rows = bench.real("ecpe"), list[Row]()
    for model in _MODELS:
        ours, peer = (
            best_time(partial(case.fit, model=model, **_OPTIONS))[0],
            bench.peers.fastest(gdina_calls(model), case.tables),
        )
        rows.append({"Model": model} | race(ours, peer.seconds))
    return table(rows)


def _steps(bench: Bench, name: str, case: Case) -> list[Row]:
    rows: list[Row] = []

    def add(step: str, ours: float, calls: list[Call]) -> None:
        rows.append({f"On {name}": step} | race(ours, bench.peers.fastest(calls, case.tables).seconds))

    fit = case.fit(**_OPTIONS)
    for step, (work, code) in _STEPS.items():
        seconds, _ = best_time(work, partial(untouched, fit))
        add(step, seconds, [Call("GDINA", step, f"GDINA::{code}", setup=_PEERS_FIT)])
    groups = np.arange(len(case.answers)) % 2
    seconds, _ = best_time(lambda: case.fit(group=groups, **_OPTIONS).dif())
    add("DIF, with its fit", seconds, [Call("GDINA", "dif", "GDINA::dif(Y, Q, rep_len(1:2, nrow(Y)))")])
    return rows
