"""This module makes Wald tests of whether the groups differ in an attribute's mastery rate.

With d the gaps from the first group's rate to the others' and V their covariance, the statistic is dᵀ V⁻¹ d. It is
chi-squared, or Hotelling's under a survey design. Its degrees of freedom are then Satterthwaite's for the groups'
own variances, and at most the design's.
"""

import numpy as np
import pandas as pd
import scipy

from dcm.errors import InputError
from dcm.inference.checks.chi_squared import adjust, chi_squared
from dcm.inference.errors.sources import ErrorSource
from dcm.inference.errors.statistics import MasteryRates
from dcm.inference.errors.uncertainty import NOT_ESTIMABLE, satterthwaite_dof
from dcm.messages import listing


def rate_tests(rates: MasteryRates, source: ErrorSource, shown: np.ndarray, adjustment: str) -> pd.DataFrame:
    """Test for each attribute whether its mastery rate differs between the groups that the mask `shown` selects."""
    names, attributes = np.array(rates.model.groups), rates.model.q.attributes
    if len(names) < 2:
        raise InputError("There are no groups to compare. Fit with group=, naming a column with two or more values.")
    if shown.sum() < 2:
        raise InputError("Fewer than two groups are large enough to show.")
    found, places = source.of(rates), np.arange(len(rates.estimate)).reshape(len(names), -1).T
    known = ~np.isnan(found.estimate + found.se)[places] & shown
    compared = [own[mask] for own, mask in zip(places, known, strict=True)]
    gaps = source.of(rates, _gaps_to_first(compared, len(rates.estimate)))
    assert gaps.root is not None
    ends, rows = np.cumsum([max(len(own) - 1, 0) for own in compared])[:-1], []
    for own, mask, gap, root in zip(
        compared, known, np.split(gaps.estimate, ends), np.split(gaps.root, ends), strict=True
    ):
        note = f"{NOT_ESTIMABLE} in {listing(names[shown & ~mask])}" if (shown & ~mask).any() else ""
        if len(own) < 2:
            rows.append((np.nan, "", np.nan, 0, np.nan, note))
            continue
        dof = min(float(satterthwaite_dof(found.se[own] ** 2, found.dof[own])), source.dof)
        statistic, df, p_value = chi_squared(gap, root @ root.T, dof=dof)
        values = found.estimate[own]
        note = note or ("" if df else NOT_ESTIMABLE)
        rows.append((np.ptp(values), str(names[mask][values.argmax()]), statistic, df, p_value, note))
    table = pd.DataFrame(rows, columns=["gap", "highest", "statistic", "df", "p_value", "note"])
    table.insert(0, "attribute", attributes)
    table.insert(6, "p_adjusted", adjust(table["p_value"].to_numpy(), adjustment))
    return table


def _gaps_to_first(compared: list[np.ndarray], size: int) -> object:
    """Return the sparse matrix of contrasts that subtracts the first group's rate from each other group's.

    `compared` holds for each attribute the indices of its groups' rates, in a vector of this `size`.
    """
    identity = scipy.sparse.csr_array(scipy.sparse.identity(size))
    others = np.concatenate([own[1:] for own in compared])
    firsts = np.concatenate([own[:1].repeat(max(len(own) - 1, 0)) for own in compared])
    return identity[others] - identity[firsts]
