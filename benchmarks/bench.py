"""What every section gets, and how it writes its figures."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

import dcm
from benchmarks.peers import Peers, Tables
from benchmarks.timing import NotAvailable
from dcm.api.fit_result import Fit, fit_of
from dcm.api.fitted_model import parts_of
from dcm.api.parts.sample import FittedSample
from dcm.data import read_data

T = TypeVar("T")
Row = dict[str, object]


class Case(NamedTuple):
    """Plain arrays, as both sides get them. A missing answer is NaN."""

    answers: np.ndarray
    q: np.ndarray
    weights: np.ndarray | None = None

    @property
    def tables(self) -> Tables:
        return {"Y": self.answers, "Q": self.q} | ({} if self.weights is None else {"W": self.weights})

    def fit(self, **options: Any) -> Any:
        return dcm.fit(self.answers, self.q, weights=self.weights, **{"threads": 1, **options})


@dataclass
class Bench:
    peers: Peers
    tiny: bool

    def size(self, full: T, tiny: T) -> T:
        return tiny if self.tiny else full

    def folder(self, name: str) -> Path:
        if not os.environ.get("DCM_REFERENCE_DATA"):
            raise NotAvailable("DCM_REFERENCE_DATA is not set")
        return Path(os.environ["DCM_REFERENCE_DATA"]) / name

    def real(self, name: str, weights: str | None = None) -> Case:
        """In a tiny run, simulated data stand in."""
        if self.tiny:
            return simulated("random", 200, k=2, n_items=8)._replace(weights=np.ones(200) if weights else None)
        responses, q = read_data(self.folder(name) / "responses.csv", self.folder(name) / "q.csv", weights=weights)
        return Case(np.asarray(responses), q.entries.astype(int), responses.weights)


def simulated(q: Any, n: int, seed: int = 1, **design: Any) -> Case:
    data = dcm.simulate(q, n=n, seed=seed, **({} if q is None else {"correlation": 0.3}) | design)
    return Case(np.asarray(data.responses), data.q.entries.astype(int))


def untouched(fit: Fit) -> Fit:
    """Return the same fit without the results that it has kept, so that each run has to compute them."""
    sample = parts_of(fit).sample
    return fit_of(FittedSample(sample.estimates, sample.responses, sample.problem))


def table(rows: list[Row]) -> str:
    header, *body = ("| " + " | ".join(map(str, cells)) + " |" for cells in (rows[0], *(row.values() for row in rows)))
    return "\n".join([header, "|" + "---|" * len(rows[0]), *body])


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def duration(seconds: float) -> str:
    unit, name = next(
        (pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if seconds >= 0.9995 * pair[0]), (1e-9, "ns")
    )
    return f"{figure(seconds / unit)} {name}"


def ratio(value: float) -> str:
    return f"{figure(value)}×"


def race(ours: float, peer: float) -> Row:
    return {"dcm": duration(ours), "Peer": duration(peer), "Ratio": ratio(peer / ours)}
