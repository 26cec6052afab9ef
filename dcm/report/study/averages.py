"""This module averages a study's results over conditions, and tests whether a result differs from 0.

Conditions with the same `source` share their data sets. Let s[i] be the sum of the SEs of the conditions with source i,
which is an upper bound of the SE of their sum, and let R[i] be their number of replications. Over C conditions,

    SE of the mean = sqrt(sum_i s[i]²) / C        freedom = (sum_i s[i]²)² / sum_i (s[i]⁴ / (R[i] - 1))

where the degrees of freedom are Welch and Satterthwaite's.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy

ROUNDING = 1e-9


def averaged(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Average a study's results over conditions, within the groups that the columns `by` form.

    Each mean gets a Monte Carlo SE and degrees of freedom, which allow for conditions that share their data sets.
    """
    groups = rows.groupby(by, sort=False)
    means = groups[["value", "failed", "unconverged"]].mean().assign(conditions=groups.size())
    related = rows.groupby([*by, "source"], sort=False).agg(mcse=("mcse", "sum"), count=("replications", "min"))
    terms = pd.DataFrame({"variance": related["mcse"] ** 2, "freedom": related["count"] - 1})
    sums = terms.assign(spread=terms["variance"] ** 2 / terms["freedom"]).groupby(by, sort=False).sum()
    means["mcse"] = np.sqrt(sums["variance"]).where(groups["mcse"].count() == groups.size()) / groups.size()
    means["freedom"] = (sums["variance"] ** 2 / sums["spread"]).fillna(sums["freedom"]).round(6)
    return means.reset_index()


def comparable(rows: pd.DataFrame, within: list[str], points: list[str], left_out: list[str]) -> pd.DataFrame:
    """Drop result rows so that the means to be compared all cover the same levels of the factors `left_out`.

    The columns `within` split the rows into sets that are compared separately, such as a chart's panels. The columns
    `points` say which mean a row belongs to. A mean that lacked the hard conditions would look too good.
    """
    if not left_out:
        return rows
    kept = []
    for _, part in rows.groupby(within, sort=False) if within else [((), rows)]:
        point, levels = part.groupby(points).ngroup(), part.groupby(left_out).ngroup()
        # The levels that most means have decide which means can be compared at all.
        is_shown = point.isin(point[levels == levels.mode().iloc[0]])
        is_complete = levels.map(levels[is_shown].value_counts()) == point[is_shown].nunique()
        kept.append(part[is_shown & is_complete])
    return pd.concat(kept)


def is_clear(rows: Any, level: Any) -> Any:
    """Say for each row whether a t test at this significance level finds its `value` to differ from 0.

    A row's `mcse` is the standard error, and `freedom` the degrees of freedom.
    """
    margin = scipy.special.stdtrit(rows["freedom"], 1 - level / 2) * rows["mcse"] + ROUNDING
    # A few differences in a rate can be equal by chance, and then have an SE of 0.
    return (abs(rows["value"]) > margin) & ((rows["mcse"] > ROUNDING) | (rows["freedom"] >= 10))
