"""The tests of a fit's model and items. They refer to its `maximum`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcm.api.tables import labels
from dcm.inference.checks import m2, wald
from dcm.inference.checks import pair_fit as pairs

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit


def model_fit(fit: Fit) -> m2.ModelFit:
    """The M2 test, RMSEA2 with its 90% interval, and SRMSR."""
    return fit.maximum.analysis.model_fit


def item_fit(fit: Fit, adjustment: str = "holm") -> pd.DataFrame:
    """A row per item: its share of right answers, and the pair whose correlation the model misses most."""
    analysis = fit.maximum.analysis
    return labels.by_step(fit.q, pairs.item_table(analysis.posterior, analysis.pair_fit, adjustment), True)


def pair_fit(fit: Fit, adjustment: str = "holm") -> pd.DataFrame:
    """Observed and expected correlations and log odds ratios, for the item pairs that were given together."""
    return pairs.pair_table(fit.q.items, fit.maximum.analysis.pair_fit, adjustment)


def wald_tests(
    fit: Fit, models: Sequence[str] | None = None, *, information: str = "auto", adjustment: str = "holm"
) -> pd.DataFrame:
    """A row per saturated item and simpler model. A small p-value rejects the simpler model."""
    return labels.by_step(fit.q, fit.maximum.analysis.wald(models, information, adjustment))


def select_models(
    fit: Fit,
    models: Sequence[str] | None = None,
    *,
    alpha: float = 0.05,
    rule: str = "simpler",
    information: str = "auto",
) -> pd.DataFrame:
    """A row per item, with a model that the Wald test does not reject. `dcm.fit` takes it as `model`."""
    tests = (analysis := fit.maximum.analysis).wald(models, information, "holm")
    return labels.by_step(fit.q, wald.selection_table(analysis.posterior, tests, alpha, rule))


def dif(fit: Fit, adjustment: str = "holm", *, alpha: float = 0.05) -> pd.DataFrame:
    """A row per item: does it work differently in the groups that the fit was given?"""
    return labels.by_step(fit.q, fit.maximum.analysis.dif(adjustment, alpha, tuple(np.flatnonzero(fit.withheld))))
