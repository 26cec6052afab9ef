"""Learning Q with K given, against the Gibbs sampler of R's edina and the factor rotation of cdmTools' estQ."""

from functools import partial

import numpy as np

import dcm
from benchmarks.bench import Bench, Case, Row, duration, figure, ratio, simulated, table
from benchmarks.peers import Call
from benchmarks.timing import best_time
from dcm.discovery.pooled_chains import matching

_NOISE = {"low": 0.1, "high": 0.3}
_MODELS = {"DINA": "dina", "G-DINA": "gdina", "mixed": "dina+dino+acdm+gdina"}
_RULES = ("row", "loaddiff")  # by which estQ turns loadings into entries
# estQ ends by checking its Q against every set of K items, which fails at K = 15. It is spared that.
_SETUP = {"edina": "set.seed(1)", "cdmTools": "assignInNamespace('is.Qid', function(...) NULL, 'cdmTools')"}


def learning(bench: Bench) -> str:
    """The time of `learn_q` with K given, and the share of Q's rows that are exactly right. 6K items."""
    bench.peers.require("edina")
    return table([_against_edina(bench, k) for k in bench.size((4,), (2,))])


def estq(bench: Bench) -> str:
    """The same against cdmTools' estQ, under the more accurate of its rules. Mixed items come first."""
    bench.peers.require("cdmTools")
    sizes = bench.size(((5, 1000, 10), (15, 2000, 3), (30, 5000, 1)), ((3, 500, 1),))
    return "\n\n".join(table([_against_estq(bench, name, *size) for size in sizes]) for name in reversed(_MODELS))


def _case(name: str, k: int, n: int, seed: int = 1) -> Case:
    return simulated("random", n, seed, k=k, n_items=6 * k, model=_MODELS[name], guess=_NOISE, slip=_NOISE)


def _rows_right(entries: np.ndarray, case: Case) -> float:
    return float((entries[:, matching(entries, case.q)] == case.q).all(axis=1).mean())


def _ours(case: Case) -> tuple[float, float]:
    seconds, learnt = best_time(partial(dcm.learn_q, case.answers, case.q.shape[1], threads=1, progress=False))
    return seconds, _rows_right(learnt.q.entries, case)


def _theirs(bench: Bench, case: Case, package: str, code: str, entries: str) -> tuple[float, float]:
    call = Call(package, package, code, f"list(q=as.numeric(t({entries})))", _SETUP[package])
    timing = bench.peers.time(call, {"Y": case.answers})
    assert timing is not None
    return timing.seconds, _rows_right(np.reshape(timing.outcome["q"], case.q.shape), case)


def _row(data: str, peer: str, ours: np.ndarray, theirs: np.ndarray) -> Row:
    return {
        "Data": data,
        "Peer": peer,
        "dcm": duration(ours[0]),
        "Peer's time": duration(theirs[0]),
        "Ratio": ratio(theirs[0] / ours[0]),
        "Rows right": figure(ours[1]),
        "Peer's rows": figure(theirs[1]),
    }


def _against_edina(bench: Bench, k: int) -> Row:
    case = _case("DINA", k, bench.size(1000, 200))
    code = f"edina::edina(Y, {k}{bench.size('', ', burnin=20, chain_length=40')})"
    theirs = _theirs(bench, case, "edina", code, "unclass(fit$est_q)")
    return _row(f"DINA, K={k}, N={len(case.answers)}", "edina", np.array(_ours(case)), np.array(theirs))


def _against_estq(bench: Bench, name: str, k: int, n: int, count: int) -> Row:
    """Means over `count` data sets, of the rule that is the more accurate."""
    cases = [_case(name, k, n, seed) for seed in range(1, count + 1)]
    by_rule = {}
    for rule in _RULES:
        code = f"cdmTools::estQ(Y, {k}, criterion='{rule}')"
        by_rule[rule] = np.mean([_theirs(bench, case, "cdmTools", code, "fit$est.Q") for case in cases], axis=0)
    rule = max(by_rule, key=lambda own: by_rule[own][1])
    ours = np.mean([_ours(case) for case in cases], axis=0)
    return _row(f"{name}, K={k}, N={n}", f"estQ, {rule}", ours, by_rule[rule])
