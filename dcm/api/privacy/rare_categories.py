"""Find the categories of covariates that too few persons of a group have, and merge them with the commonest one.

Merging gives each person of the merged categories the mean x̄ of their indicators. That is an affine map of the
covariates, x → A x + a. A regression b + β·x then becomes (b + β·a) + (Aᵀβ)·x, in which the merged categories share
their mean effect. A numeric covariate that is the same for all but a few persons is replaced by its mean likewise.
"""

from typing import NamedTuple

import numpy as np

from dcm.data import Responses
from dcm.engines.counted_persons import groups_of, weights_of
from dcm.limits import SMALLEST_GROUP
from dcm.model.covariates import Covariates


class Merging(NamedTuple):
    """Each of G groups has a linear map x → A x + a that hides the rare values of its D covariates."""

    matrices: np.ndarray  # (G, D, D) the matrices A
    shifts: np.ndarray  # (G, D) the vectors a
    hidden: np.ndarray  # (G, D) the terms whose effects have lost their meaning

    @staticmethod
    def of_nothing(n_groups: int, n_terms: int) -> "Merging":
        """Give the maps that leave every covariate as it is."""
        shape = n_groups, n_terms
        return Merging(np.tile(np.eye(n_terms), (n_groups, 1, 1)), np.zeros(shape), np.zeros(shape, dtype=bool))


def merged_categories(covariates: Covariates, responses: Responses) -> tuple[Merging, np.ndarray]:
    """Merge the values of covariates that too few of a group's persons have into more common ones.

    The results are each group's linear map that does so, and the persons' (N, D) covariates after it.
    """
    values = covariates.values(responses) * covariates.scale + covariates.centre
    groups, weights = groups_of(responses), weights_of(responses)
    merging = Merging.of_nothing(len(covariates.supports), len(covariates.terms))
    for group in np.unique(groups):
        members, own = groups == group, Merging(*(part[group] for part in merging))
        for column in covariates.columns:
            terms = np.flatnonzero([name == column for name, _ in covariates.terms])
            merge = _merge_categories if covariates.terms[terms[0]][1] else _merge_numbers
            merge(values[members][:, terms], weights[members], terms, own)
        values[members] = values[members] @ own.matrices.T + own.shifts
    return merging, values


def _merge_numbers(values: np.ndarray, weights: np.ndarray, terms: np.ndarray, merging: Merging) -> None:
    """Make `merging` replace a numeric covariate by the group's mean, if only a few persons differ in it.

    Its slope would rest on those few, and so give them away.
    """
    apart = min(np.count_nonzero(values != values.min()), np.count_nonzero(values != values.max()))
    if 0 < apart < SMALLEST_GROUP:
        merging.matrices[terms, terms], merging.hidden[terms] = 0, True
        merging.shifts[terms] = np.average(values, axis=0, weights=weights)


def _merge_categories(values: np.ndarray, weights: np.ndarray, terms: np.ndarray, merging: Merging) -> None:
    """Make `merging` join a covariate's rare categories in one group with its commonest category."""
    indicators = np.column_stack([values.sum(axis=1) < 0.5, values > 0.5])  # the reference category comes first
    counts = indicators.sum(axis=0)
    rare = (counts > 0) & (counts < SMALLEST_GROUP)
    if not rare.any():
        return
    merged = rare | (np.arange(len(counts)) == counts.argmax())
    sizes = weights @ indicators * merged
    mean = sizes[1:] / sizes.sum()
    # The reference has no indicator: a person is in it if all others are 0.
    membership = merged[1:].astype(float) - merged[0]
    merging.matrices[np.ix_(terms, terms)] = np.diag(~merged[1:]) + np.outer(mean, membership)
    merging.shifts[terms], merging.hidden[terms] = mean * merged[0], rare[1:] | rare[0]
