"""A fit's item parameters, with their errors."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcm.api.error_sources import errors_of
from dcm.api.tables import labels
from dcm.inference.errors import item_estimates

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit


def intervals(
    fit: Fit, level: float = 0.95, *, information: str = "auto", empty_classes: str = "held"
) -> item_estimates.ConfidenceLimits:
    """Standard errors and confidence limits of the success probabilities, as arrays like `eta`."""
    return errors_of(fit, information, empty_classes).of_items(level)


def success_probabilities(
    fit: Fit, se: bool = False, *, level: float = 0.95, information: str = "auto", empty_classes: str = "held"
) -> pd.DataFrame:
    """A row per item and possible latent group. `se` adds standard errors, confidence limits and a note."""
    columns = {"estimate": fit.eta}
    if se:
        columns |= fit.intervals(level, information=information, empty_classes=empty_classes)._asdict()
        columns["note"] = item_estimates.interval_notes(fit.cells, columns["se"])
    return labels.by_step(fit.q, labels.by_latent_group(fit.model, columns))


def coefficients(
    fit: Fit, link: str | None = None, se: bool = False, *, level: float = 0.95, information: str = "auto"
) -> pd.DataFrame:
    """Each item's intercept and effects under its own link, or else under `link`: identity, logit or log."""
    root, dof = ((errors := errors_of(fit, information)).item_root(), errors.dof) if se else (None, np.inf)
    return labels.by_step(fit.q, item_estimates.coefficient_table(fit.cells, link, root, level, dof))


def guess_slip(fit: Fit, se: bool = False, *, information: str = "auto") -> pd.DataFrame:
    """Per item, the chance of success with none of its attributes, and of failure with all."""
    errors = fit.intervals(information=information).se if se else None
    return labels.by_step(fit.q, item_estimates.guess_slip_table(fit.cells, errors))
