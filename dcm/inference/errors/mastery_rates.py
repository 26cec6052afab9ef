"""Standard errors of mastery rates, and Wald tests of their differences between groups."""

import numpy as np
import pandas as pd

from dcm.errors import InputError
from dcm.inference.checks.chi_squared import adjust, chi_squared
from dcm.inference.errors.item_estimates import NOT_ESTIMABLE
from dcm.inference.errors.standard_errors import InformationErrors
from dcm.messages import listing


def with_intervals(rates: pd.DataFrame, errors: InformationErrors, level: float) -> pd.DataFrame:
    """`rates` has a row per group and attribute."""
    values = rates["rate"].to_numpy()
    se, lower, upper = np.where(np.isnan(values), np.nan, errors.of_rates(values, level))
    unknown = np.isnan(se)
    notes = np.where(unknown, NOT_ESTIMABLE, "")
    return rates.assign(
        rate=np.where(unknown & (errors.group_dof == np.inf), np.nan, values),
        se=se,
        lower=lower,
        upper=upper,
        note=notes,
    )


def group_tests(rates: pd.DataFrame, errors: InformationErrors, adjustment: str, shown: np.ndarray) -> pd.DataFrame:
    """Between the (G,) groups that are `shown`."""
    if "group" not in rates or rates["group"].nunique() < 2:
        raise InputError("There are no groups to compare. Fit with group=, naming a column with two or more values.")
    if shown.sum() < 2:
        raise InputError("Fewer than two groups are large enough to show.")
    roots, rates = errors.rate_root()[shown], rates[shown.repeat(len(rates) // len(shown))]
    n_groups, k, _ = roots.shape
    groups, rows = rates["group"].to_numpy()[::k], []
    for values, root in zip(rates["rate"].to_numpy().reshape(n_groups, k).T, roots.transpose(1, 0, 2), strict=True):
        known = ~np.isnan(values + root.sum(axis=1))
        note = "" if known.all() else f"{NOT_ESTIMABLE} in {listing(groups[~known])}"
        if known.sum() < 2:
            rows.append((np.nan, "", np.nan, 0, np.nan, note))
            continue
        values, gap_root = values[known], root[known][1:] - root[known][0]
        test = chi_squared(values[1:] - values[0], gap_root @ gap_root.T, dof=errors.group_dof)
        rows.append((np.ptp(values), groups[known][values.argmax()], *test, note or NOT_ESTIMABLE * (not test[1])))
    table = pd.DataFrame(rows, columns=["gap", "highest", "statistic", "df", "p_value", "note"])
    table.insert(0, "attribute", rates["attribute"].array[:k])
    table.insert(6, "p_adjusted", adjust(table["p_value"].to_numpy(), adjustment))
    return table
