"""This module turns a model's covariates into predictors, and records how they are distributed in each group.

A number is one *term*, and so is each category of a column but the first. A term x enters the regressions as

    z = (x - centre) / scale

A population's rates are averages over its distribution of z. Since a model holds no person, that distribution is kept
as a few made-up points. The persons of a group that is too small to show have no part in the centre, in the scale or in
any group's points. Otherwise, subtracting the other groups' means from the overall one would give their values away.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dcm.data import Responses
from dcm.data.cell_values import loose
from dcm.errors import InputError
from dcm.limits import SMALLEST_GROUP
from dcm.messages import listing
from dcm.model.made_up_points import Support, covariance_of, support_of

__all__ = ["MAX_TERMS", "Covariates", "Support", "covariance_of", "undetermined"]

MAX_TERMS = 48

Term = tuple[str, str]  # A term is a column's name with a category, or with empty text if the column holds numbers.


@dataclass(frozen=True, eq=False)
class Covariates:
    """This record says how a model turns its covariates into D standardised predictors, which are called terms.

    A numeric column is one term, and so is each category of a column but its first. The record keeps each term's centre
    and scale, so that new persons are coded like those of the fit.
    """

    terms: tuple[Term, ...]
    references: tuple[Term, ...]  # These are the columns' first categories, with which their others are compared.
    centre: np.ndarray
    scale: np.ndarray
    supports: tuple[Support, ...] = ()  # These are the distributions of the standardised terms, one for each group.

    @staticmethod
    def of(responses: Responses) -> Covariates | None:
        """Choose how to code and standardise these persons' covariates as predictors. It is None without any."""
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
        shown = values[_in_large_groups(responses)]
        scale = np.where(np.ptp(shown, axis=0) > 0, shown.std(axis=0), 1.0)
        found = Covariates(tuple(terms[i] for i in used), references, shown.mean(axis=0), scale)
        if (repeated := undetermined(np.atleast_2d(np.corrcoef(values, rowvar=False)))).any():
            names = listing(np.array(found.names)[repeated])
            raise InputError(f"covariates: {names} follow from each other, so their effects cannot be told apart.")
        return found.over(responses)

    @property
    def names(self) -> tuple[str, ...]:
        """These are the names of the predictors that the covariates give, such as "ses" or "gender=girl"."""
        return tuple(f"{column}={category}" if category else column for column, category in self.terms)

    @property
    def columns(self) -> list[str]:
        """These are the names of the columns of the user's data that hold the covariates."""
        return list(dict.fromkeys(column for column, _ in self.terms))

    def values(self, responses: Responses) -> np.ndarray:
        """Give the covariates of any N persons as (N, D) predictors, coded and standardised like those of the fit."""
        given = {_key(term): i for i, term in enumerate(responses.covariate_terms)}
        columns = {column for column, _ in given}
        if responses.covariates is None or any(loose(column) not in columns for column in self.columns):
            raise InputError(f"This model has the covariates {listing(self.columns)}: give them as `covariates`.")
        known = set(map(_key, self.terms + self.references))
        for term, i in given.items():
            if term not in known and term[0] in map(loose, self.columns) and responses.covariates[:, i].any():
                column, category = responses.covariate_terms[i]
                own = [name or "numbers" for of, name in self.references + self.terms if loose(of) == term[0]]
                found = repr(category) if category else "numbers"
                raise InputError(f"covariates: {column} has {found}, but in the model it has {listing(own)}.")
        values = np.zeros((responses.n_persons, len(self.terms)))
        for d, term in enumerate(self.terms):
            if (place := given.get(_key(term))) is not None:
                values[:, d] = responses.covariates[:, place]
        return (values - self.centre) / self.scale

    def over(self, responses: Responses) -> Covariates:
        """Give a copy that records how the covariates are distributed in each group of these persons.

        A group so small that this could reveal its members gets the distribution of all large groups together.
        """
        values = self.values(responses)
        weights = np.ones(len(values)) if responses.weights is None else responses.weights
        groups = np.zeros(len(values)) if responses.groups is None else responses.groups
        members = (groups == g for g in range(len(responses.group_names) or 1))
        large = _in_large_groups(responses)
        members = (own if own.sum() >= SMALLEST_GROUP else large for own in members)
        return replace(self, supports=tuple(support_of(values[own], weights[own]) for own in members))


def _key(term: Term) -> Term:
    """Normalise a covariate's column name and category, so that spellings of the same one compare equal.

    The grades "B" and "B-" stay apart.
    """
    column, category = term
    return loose(column), loose(category) + ("-" if category.endswith("-") else "")


def _in_large_groups(responses: Responses) -> np.ndarray:
    """Mark the persons whose group is large enough for its statistics to be shown without revealing individuals.

    If no group is, all persons are marked.
    """
    groups = np.zeros(responses.n_persons, dtype=int) if responses.groups is None else responses.groups
    large = np.bincount(groups)[groups] >= SMALLEST_GROUP
    return large if large.any() else ~large


def undetermined(covariance: np.ndarray) -> np.ndarray:
    """Mark the standardised covariates that are constant, or that are part of a weighted sum which is constant."""
    variances, directions = np.linalg.eigh(covariance)
    return np.abs(directions[:, variances < 1e-9]).max(axis=1, initial=0) > 1e-4
