"""This module makes Wald tests of simpler item models (de la Torre & Lee 2013; Ma, Iaconangelo & de la Torre 2016).

A simpler model with the link h says that R h(p) = 0 for the item's probabilities p, where the rows of R are the
contrasts that its design cannot express. With V the covariance of p, and S = R diag(h′(p)),

    W = (R h(p))ᵀ (S V Sᵀ)⁻¹ R h(p).

Estimates under constraints or priors are first moved one Newton step toward the plain maximum. The textbook test takes
V and S at the estimates, and rejects too often in thin latent groups. Ours takes both at the simpler model, as
Pearson's statistic does, and starts from the point that smoothed_estimates.py gives.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
import scipy

from dcm.arguments import choice, fraction
from dcm.engines.posterior.interface import Posterior
from dcm.errors import InputError
from dcm.inference.checks.chi_squared import adjust, chi_squared, principal_axes, tail
from dcm.inference.errors.information_matrix import Covariance
from dcm.inference.errors.item_estimates import group_profiles, possible_groups
from dcm.model.items.families import ITEM_MODELS, Link

RULES = ("simpler", "largest_p")
_ROUNDS = 2
_LEAST_CHANCE = 0.02  # Either answer has at least this chance where a variance or a slope is taken.

# It takes the link, R, p, the Newton step and V, and gives the statistic, its degrees of freedom and the p-value.
ItemTest = Callable[[Link, np.ndarray, np.ndarray, np.ndarray, np.ndarray], tuple[float, int, float]]


@lru_cache(maxsize=1024)
def _restrictions(model: str, groups: tuple[int, ...], estimable: tuple[bool, ...]) -> tuple[np.ndarray, int]:
    """Return the contrasts between an item's latent groups that an item model sets to 0, and its parameter count.

    Only the latent groups that `estimable` marks take part in the contrasts.
    """
    design = ITEM_MODELS[model].design(group_profiles(np.array(groups))).astype(float)
    rows = design[list(estimable)]
    return scipy.linalg.null_space(rows.T).T if len(rows) else np.empty((0, 0)), design.shape[1]


def at_the_estimates(
    link: Link, restrictions: np.ndarray, p: np.ndarray, step: np.ndarray, variance: np.ndarray
) -> tuple[float, int, float]:
    """Test an item against a simpler model by the textbook Wald test, with the variance taken at the estimates.

    The model says that `restrictions @ link(p)` is 0 for the item's probabilities `p`, which are first moved by the
    Newton `step`. The results are the statistic, its degrees of freedom and the p-value.
    """
    slopes = restrictions / link.slope(p)
    return chi_squared(restrictions @ link.apply(p) + slopes @ step, slopes @ variance @ slopes.T)


def at_the_model(
    link: Link, restrictions: np.ndarray, p: np.ndarray, step: np.ndarray, variance: np.ndarray
) -> tuple[float, int, float]:
    """Test an item against a simpler model, with the variance taken at the nearest probabilities that this allows.

    The model says that `restrictions @ link(p)` is 0 for the item's probabilities `p`, which are first moved by the
    Newton `step`. The results are the least chi-squared distance to the model, its degrees of freedom and the p-value.
    """
    floor = np.minimum(np.minimum(p, 1 - p), _LEAST_CHANCE)
    nearest, scaled = p, variance
    for _ in range(_ROUNDS):
        slopes = restrictions / link.slope(nearest)
        axes = principal_axes(slopes @ scaled @ slopes.T)[0]
        contrast = restrictions @ link.apply(nearest) + slopes @ (p + step - nearest)
        nearest = (p + step - scaled @ slopes.T @ axes @ (contrast @ axes)).clip(floor, 1 - floor)
        ratios = np.sqrt(nearest * (1 - nearest) / (p * (1 - p)))
        scaled = variance * ratios * ratios[:, None]
    return at_the_estimates(link, restrictions, nearest, p + step - nearest, scaled)


def wald_table(
    fitted: Posterior,
    find_covariance: Callable[[], Covariance],
    test: ItemTest,
    models: Sequence[str] | None,
    adjustment: str,
) -> pd.DataFrame:
    """Test each saturated item against each simpler item model, and return a table with a row per Wald test.

    `find_covariance` is called only if some item is tested.
    """
    models = [models] if isinstance(models, str) else list(ITEM_MODELS if models is None else models)
    names = [choice("models", name, tuple(ITEM_MODELS)) for name in models]
    rows, designs = [], fitted.model.items.designs
    can_be_simpler = fitted.model.items.is_ordinary & list(map(_can_be_simpler, designs))
    is_reduced = any(len(design) > design.shape[1] for design in designs)
    if is_reduced and not can_be_simpler.any() and not fitted.q.coding.row_options:
        raise InputError("Wald tests simplify saturated items, and this fit has none. Fit with model='gdina'.")
    is_original = fitted.q.coding.original_column == np.arange(fitted.q.n_items)
    is_tested = is_original & ~fitted.model.items.constraints.fixed & can_be_simpler
    for j in np.flatnonzero(is_tested).tolist():
        (groups, cell), covariance = possible_groups(fitted.cells, j), find_covariance()
        estimable = covariance.estimable[cell]
        cell = cell[estimable]
        p, step, root = fitted.cells.eta[cell], covariance.step[cell], covariance.root[cell]
        variance = root @ root.T
        for name in names:
            restrictions, size = _restrictions(name, tuple(groups.tolist()), tuple(estimable.tolist()))
            if size < len(groups):
                statistic, df, _ = test(ITEM_MODELS[name].link, restrictions, p, step, variance)
                rows.append((fitted.q.items[j], name, size, statistic, df, tail(statistic, df, covariance.dof)))
    columns = ("item", "model", "n_parameters", "statistic", "df", "p_value")
    table = {name: [row[i] for row in rows] for i, name in enumerate(columns)}
    p_values = np.array(table["p_value"], dtype=float)
    note = np.where(np.isnan(p_values), "too few latent groups are estimable", "")
    return pd.DataFrame(table | {"p_adjusted": adjust(p_values, adjustment), "note": note})


def _can_be_simpler(design: np.ndarray) -> bool:
    """Say whether an item's design is saturated, and has more than two latent groups."""
    return len(design) == design.shape[1] > 2


def selection_table(fitted: Posterior, tests: pd.DataFrame, alpha: float, rule: str) -> pd.DataFrame:
    """Choose a model for each item among those that are not rejected.

    The rule "largest_p" goes by the p-value alone, and "simpler" first by the fewest parameters.
    """
    alpha, by_size = fraction("alpha", alpha), choice("rule", rule, RULES) == "simpler"
    items = fitted.model.items
    chosen = {
        item: (model.name, np.nan, "nothing to simplify" if design.shape[1] <= 2 else "not saturated")
        for item, model, design in zip(fitted.q.items, items.models, items.designs, strict=True)
    }
    ranks: dict[str, tuple[int, float]] = {}
    columns = (tests[name].tolist() for name in ("item", "model", "n_parameters", "p_value", "note"))
    for item, model, size, p_value, note in zip(*columns, strict=True):
        rank = (size * by_size, -p_value)
        if p_value > alpha and (item not in ranks or rank < ranks[item]):
            chosen[item], ranks[item] = (model, p_value, ""), rank
        elif item not in ranks:
            chosen[item] = (chosen[item][0], np.nan, note or "every simpler model is rejected")
    return pd.DataFrame([(item, *row) for item, row in chosen.items()], columns=["item", "model", "p_value", "note"])
