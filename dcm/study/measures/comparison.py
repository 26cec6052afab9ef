"""This module ranks estimators against each other on each data set, by log-likelihood, AIC and BIC."""

from collections.abc import Sequence

import numpy as np

from dcm.study.measures.cell import CellMeasures

SAME_OPTIMUM = 1e-3


def add_rankings(cells: Sequence[CellMeasures]) -> None:
    """Rank the estimators of one condition against each other on each data set, and record that in their measures.

    Each fit gets its distance from the best log-likelihood, and whether AIC and BIC select it.
    """
    rivals = [cell for cell in cells if not np.isnan(cell.per_fit["loglik"]).all()]
    if len(rivals) < 2:
        return
    loglik = np.array([cell.per_fit["loglik"] for cell in rivals])
    gap = np.fmax.reduce(loglik) - loglik
    gap[:, np.count_nonzero(~np.isnan(loglik), axis=0) < 2] = np.nan
    measures = {"loglik_gap": gap, "best_loglik_rate": _indicator(gap)}
    sizes = np.array([cell.n_parameters for cell in rivals])
    if len({_model_of(cell) for cell in rivals}) > 1 and np.count_nonzero(~np.isnan(sizes).all(axis=1)) > 1:
        for name, penalty in (("aic_selected", 2), ("bic_selected", np.log([cell.n_persons for cell in rivals]))):
            criterion = penalty * sizes - 2 * loglik
            contenders = ~np.isnan(criterion).all(axis=1)
            measures[name] = _indicator(criterion - criterion[contenders].min(axis=0, initial=np.inf))
    for name, values in measures.items():
        for cell, row in zip(rivals, values, strict=True):
            cell.per_fit[name] = row


def _model_of(measures: CellMeasures) -> str:
    """Return a text that is equal for estimators of the same model, between which AIC and BIC have no choice."""
    fitter = measures.cell.fitter
    if fitter.function or fitter.learn:
        return measures.cell.key
    return repr([fitter.true_q, *(fitter.options.get(name) for name in ("model", "attributes", "hierarchy"))])


def _indicator(distance: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(distance), np.nan, distance < SAME_OPTIMUM)
