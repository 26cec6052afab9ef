"""This module says how much of the variance of a measure each factor explains, as η² of an analysis of variance.

Cell c is one estimator in one condition. It has the mean m[c] over n[c] replications, with the Monte Carlo SE s[c].

    SS_within = sum_c n[c] (n[c] - 1) s[c]²        SS_between = sum_c n[c] (m[c] - m)², where m is the grand mean
    η² of a term = SS_term / (SS_between + SS_within)

The terms are the factors, the estimator, and their pairs. Each gets the sum of squares that it adds to the terms before
it, by least squares with the weights n. So the shares add up to 1, and in a balanced design their order does not
matter. A measure such as an RMSE has no value in a single fit, and there SS_within is that of its linear approximation.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

HIGHER, RESIDUAL = "higher interactions", "residual"

_MOST_ENTRIES = 20_000_000  # A term that would make the design matrix larger counts among the higher interactions.
_ROUNDING = 1e-9


def variance_shares(summary: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Return the share of each measure's variance that each factor of a study, or pair of factors, explains (η²).

    The table has the columns `metric`, `term` and `share`. The estimator counts as a factor.
    """
    summary = summary[np.isfinite(summary["value"]) & summary["mcse"].notna()]
    bases: dict[bytes, list[tuple[str, np.ndarray]]] = {}
    rows = []
    for metric, cells in summary.groupby("metric", sort=False):
        n, means, errors = (cells[name].to_numpy(float) for name in ("replications", "value", "mcse"))
        levels = {name: pd.factorize(cells[name])[0] for name in (*factors, "estimator")}
        centred = np.sqrt(n) * (means - np.average(means, weights=n))
        between, within = centred @ centred, n * (n - 1) @ errors**2
        if len(cells) < 2 or between + within <= _ROUNDING**2 * (n @ means**2):
            continue
        if (layout := np.column_stack([n, *levels.values()]).tobytes()) not in bases:
            bases = {layout: list(_bases(levels, n))}
        squares = {term: float(((basis.T @ centred) ** 2).sum()) for term, basis in bases[layout]}
        if sum(basis.shape[1] for _, basis in bases[layout]) < len(cells) - 1:
            squares[HIGHER] = max(between - sum(squares.values()), 0)
        rows += [(metric, term, value / (between + within)) for term, value in (squares | {RESIDUAL: within}).items()]
    return pd.DataFrame(rows, columns=["metric", "term", "share"])


def _bases(levels: dict[str, np.ndarray], n: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name of each factor and pair of factors in an analysis of variance, with a basis of its effect.

    The basis is orthonormal, and spans only what the term adds to those before it. A term that adds nothing is left
    out. `levels` has each factor's level in each row, and `n` has the rows' weights.
    """
    varying = {name: codes for name, codes in levels.items() if codes.max() > 0}
    pairs = {
        f"{a} × {b}": varying[a] * (varying[b].max() + 1) + varying[b] for a, b in itertools.combinations(varying, 2)
    }
    spanned = np.sqrt(n / n.sum())[:, None]
    for term, codes in (varying | pairs).items():
        present = np.unique(codes)
        if len(n) * (spanned.shape[1] + len(present)) <= _MOST_ENTRIES:
            columns = (codes[:, None] == present) * spanned[:, :1]
            vectors, lengths, _ = np.linalg.svd(columns - spanned @ (spanned.T @ columns), full_matrices=False)
            if (new := vectors[:, lengths > _ROUNDING]).size:
                spanned = np.hstack([spanned, new])
                yield term, new
