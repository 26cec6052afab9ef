"""Persons' scores, and their sums over the sample or over answers simulated from the model.

A person's score s is the posterior mean of the score that a known profile would give (Fisher's identity).
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import Responses
from dcm.engines.counted_persons import weights_of
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.posterior.interface import Posterior
from dcm.errors import InputError

MAX_PARAMETERS = 8000
AFFORDABLE = 1e11  # multiplications
_SIMULATED_PERSONS = 20_000


class PersonScores(NamedTuple):
    """Of some persons of one group."""

    persons: np.ndarray  # (n,)
    group: int
    scores: np.ndarray  # (the items' parameters and then the group's own, n)
    by_cells: np.ndarray  # (cells, n)
    in_cell: np.ndarray  # (cells, n) the posterior of each cell, or 0 where the answer is missing


def person_scores(fitted: Posterior, features: list[Any], responses: Responses) -> Iterator[PersonScores]:
    cells = fitted.cells
    by_answer = np.column_stack([-1 / (1 - cells.eta), 1 / cells.eta])
    for persons, group, in_cell, of_attributes in fitted.blocks(responses, features):
        answers = np.ascontiguousarray(responses.answers[persons].T)
        scores = np.empty((len(in_cell) + len(of_attributes), len(persons)))
        of_cells, scores[len(in_cell) :] = scores[: len(in_cell)], of_attributes
        kernels.numeric.information_sums.score_cells(answers, cells.item, by_answer, in_cell, of_cells)
        if not cells.are_parameters:
            scores = np.concatenate([cells.to_parameters(of_cells), of_attributes])
        yield PersonScores(persons, group, scores, of_cells, in_cell)


class ParameterPlaces:
    """The order of all parameters: the items', which are `shared`, and then each group's own."""

    def __init__(self, shared: int, sizes: Iterable[int]) -> None:
        self.shared, self._ends = shared, np.cumsum([shared, *sizes]).tolist()
        self.size = self._ends[-1]
        if self.size > MAX_PARAMETERS:
            raise InputError(f"The information matrix would have {self.size} rows, and the limit is {MAX_PARAMETERS}.")

    def own(self, group: int) -> slice:
        return slice(*self._ends[group : group + 2])

    def of_group(self, group: int) -> np.ndarray:
        return np.r_[: self.shared, self.own(group)]

    def add(self, joint: np.ndarray, group: int, matrix: np.ndarray) -> None:
        """Add one group's matrix to that of all parameters."""
        parts = (slice(self.shared),) * 2, (self.own(group), slice(self.shared, None))
        for rows, own_rows in parts:
            for columns, own_columns in parts:
                joint[rows, columns] += matrix[own_rows, own_columns]


class Scores:
    """Sums over persons: the gradient Σ w s, `outer` Σ w s sᵀ, and `spread` Σ w² s sᵀ."""

    def __init__(self, fitted: Posterior, features: list[Any], simulated: bool = False) -> None:
        self.places = ParameterPlaces(fitted.cells.n_parameters, [own.size for own in features])
        self.gradient, self.outer = np.zeros(self.places.size), np.zeros((self.places.size,) * 2)
        self.spread = np.zeros_like(self.outer) if fitted.is_weighted else self.outer
        self.by_cells, self.cell_sizes = np.zeros((2, len(fitted.cells.eta)))  # the latter are expected answers
        self._design = None if simulated else fitted.design
        self._totals = np.zeros((self._design.n_rows if self._design else 0, self.places.size))

    @property
    def deviations(self) -> np.ndarray:
        """D, such that Dᵀ D is the gradient's covariance under the survey's design. Without one it has no rows."""
        return self._design.deviations(self._totals) if self._design else self._totals

    def add(self, block: PersonScores, group: int, weights: np.ndarray, share: float) -> None:
        """Each person counts for `share` of one. The block's scores are used up."""
        scores = block.scores
        self.gradient[self.places.of_group(group)] += scores @ weights * share
        self.by_cells += block.by_cells @ weights * share
        self.cell_sizes += block.in_cell @ weights * share
        if self._design:
            self._design.add(self._totals, block.persons, (scores * weights).T, self.places.of_group(group))
        scores *= np.sqrt(weights * share)
        self.places.add(self.outer, group, scores @ scores.T)
        if self.spread is not self.outer:
            scores *= np.sqrt(weights)
            self.places.add(self.spread, group, scores @ scores.T)


def sum_scores(fitted: Posterior, features: list[Any], simulated: bool = False) -> Scores:
    """Over the fit's persons, or over simulated copies that are scaled to their number."""
    sums = Scores(fitted, features, simulated)
    for block, weights, share in _weighted(fitted, features, simulated):
        sums.add(block, block.group, weights, share)
    return sums


def group_scores(fitted: Posterior, features: list[Any], simulated: bool = False) -> list[Scores]:
    """The same for each group alone."""
    sums = [Scores(fitted, [own], simulated) for own in features]
    for block, weights, share in _weighted(fitted, features, simulated):
        sums[block.group].add(block, 0, weights, share)
    return sums


def _weighted(
    fitted: Posterior, features: list[Any], simulated: bool
) -> Iterator[tuple[PersonScores, np.ndarray, float]]:
    responses = fitted.responses
    if simulated:
        cost = len(fitted.cells.eta) * (len(fitted.profiles) if isinstance(fitted, Enumerated) else 20_000)
        responses = fitted.simulate(int(np.ceil(min(_SIMULATED_PERSONS, AFFORDABLE / cost) / fitted.n_persons)))
    weights = weights_of(responses)
    for block in person_scores(fitted, features, responses):
        yield block, weights[block.persons], fitted.n_persons / responses.n_persons
