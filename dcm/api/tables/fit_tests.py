"""The tables of the tests of a model and its items, in the user's names for the items."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dcm.api.tables.sample_sizes import with_sample_size
from dcm.inference.analysis import Analysis
from dcm.inference.checks import pair_fit as pairs
from dcm.inference.checks import wald


def item_fit(analysis: Analysis, adjustment: str) -> pd.DataFrame:
    """Return a row per item, with its share of right answers and the pair whose correlation the model misses most."""
    counted = analysis.counted_for_tests
    table = analysis.model.q.coding.label_items(
        pairs.item_table(counted, analysis.pair_fit, adjustment), each_occasion=True
    )
    return with_sample_size(table, counted.n_persons, analysis.tested.n_persons) if "rmsd" in table else table


def pair_fit(analysis: Analysis, adjustment: str) -> pd.DataFrame:
    """Return the observed and expected correlations and log odds ratios of the items that were given together."""
    return pairs.pair_table(analysis.model.q.items, analysis.pair_fit, adjustment)


def wald_tests(analysis: Analysis, models: Sequence[str] | None, information: str, adjustment: str) -> pd.DataFrame:
    """Return a row per saturated item and simpler model. A small p-value rejects the simpler model."""
    return analysis.model.q.coding.label_items(analysis.wald(models, information, adjustment))


def select_models(
    analysis: Analysis, models: Sequence[str] | None, alpha: float, rule: str, information: str
) -> pd.DataFrame:
    """Return a row per item, with a model that the Wald test does not reject."""
    tests = analysis.wald(models, information, "holm")
    return analysis.model.q.coding.label_items(wald.selection_table(analysis.posterior, tests, alpha, rule))


def dif(analysis: Analysis, adjustment: str, alpha: float, withheld: np.ndarray) -> pd.DataFrame:
    """Return a row per item, which tests whether it works differently in the groups that are not `withheld`."""
    table = analysis.dif(adjustment, alpha, tuple(np.flatnonzero(withheld).tolist()))
    return analysis.model.q.coding.label_items(table)
