"""Skills in degrees: what they cost, and how well they predict real answers."""

from functools import partial

import numpy as np

from benchmarks.bench import Bench, Case, Row, duration, race, ratio, simulated, table
from benchmarks.peers import Call
from benchmarks.timing import best_time
from dcm.api.fitted_model import parts_of
from dcm.data import read_data

_MIRT = Call(
    "mirt",
    "MH-RM with scores",
    "mirt::fscores(mirt::mirt(Y, model, method = 'MHRM', verbose = FALSE))",
    setup="model <- mirt::mirt.model(Q, COV = diag(ncol(Q)) == 0)",
)
_HELD_OUT = 0.2
_SIMULATED = 20_000


def _mastery(case: Case, **options: object) -> None:
    case.fit(**options).mastery()


def degrees(bench: Bench) -> str:
    """A fit with its mastery table: against mirt on ecpe, and against `latent="binary"` on five binary data sets."""
    case, rows = bench.real("ecpe"), list[Row]()
    peer = bench.peers.time(_MIRT, case.tables)
    assert peer is not None
    rows.append({"Data": "ecpe", "Against": "mirt"} | race(best_time(partial(_mastery, case))[0], peer.seconds))
    for q, n in bench.size((("k4_j16", 150), ("k3", 1000), ("k7", 3000)), (("k3", 50),)):
        cases = [simulated(q, n, seed) for seed in range(5)]
        default, binary = (
            np.mean([best_time(partial(_mastery, own, latent=latent))[0] for own in cases])
            for latent in ("auto", "binary")
        )
        times = {"dcm": duration(default), "Peer": duration(binary), "Ratio": ratio(binary / default)}
        rows.append({"Data": f"{q}, N={n:,}", "Against": 'latent="binary"'} | times)
    return table(rows)


def held_out(bench: Bench) -> str:
    """The log loss on a held-out fifth of the answers, and how often two halves of the test give the same call."""
    rows: list[Row] = []
    for name, q_file in (("ecpe", "q"), ("timss11", "q_domains"), ("fraction", "q")):
        responses, q = read_data(bench.folder(name) / "responses.csv", bench.folder(name) / f"{q_file}.csv")
        answers = np.asarray(responses)
        hidden = (np.random.default_rng(0).random(answers.shape) < _HELD_OUT) & ~np.isnan(answers)
        row: Row = {"Data": name}
        for latent in ("binary", "auto"):
            fit = Case(np.where(hidden, np.nan, answers), q.entries).fit(latent=latent)
            chances = fit.predict().to_numpy()[hidden]
            row[f"Loss, {latent}"] = f"{-np.log(np.where(answers[hidden], chances, 1 - chances)).mean():.4f}"
        rows.append(row | _halves(Case(answers, q.entries)))
    return table(rows)


def _halves(case: Case) -> Row:
    """Compare the real persons with simulated ones who answer the same items under the continuous model."""
    fit, rng = case.fit(latent="continuous"), np.random.default_rng(0)
    model = parts_of(fit).sample.degrees.model
    draws = model.spaced_draws(32)
    chances = np.concatenate([model.chances(d, model.draw_skills(d, _SIMULATED // len(draws), rng)) for d in draws])
    made_up = np.where(np.isnan(np.resize(case.answers, chances.shape)), np.nan, rng.random(chances.shape) < chances)
    in_first = np.argsort(np.lexsort(case.q.T)) % 2 == 0  # The items of each row of Q are dealt out in turn.

    def agreement(answers: np.ndarray) -> str:
        first, second = (fit.score(np.where(own, answers, np.nan)).to_numpy() > 0.5 for own in (in_first, ~in_first))
        return f"{np.mean(first == second):.3f}"

    return {"Halves agree": agreement(case.answers), "Predicted": agreement(made_up)}
