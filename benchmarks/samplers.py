"""eMHRM and MH: against R's HighDimenCDM, against each other, and as the problem grows."""

import json
from functools import partial
from itertools import combinations

import numpy as np

from benchmarks.bench import Bench, Case, Row, duration, figure, race, simulated, table
from benchmarks.peers import Call
from benchmarks.timing import best_time
from dcm import Fit
from dcm.api.fit_keywords import used_by
from dcm.data import QMatrix, read_q

_STEM = Call("HighDimenCDM", "stEM", "HighDimenCDM::stEM(Y, Q)", "list(eta=unname(fit$ip))", "set.seed(1)")


def sim_k15(bench: Bench) -> str:
    """A fit with classification at K = 15. HighDimenCDM takes several minutes."""
    return _stem_race(bench, "sim_k15")


def sim_k20(bench: Bench) -> str:
    """The same at K = 20."""
    return _stem_race(bench, "sim_k20")


def _stem_race(bench: Bench, name: str) -> str:
    case = bench.real(name)
    q = read_q(case.q)
    # Without true values, a tiny run compares both with EM.
    truth = case.fit(method="em").eta if bench.tiny else _true_probabilities(bench, name, q)
    peer = bench.peers.fastest([_STEM], case.tables)
    theirs = np.array(peer.outcome["eta"]) - truth[_peers_order(q)]
    rows: list[Row] = []
    for attributes in ("auto", "saturated"):
        ours, fit = best_time(partial(_fit_and_classify, case, attributes))
        rows.append(
            {"Attributes": f"{fit.options.attributes}{' (auto)' * (attributes == 'auto')}"}
            | race(ours, peer.seconds)
            | {"Our RMSE": f"{_rms(fit.eta - truth):.4f}", "The peer's": f"{_rms(theirs):.4f}"}
        )
    return table(rows)


def _fit_and_classify(case: Case, attributes: str) -> Fit:
    fit = case.fit(method="emhrm", attributes=attributes)
    fit.classify()
    return fit


def _true_probabilities(bench: Bench, name: str, q: QMatrix) -> np.ndarray:
    items = list(json.loads((bench.folder(name) / "reference.json").read_text())["true_success_probabilities"].values())
    item_of = np.repeat(range(q.n_items), np.diff(q.offsets))
    return np.array([items[j][f"P({label})"] for j, label in zip(item_of, q.group_labels, strict=True)])


def _peers_order(q: QMatrix) -> list[int]:
    """R's packages order an item's groups by how many attributes they have."""
    return [
        offset + sum(1 << bit for bit in bits)
        for offset, required in zip(q.offsets[:-1], q.required, strict=True)
        for count in range(len(required) + 1)
        for bits in combinations(range(len(required)), count)
    ]


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def sweep_seconds(case: Case, few: int, many: int, method: str, attributes: str) -> float:
    """One draw of profiles, items and attribute parameters, from the difference of a short and a long run."""
    settings = used_by(method, {"burn_in": 0, "chains": 1, "draws": 1, "max_iterations": 1})
    fit = partial(case.fit, method=method, attributes=attributes, **settings)
    (short, first), (long, second) = (best_time(partial(fit, kept=kept)) for kept in (few, many))
    return (long - short) / (second.iterations - first.iterations)


def sweeps(bench: Bench) -> str:
    """The time of a sweep: MH against eMHRM, and from K = 15 to 100."""
    rivals: list[Row] = []
    for q, n in bench.size([("k3", 500), ("k7", 2000), ("k15", 10_000)], [("k3", 500)]):
        timed = partial(sweep_seconds, simulated(q, n), 20, 1020, attributes="saturated")
        # In turns, so that a slow spell of the machine meets both.
        mh, emhrm = np.min([[timed(method=method) for method in ("mh", "emhrm")] for _ in range(bench.size(5, 1))], 0)
        rivals.append(
            {"Q": q, "N": f"{n:,}", "MH": duration(mh), "eMHRM": duration(emhrm)} | {"eMHRM / MH": f"{emhrm / mh:.2f}"}
        )
    growth: list[Row] = []
    sizes = [
        (15, 75, 10_000),
        (30, 150, 10_000),
        (30, 150, 100_000),
        (30, 500, 10_000),
        (100, 500, 10_000),
        (100, 500, 50_000),
    ]
    for k, n_items, n in bench.size(sizes, [(15, 75, 500)]):
        case = simulated("random", n, k=k, n_items=n_items)
        row: Row = {"K": k, "Items": n_items, "N": f"{n:,}", "Entries of Q": f"{case.q.sum():,}"}
        for attributes, own_cost in (("independent", k), ("higher_order", 2 * k), ("pairwise", k * (k + 1) // 2)):
            seconds = sweep_seconds(case, 4, 24, method="emhrm", attributes=attributes)
            row[f"`{attributes}`"] = f"{duration(seconds)}, {figure(1e9 * seconds / n / (case.q.sum() + own_cost))} ns"
        growth.append(row)
    unit = "A sweep's time, and that time over N × (entries of Q + the distribution's parameters):"
    return f"{table(rivals)}\n\n{unit}\n\n{table(growth)}"
