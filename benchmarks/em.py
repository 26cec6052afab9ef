"""EM against R's GDINA and CDM."""

from functools import partial
from itertools import product
from statistics import median

import numpy as np

from benchmarks.bench import Bench, Case, Row, duration, figure, race, ratio, simulated, table
from benchmarks.peers import Call, Timing, cdm_calls, gdina_calls
from benchmarks.timing import best_time
from dcm import Fit

PEERS_RULE = {"method": "em", "attributes": "saturated", "criterion": "ip", "tolerance": 1e-4, "max_iterations": 2000}
_SAME_LOGLIK = 5e-4  # below the digits shown
_RANDOM = {"q": "random", "n_items": 30}
_GRID = [
    *({"q": q, "n": n} for q in ("k3", "k7") for n in (500, 10_000)),
    *({**_RANDOM, "k": k, "n": n} for k, n in ((4, 500), (5, 2000), (8, 500), (8, 10_000))),
    {**_RANDOM, "k": 6, "n": 2000, "missing": 0.3},
]


def grid(bench: Bench) -> str:
    """EM fits at K = 3 to 8."""
    rows: list[Row] = []
    ratios, gains = [], []
    for design, model, monotone in product(bench.size(_GRID, _GRID[:1]), ("dina", "gdina"), (False, True)):
        case = simulated(**design, model=model)
        # Free DINA estimates are monotone on these data, so the peers may skip the constraint and use their fast paths.
        constrained = monotone and model != "dina"
        gdina = bench.peers.fastest(gdina_calls(model, constrained), case.tables)
        peer = bench.peers.fastest(cdm_calls(model, constrained), case.tables, best=gdina)
        ours, fit = _as_good_a_fit(case, peer, model=model, monotone=monotone)
        ratios.append(peer.seconds / ours)
        gains.append(fit.loglik - peer.outcome["loglik"])
        kind = design["q"] + (f", {design['missing']:.0%} missing" if "missing" in design else "")
        rows.append(
            {"K": case.q.shape[1], "Q": kind, "N": f"{design['n']:,}", "Model": model}
            | {"Monotone": "yes" if monotone else "no", "dcm": duration(ours), "GDINA": duration(gdina.seconds)}
            | {"Fastest peer": f"{duration(peer.seconds)} ({peer.label})", "Ratio": ratio(ratios[-1])}
            | {"Our tolerance": f"{fit.options.tolerance:.0e}", "Log-likelihood, ours − its": f"{gains[-1]:+z.3f}"}
        )
    summary = table([{"Cells": len(ratios), "Worst": ratio(min(ratios)), "Median": ratio(median(ratios))}])
    n_lower = sum(gain < -_SAME_LOGLIK for gain in gains)
    lower = f"Our log-likelihood is below the peer's in {n_lower} of {len(gains)} cells."
    return f"{summary}\n\n{lower}\n\n{table(rows)}"


def _as_good_a_fit(case: Case, peer: Timing, **options: object) -> tuple[float, Fit]:
    """Our time under the peers' rule, tightened where that leaves our log-likelihood below the peer's."""
    for tolerance in (1e-4, 1e-5, 1e-6):
        fit = partial(case.fit, **PEERS_RULE | options | {"tolerance": tolerance})
        if fit().loglik > peer.outcome["loglik"] - _SAME_LOGLIK:
            break
    return best_time(fit)


def iteration(bench: Bench) -> str:
    """One EM iteration at K = 15 and 12, and a whole eMHRM fit beside one of GDINA's iterations."""
    sparse = simulated(bench.size("k15", "k7"), 2000)
    k = bench.size(12, 7)
    dense = simulated(_dense_q(k), 2000)
    rows: list[Row] = []
    peers = []
    for name, case, steps in (("sparse", sparse, 8), ("dense", dense, 60)):
        plain = partial(case.fit, model="dina", monotone=False, accelerate=False, **PEERS_RULE | {"tolerance": 1e-12})
        (few, first), (many, second) = (best_time(partial(plain, max_iterations=n)) for n in (2, 42))
        ours = (many - few) / (second.iterations - first.iterations)
        peers.append(_peer_iterations(bench, case, steps))
        peer = min(peers[-1], key=lambda timing: timing.seconds)
        work = f"EM iteration, K={case.q.shape[1]}, {name} Q"
        rows.append({"Work": work, "Against": peer.label} | race(ours, peer.seconds))
    gdina = min((timing for timing in peers[0] if timing.label.startswith("GDINA")), key=lambda timing: timing.seconds)
    ours, _ = best_time(partial(sparse.fit, method="emhrm", attributes="saturated", draws=1))
    work = f"Whole eMHRM fit, K={sparse.q.shape[1]}, the paper's settings"
    rows.append({"Work": work, "Against": f"one iteration of {gdina.label}"} | race(ours, gdina.seconds))
    return table(rows)


def _dense_q(k: int, n_items: int = 60) -> np.ndarray:
    """Each attribute alone once, and then four at random, which links nearly every pair."""
    rng = np.random.default_rng(1)
    return np.vstack([np.eye(k, dtype=int), rng.permuted(np.tile(np.arange(k) < 4, (n_items - k, 1)), axis=1)])


