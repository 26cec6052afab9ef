"""Trace plots of a sampler's fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dcm.report.fit import charts
from dcm.report.page import Page

if TYPE_CHECKING:
    from dcm.fitting.result import Fit

_PANELS = 9
_POINTS = 400


def traces(page: Page, fit: Fit, diagnostics: pd.DataFrame) -> None:
    """The index of `diagnostics` holds each parameter's place in the trace."""
    trace, burn_in = np.asarray(fit.solution.trace), fit.solution.burn_in
    names = diagnostics.nlargest(_PANELS, "r_hat")["parameter"]
    worst = names.index.to_numpy()
    shown = np.arange(0, trace.shape[1], -(-trace.shape[1] // _POINTS))
    index = pd.MultiIndex.from_product(
        [names, range(1, len(trace) + 1), shown], names=["parameter", "chain", "iteration"]
    )
    points = trace[:, shown][:, :, worst].transpose(2, 0, 1).astype(float).round(4)
    caption = f"Traces of the {len(worst)} parameters whose draws have settled least."
    if burn_in:
        caption += f" The first {burn_in} iterations are discarded."
    page.chart(charts.traces(pd.DataFrame({"value": points.ravel()}, index).reset_index()), caption)
