"""What the answers say of a fit's Q."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcm.api.tables import labels
from dcm.data import QMatrix
from dcm.discovery import prerequisites
from dcm.inference.checks import pvaf as q_validation

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit


def pvaf(fit: Fit) -> pd.DataFrame:
    """A row per item and q-vector tried, with the proportion of variance that it accounts for."""
    return labels.by_step(fit.q, q_validation.candidate_table(fit.q, fit.maximum.analysis.candidates))


def validate_q(fit: Fit, threshold: float | None = None) -> pd.DataFrame:
    """A row per item: its q-vector and the most probable one, each with its probability and PVAF.

    With a `threshold`, the suggestion is instead the shortest q-vector whose PVAF passes it.
    """
    analysis = fit.maximum.analysis
    table = q_validation.suggestion_table(analysis.posterior, analysis.candidates, _suggested(fit, threshold))
    return labels.by_step(fit.q, table if threshold is not None else fit.row_verdict.added_to(table))


def _suggested(fit: Fit, threshold: float | None) -> np.ndarray:
    if threshold is None:
        return fit.row_verdict.suggested
    return q_validation.suggested(fit.maximum.analysis.candidates, threshold)


def suggested_q(fit: Fit, threshold: float | None = None) -> QMatrix:
    """The suggestions of `validate_q`, as `dcm.fit` takes them."""
    return fit.q.changed(entries=_suggested(fit, threshold), source="The suggested Q")


def q_probabilities(fit: Fit) -> pd.DataFrame:
    """Items × attributes: the probability that each entry of Q is 1, given the answers and this Q."""
    return pd.DataFrame(fit.row_verdict.probabilities, pd.Index(fit.q.items, name="item"), list(fit.q.attributes))


def learn_hierarchy(fit: Fit) -> prerequisites.Hierarchy:
    """Which attributes are prerequisites of others. `dcm.fit` takes its `pairs` as `hierarchy`."""
    q_validation.check_one_occasion(fit.q)
    return prerequisites.learn_hierarchy(fit.problem)