def _peer_iterations(bench: Bench, case: Case, steps: int) -> list[Timing]:
    """From the difference of a long and a short run, which leaves out each package's setting up."""
    bench.peers.require("GDINA")
    short, long = (
        [
            *gdina_calls("dina", False, 1e-12, n),
            *(call for call in cdm_calls("dina", False, 1e-12, n) if "PEM" not in call.label),
        ]
        for n in (2, 2 + steps)
    )
    timings, limit = [], np.inf
    for short_call, long_call in zip(short, long, strict=True):
        if long_call.package in bench.peers.versions and (many := bench.peers.time(long_call, case.tables, limit)):
            limit = min(limit, 2 * many.seconds)  # a setting that is far behind is not waited for
            few = bench.peers.fastest([short_call], case.tables)
            taken = many.outcome["iterations"] - few.outcome["iterations"]
            timings.append(Timing(few.label, (many.seconds - few.seconds) / taken, {}))
    return timings


def timss07(bench: Bench) -> str:
    """A DINA fit at K = 15. The peers take about five minutes."""
    return _dina_race(bench, bench.real("timss07"))


def timss11(bench: Bench) -> str:
    """A weighted DINA fit of 174 items. The peer takes about two minutes."""
    return _dina_race(bench, bench.real("timss11", weights="TOTWGT"))


def _dina_race(bench: Bench, case: Case) -> str:
    peer = bench.peers.fastest(_promising_calls(bench, case), case.tables)
    ours, fit = _as_good_a_fit(case, peer, model="dina", monotone=False)
    logliks = {"Our tolerance": f"{fit.options.tolerance:.0e}"}
    logliks |= {"Our log-likelihood": f"{fit.loglik:.2f}", "The peer's": f"{peer.outcome['loglik']:.2f}"}
    return table([{"Against": peer.label} | race(ours, peer.seconds) | logliks])


def _promising_calls(bench: Bench, case: Case) -> list[Call]:
    """The settings whose first ten iterations take at most three times the quickest's, in order of that time."""
    weighted = case.weights is not None
    trials, full = (
        ([] if weighted else gdina_calls("dina", iterations=n)) + cdm_calls("dina", iterations=n, weighted=weighted)
        for n in (10, 2000)
    )
    seconds: dict[Call, float] = {}
    for trial, call in zip(trials, full, strict=True):
        limit = 3 * min(seconds.values(), default=np.inf)
        if trial.package in bench.peers.versions and (timing := bench.peers.time(trial, case.tables, limit)):
            seconds[call] = timing.seconds
    return [call for call in sorted(seconds, key=seconds.get) if seconds[call] <= 3 * min(seconds.values())]


def default(bench: Bench) -> str:
    """The default fit of ecpe, against GDINA's ordinary loop at 1e-7."""
    case = bench.real("ecpe")
    peer = bench.peers.fastest(gdina_calls("gdina", tolerance=1e-7, iterations=50_000)[-1:], case.tables)
    case.fit(burn_in=0, kept=4)  # loads the kernels
    seconds = [best_time(partial(case.fit, seed=seed), least=1)[0] for seed in range(bench.size(9, 1))]
    spread = {"Quickest and slowest seed": f"{duration(min(seconds))}, {duration(max(seconds))}"}
    return table([{"Data": "ecpe", "Against": peer.label} | race(median(seconds), peer.seconds) | spread])


def search(bench: Bench) -> str:
    """The search, with its several starts, against one start of a peer."""
    cdm = Call(
        "CDM",
        "CDM gdina at its defaults",
        "CDM::gdina(Y, Q, reduced.skillspace=FALSE, calc.se=FALSE, progress=FALSE)",
        "list(loglik=fit$loglike)",
    )
    rows: list[Row] = []
    for name, calls in (("ecpe", gdina_calls("gdina", tolerance=1e-7, iterations=50_000)), ("fraction", [cdm])):
        case = bench.real(name)
        peer = bench.peers.fastest(calls, case.tables)
        fit = partial(case.fit, method="search", attributes="saturated", monotone=False)
        fit(method="em", max_iterations=5)  # loads the kernels
        runs = [best_time(partial(fit, seed=seed), least=1) for seed in range(bench.size(5, 1))]
        logliks = [run.loglik for _, run in runs]
        rows.append(
            {"Data": name, "Against": peer.label}
            | race(median(seconds for seconds, _ in runs), peer.seconds)
            | {"Our log-likelihoods": f"{min(logliks):.2f} to {max(logliks):.2f}"}
            | {"The peer's": f"{peer.outcome['loglik']:.2f}"}
        )
    return table(rows)


def acceleration(bench: Bench) -> str:
    """E-steps to `comp` at 1e-8, with and without acceleration, from the same starts."""
    chain = {"hierarchy": [("A1", "A2"), ("A2", "A3")], "correlation": 0}
    seeds = range(bench.size(10, 2))
    cases = {name: [bench.real(name)] * len(seeds) for name in ("ecpe", "fraction")}
    cases["hierarchical, `k4_j16`, N=1,000"] = [simulated("k4_j16", 1000, seed, **chain) for seed in seeds]
    options = {"method": "em", "attributes": "saturated", "monotone": False}
    runs = {
        name: [
            [case.fit(**options, seed=seed, accelerate=on) for on in (False, True)] for seed, case in enumerate(group)
        ]
        for name, group in cases.items()
    }
    runs["all"] = [pair for pairs in runs.values() for pair in pairs]
    rows: list[Row] = []
    for name, pairs in runs.items():
        saving = median(plain.iterations / fast.iterations for plain, fast in pairs)
        rows.append(
            {"Data": name, "Starts": len(pairs)}
            | {"Plain": figure(median(plain.iterations for plain, _ in pairs))}
            | {"Accelerated": figure(median(fast.iterations for _, fast in pairs))}
            | {"Ratio": ratio(saving)}
            | {"Gain in log-likelihood": f"{median(fast.loglik - plain.loglik for plain, fast in pairs):+.4f}"}
        )
    return table(rows)
