"""This module computes an item's coefficients, as linear combinations of its success probabilities on a link scale.

For an item with the probabilities p, the link h and the design matrix X, the coefficients are X⁺ h(p). A saturated
item's X has an intercept, main effects and all interactions. Errors follow by the delta method, with the slopes
X⁺ diag(h′(p)).
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy

from dcm.arguments import choice
from dcm.data import all_profiles
from dcm.model.items.cells import Cells
from dcm.model.items.families import ITEM_MODELS, LINKS


class Coefficients(NamedTuple):
    """This holds all items' intercepts and effects, with their labels and the derivatives that give their errors."""

    labels: dict[str, tuple[str, ...]]  # These are the table columns item, model, link and term.
    estimate: np.ndarray
    slopes: Any  # This sparse matrix has each coefficient's derivatives by the distinct success probabilities.


class _Terms(NamedTuple):
    weights: np.ndarray  # This matrix turns the latent groups' probabilities on the link scale into coefficients.
    attributes: list[tuple[list[int], str]]  # These are each term's attributes, and the text that joins their names.


def possible_groups(cells: Cells, item: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the latent groups of an item that a hierarchy permits, and where their success probabilities are.

    Each group is a number with a bit for each of the item's attributes. The second array indexes `cells.eta`.
    """
    cell = cells.of_group[cells.items.q.offsets[item] : cells.items.q.offsets[item + 1]]
    groups = np.flatnonzero(cell >= 0)
    return groups, cell[groups]


def group_profiles(groups: np.ndarray) -> np.ndarray:
    """Turn the numbers of an item's latent groups, with a bit per attribute, into rows of 0 and 1."""
    return all_profiles(int(groups[-1]).bit_length())[groups]


@lru_cache(maxsize=256)
def _terms(model: str | None, groups: tuple[int, ...]) -> _Terms:
    """Return the matrix that turns an item's probabilities on the link scale into coefficients, and their attributes.

    The coefficients are those of the named item `model`. Without one they are an intercept, main effects and all the
    interactions that the possible latent `groups` allow.
    """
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


def coefficients_of(cells: Cells, link: str | None) -> Coefficients:
    """Return each item's intercept and effects, on the scale of the named `link` or else of its own model's link."""
    chosen = None if link is None else LINKS[choice("link", link, tuple(LINKS))]
    q, labels, estimates, slopes = cells.items.q, [], [], []
    for j, model in enumerate(cells.items.models):
        groups, cell = possible_groups(cells, j)
        scale = chosen or model.link
        has_own_terms = scale.name == model.link.name and cells.items.is_ordinary[j]
        terms = _terms(model.name if has_own_terms else None, tuple(groups.tolist()))
        for attributes, joint in terms.attributes:
            term = joint.join(q.attributes[q.required[j][i]] for i in attributes) or "(intercept)"
            labels.append((q.items[j], model.name, scale.name, term))
        p, in_cell = cells.eta[cell], cell[:, None] == np.arange(*cells.offsets[j : j + 2])
        estimates.append(terms.weights @ scale.apply(p))
        slopes.append((terms.weights / scale.slope(p)) @ in_cell)
    columns = dict(zip(("item", "model", "link", "term"), zip(*labels, strict=True), strict=True))
    return Coefficients(columns, np.concatenate(estimates), scipy.sparse.csr_array(scipy.sparse.block_diag(slopes)))
