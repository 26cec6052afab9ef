"""A model's covariates: how they are coded, and how they are distributed in each group.

The model holds no person. So a group's distribution is a few made-up points, which lie around the means of cells of at
least five persons, and have the group's means and covariances. The population's rates are averages over them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dcm.data import Responses
from dcm.data.cell_values import loose
from dcm.errors import InputError
from dcm.messages import listing

MAX_TERMS = 48
_CELLS, _SMALLEST_CELL = 16, 5

Term = tuple[str, str]  # a column's name, and a category or else nothing


class Support(NamedTuple):
    points: np.ndarray  # (U, D) standardised
    shares: np.ndarray  # (U,)


@dataclass(frozen=True, eq=False)
class Covariates:
    terms: tuple[Term, ...]
    references: tuple[Term, ...]  # each column's first category, with which the others are compared
    centre: np.ndarray
    scale: np.ndarray
    supports: tuple[Support, ...] = ()  # by group

    @staticmethod
    def of(responses: Responses) -> Covariates | None:
        if responses.covariates is None:
            return None
        terms, values = responses.covariate_terms, responses.covariates
        present = [i for i, (_, category) in enumerate(terms) if not category or values[:, i].any()]
        firsts = {terms[i][0]: i for i in reversed(present) if terms[i][1]}
        used = [i for i in present if i not in firsts.values()]
        if constant := [terms[i][0] for i in present if not np.ptp(values[:, i])]:
            raise InputError(f"covariates: everyone has the same {listing(constant)}. Leave it out.")
        if len(used) > MAX_TERMS:
            raise InputError(f"covariates: there are {len(used)} numbers and categories; the limit is {MAX_TERMS}.")
        references, values = tuple(terms[i] for i in sorted(firsts.values())), values[:, used]
        found = Covariates(tuple(terms[i] for i in used), references, values.mean(axis=0), values.std(axis=0))
        standardised = found.values(responses)
        if (repeated := undetermined(standardised.T @ standardised / len(values))).any():
            names = listing(np.array(found.names)[repeated])
            raise InputError(f"covariates: {names} follow from each other, so their effects cannot be told apart.")
        return found.over(responses)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{column}={category}" if category else column for column, category in self.terms)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for column, _ in self.terms))

    def values(self, responses: Responses) -> np.ndarray:
        """(N, D) standardised, for the fit's own persons or for new ones."""
        given = {(loose(column), loose(category)): i for i, (column, category) in enumerate(responses.covariate_terms)}
        columns = {column for column, _ in given}
        if responses.covariates is None or any(loose(column) not in columns for column in self.columns):
            raise InputError(f"This model has the covariates {listing(self.columns)}: give them as `covariates`.")
        known = {(loose(column), loose(category)) for column, category in self.terms + self.references}
        for term, i in given.items():
            if term not in known and term[0] in map(loose, self.columns) and responses.covariates[:, i].any():
                column, category = responses.covariate_terms[i]
                own = [name or "numbers" for of, name in self.references + self.terms if loose(of) == term[0]]
                found = repr(category) if category else "numbers"
                raise InputError(f"covariates: {column} has {found}, but in the model it has {listing(own)}.")
        values = np.zeros((responses.n_persons, len(self.terms)))
        for d, (column, category) in enumerate(self.terms):
            if (place := given.get((loose(column), loose(category)))) is not None:
                values[:, d] = responses.covariates[:, place]
        return (values - self.centre) / self.scale

    def over(self, responses: Responses) -> Covariates:
        """With the distribution that they have among these persons."""
        values = self.values(responses)
        weights = np.ones(len(values)) if responses.weights is None else responses.weights
        groups = np.zeros(len(values)) if responses.groups is None else responses.groups
        members = (groups == g for g in range(len(responses.group_names) or 1))
        # A tiny group's distribution would show its persons, so it takes everyone's.
        members = (own if own.sum() >= _SMALLEST_CELL else np.ones_like(own) for own in members)
        return replace(self, supports=tuple(_support(values[own], weights[own]) for own in members))


def undetermined(covariance: np.ndarray) -> np.ndarray:
    """Which standardised covariates are constant, or part of a sum that is."""
    variances, directions = np.linalg.eigh(covariance)
    return np.abs(directions[:, variances < 1e-9]).max(axis=1, initial=0) > 1e-4


def covariance_of(points: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = points - shares @ points
    return centred.T * shares @ centred


def _power(covariance: np.ndarray, power: float) -> np.ndarray:
    variances, directions = np.linalg.eigh(covariance)
    kept = variances > 1e-10
    return directions[:, kept] * variances[kept] ** power @ directions[:, kept].T


def _support(values: np.ndarray, weights: np.ndarray) -> Support:
    weights, cells = weights / weights.sum(), _cells(values)
    shares = np.array([weights[cell].sum() for cell in cells])
    means = np.array([weights[cell] @ values[cell] for cell in cells]) / shares[:, None]
    total = covariance_of(values, weights)
    if not (within := _power(total - covariance_of(means, shares), 0.5)).any():
        return Support(means, shares)
    copies = -(-max(_CELLS, values.shape[1] + 2) // len(cells))
    moves = np.random.default_rng(0).choice([-1.0, 1.0], (copies, *means.shape)) @ within
    points = np.concatenate([*(means + moves), *(means - moves)])
    shares, mean = np.tile(shares / (2 * copies), 2 * copies), shares @ means
    return Support(mean + (points - mean) @ _power(covariance_of(points, shares), -0.5) @ _power(total, 0.5), shares)


def _cells(values: np.ndarray) -> list[np.ndarray]:
    """Halve the cell that varies most, at the mean of its widest covariate, again and again."""
    open_cells = [np.arange(len(values))]
    closed: list[np.ndarray] = []
    while open_cells and len(open_cells) + len(closed) < _CELLS:
        cell = open_cells.pop(int(np.argmax([len(own) * values[own].var(axis=0).sum() for own in open_cells])))
        above = values[cell] > values[cell].mean(axis=0) + 1e-9
        spreads = values[cell].var(axis=0) * (np.minimum(above.sum(axis=0), (~above).sum(axis=0)) >= _SMALLEST_CELL)
        if spreads.any():
            open_cells += [cell[above[:, spreads.argmax()]], cell[~above[:, spreads.argmax()]]]
        else:
            closed.append(cell)
    return open_cells + closed
