"""Item parameters on the scales that people report, with standard errors and intervals."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from dcm.arguments import choice
from dcm.data import all_profiles
from dcm.inference.checks.chi_squared import critical_value
from dcm.inference.errors.information_matrix import Covariance
from dcm.model.items.cells import Cells
from dcm.model.items.families import ITEM_MODELS, LINKS

NOT_ESTIMABLE = "not estimable"


class ConfidenceLimits(NamedTuple):
    """Flat like eta. NaN where a group is impossible, or the data do not determine its probability."""

    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def intervals(cells: Cells, covariance: Covariance, level: float) -> ConfidenceLimits:
    """Each limit is z standard errors from the estimate, with the binomial part of the variance taken at the limit.

    Where profiles are known this is Wilson's interval, which still has a width at 0 and 1.
    """
    z2 = critical_value(level, covariance.dof) ** 2
    p, variance = cells.eta, np.where(covariance.estimable, (covariance.root**2).sum(axis=1), np.nan)
    a = z2 * np.minimum(1 / np.maximum(covariance.cell_sizes, 1e-9), variance / (p * (1 - p)))
    centre, half = p + a * (0.5 - p) / (1 + a), np.sqrt((a * (0.5 - p)) ** 2 + (1 + a) * z2 * variance) / (1 + a)
    columns = np.sqrt(variance), np.maximum(centre - half, 0), np.minimum(centre + half, 1)
    return ConfidenceLimits(*map(cells.by_group, columns))


def interval_notes(cells: Cells, se: np.ndarray) -> np.ndarray:
    """Flat like eta: why a standard error is absent, or must be read with care."""
    on_bound = cells.items.on_bound(cells.by_group(cells.eta))
    fixed = cells.items.constraints.fixed[cells.items.item_of]
    return np.select([fixed, np.isnan(se), on_bound], ["fixed", NOT_ESTIMABLE, "on a bound"], "")


def possible_groups(cells: Cells, item: int) -> tuple[np.ndarray, np.ndarray]:
    """An item's possible latent groups, as bits, and their cells."""
    cell = cells.of_group[cells.items.q.offsets[item] : cells.items.q.offsets[item + 1]]
    groups = np.flatnonzero(cell >= 0)
    return groups, cell[groups]


def group_profiles(groups: np.ndarray) -> np.ndarray:
    return all_profiles(int(groups[-1]).bit_length())[groups]


class _Terms(NamedTuple):
    weights: np.ndarray  # (terms, groups): coefficients from the linked probabilities
    attributes: list[tuple[list[int], str]]  # each term's attributes, and the word that joins them


@lru_cache(maxsize=256)
def _terms(model: str | None, groups: tuple[int, ...]) -> _Terms:
    """A model's own coefficients, or else an intercept, main effects and interactions for all possible groups."""
    bits = np.array(groups)
    profiles = group_profiles(bits)
    design = None if model is None else ITEM_MODELS[model].design(profiles)
    if design is None or design.shape[1] == len(bits):
        terms = bits[np.argsort(profiles.sum(axis=1), kind="stable")]
        design = bits[:, None] & terms == terms
    attributes = []
    for column in design.T != 0:
        least = np.bitwise_and.reduce(bits[column])
        if (column != (bits & least == least)).any():
            attributes.append((list(range(profiles.shape[1])), " or "))
            continue
        # Under a hierarchy, a term is named without the prerequisites that its other attributes imply.
        held = [i for i in range(profiles.shape[1]) if least >> i & 1]
        attributes.append(([i for i in held if least ^ (1 << i) in groups], ":"))
    weights = np.linalg.pinv(design.astype(float))
    return _Terms(np.where(np.abs(weights) < 1e-12, 0, weights), attributes)


def coefficient_table(
    cells: Cells, link: str | None, root: np.ndarray | None, level: float, dof: float = np.inf
) -> pd.DataFrame:
    """`root @ root.T` is the cells' covariance, and a row of NaN is a cell that is not estimable."""
    chosen = None if link is None else LINKS[choice("link", link, tuple(LINKS))]
    q, labels, estimates, errors = cells.items.q, [], [], []
    for j, model in enumerate(cells.items.models):
        groups, cell = possible_groups(cells, j)
        scale = chosen or model.link
        terms = _terms(model.name if scale.name == model.link.name else None, tuple(groups.tolist()))
        for attributes, joint in terms.attributes:
            term = joint.join(q.attributes[q.required[j][i]] for i in attributes) or "(intercept)"
            labels.append((q.items[j], model.name, scale.name, term))
        p = cells.eta[cell]
        estimates.append(terms.weights @ scale.apply(p))
        if root is not None:
            se = np.linalg.norm((terms.weights / scale.slope(p)) @ np.nan_to_num(root[cell]), axis=1)
            errors.append(np.where((terms.weights != 0) @ np.isnan(root[cell]).any(axis=1), np.nan, se))
    table = dict(zip(("item", "model", "link", "term"), zip(*labels, strict=True), strict=True))
    estimate = np.concatenate(estimates)
    if root is None:
        return pd.DataFrame(table | {"estimate": estimate})
    se, z = np.concatenate(errors), critical_value(level, dof)
    numbers = {"estimate": estimate, "se": se, "lower": estimate - z * se, "upper": estimate + z * se}
    return pd.DataFrame(table | numbers | {"note": np.where(np.isnan(se), NOT_ESTIMABLE, "")})


def guess_slip_table(cells: Cells, se: np.ndarray | None) -> pd.DataFrame:
    eta = cells.by_group(cells.eta)
    none, every = cells.items.q.offsets[:-1], cells.items.q.offsets[1:] - 1
    table = {"item": cells.items.q.items, "guess": eta[none], "slip": 1 - eta[every]}
    table["discrimination"] = eta[every] - eta[none]
    if se is not None:
        note = np.where(np.isnan(se[none] + se[every]), NOT_ESTIMABLE, "")
        table |= {"guess_se": se[none], "slip_se": se[every], "note": note}
    return pd.DataFrame(table)
