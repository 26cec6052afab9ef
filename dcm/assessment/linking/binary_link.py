"""How a fit with binary attributes depends on its anchors' success probabilities.

Split the expected information I into the anchors' probabilities a and the rest r, which are the other items and each
group's attribute distribution. If the anchors were given δ higher, the estimates of the rest would move by

    −I_rr⁻¹ I_ra δ,

and the anchors' gradient g, with the rest regressed out, is u = g_a − I_ar I_rr⁻¹ g_r with J = I_aa − I_ar I_rr⁻¹ I_ra.
The groups are regressed out one after another, so time and memory are linear in their number.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from dcm.assessment.linking import drift
from dcm.data import Responses
from dcm.engines.counted_persons import weights_of
from dcm.engines.posterior.choice import posterior_by, scores_need_draws
from dcm.engines.posterior.interface import Posterior
from dcm.engines.problem import Problem
from dcm.inference.checks.chi_squared import principal_axes
from dcm.inference.errors.person_scores import person_scores
from dcm.model.parameters import Parameters

_TOLERANCE = 0.02  # of a chance of success
_MARGIN = 0.02  # At a probability nearer to 0 or 1, a single answer would seem to prove drift.
_PRIOR_PRECISION = 12.0  # of a uniform probability; it keeps a latent group without members from moving far
_SIMULATED_PERSONS = 10_000
_MOST_VALUES = 1500  # of the anchors at a time, of the other items, and of one group's distribution
_MOST_DESIGN_EFFECTS = 64


def binary_links(problem: Problem, parameters: Parameters, is_anchor: np.ndarray) -> Iterator["BinaryLink"]:
    """Yield objects that relate a binary fit to its anchor items, each for as many of them as is affordable.

    `is_anchor` marks the first occasion's columns that were held at given values.
    """
    items, chains = problem.model.items, problem.model.q.once.coding.chains
    point = Parameters(parameters.eta.clip(_MARGIN, 1 - _MARGIN), parameters.attributes)
    fitted = posterior_by(scores_need_draws(problem, point), problem, point)
    sizes = np.bincount(items.item_of[items.counted])[: len(is_anchor)] * is_anchor
    turns = (np.bincount(chains.chain_of, sizes).cumsum() // _MOST_VALUES)[chains.chain_of]
    for turn in np.unique(turns[is_anchor]):
        yield BinaryLink(fitted, is_anchor & (turns == turn))


class BinaryLink:
    """This class relates a binary fit to its anchors, which are the items that were held at given values.

    It finds how errors in those values move the estimates, and what the answers say against them. In very large models,
    the other parameters count as known.
    """

    def __init__(self, fitted: Posterior, is_anchor: np.ndarray) -> None:
        self._fitted, cells, q = fitted, fitted.cells, fitted.q
        n_once = int(cells.offsets[q.once.n_items])
        self._cells = np.flatnonzero(is_anchor[cells.item[:n_once]])
        self._places = np.flatnonzero(fitted.model.items.counted)[self._cells]  # in eta
        others = np.flatnonzero(~is_anchor[q.coding.original_column[cells.item_of_parameter]])
        others = others if len(others) <= _MOST_VALUES else others[:0]
        of_anchors = scipy.sparse.vstack([_columns_of_identity(n_once, self._cells)] * q.coding.n_occasions)
        of_others = cells.from_parameters(_columns_of_identity(cells.n_parameters, others))
        self._basis = scipy.sparse.csr_array(scipy.sparse.hstack([of_anchors, of_others]))  # (cells, anchors + others)
        self._features = fitted.features(hold_empty=True)
        self._n_features = [own.size if own.size <= _MOST_VALUES else 0 for own in self._features]

        information, self._group_slopes = self._information_without_groups()
        m, prior = len(self._cells), _PRIOR_PRECISION * (of_others.T @ of_others).toarray()
        axes = principal_axes(information[m:, m:] + prior)[0]
        self._moves = np.vstack([np.eye(m), -axes @ (axes.T @ information[m:, :m])])  # for a unit in each anchor's cell
        self._information = information[:m] @ self._moves

    def _scores(self, responses: Responses) -> Iterator[tuple[np.ndarray, int, np.ndarray, np.ndarray]]:
        """Yield blocks of persons with their group, their log-likelihood gradients and their posterior memberships.

        The gradients have a row for each item value and then for each parameter of the group's distribution. The
        memberships have a row for each distinct success probability (cell). Both have a column for each person.
        """
        first = self._fitted.cells.n_parameters
        for block in person_scores(self._fitted, self._features, responses):
            of_group = block.scores[first : first + self._n_features[block.group]]
            yield block.persons, block.group, np.vstack([self._basis.T @ block.by_cells, of_group]), block.in_cell

    def _information_without_groups(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give the information on the items' values, given that each group's distribution is estimated too.

        The second result has each group's regression of the items' scores on those of its distribution.
        """
        fitted, size = self._fitted, self._basis.shape[1]
        copies = -(-_SIMULATED_PERSONS // fitted.n_persons)
        simulated, information = fitted.simulate(copies), np.zeros((size, size))
        rows = [np.zeros((n, size + n)) for n in self._n_features]
        weights = weights_of(simulated) / copies
        for persons, group, scores, _ in self._scores(simulated):
            scores *= np.sqrt(weights[persons])
            information += scores[:size] @ scores[:size].T
            rows[group] += scores[size:] @ scores.T
        slopes = []
        for own, features in zip(rows, self._features, strict=True):
            axes = principal_axes(own[:, size:] + np.diag(features.precision[: len(own)]))[0]
            slopes.append(axes @ (axes.T @ own[:, :size]))
            information -= own[:, :size].T @ slopes[-1]
        return information, slopes

    def moved_by(self, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the errors that simulated errors of the anchor items cause in the success probabilities and rates.

        `errors` and the first result have a row like eta for each of D draws. The second result is (D, groups, K).
        """
        fitted, moves = self._fitted, self._moves @ errors[:, self._places].T
        rates = np.zeros((len(errors), len(self._features), fitted.q.n_attributes))
        for group, (features, slopes) in enumerate(zip(self._features, self._group_slopes, strict=True)):
            if slopes.any():
                rates[:, group] = -(fitted.rate_slopes(group, features) @ slopes @ moves).T
        items = fitted.model.items
        return (self._basis @ moves)[items.cell_of[items.stand_in]].T, rates

    def anchor_scores(self, eta: np.ndarray, given: np.ndarray, errors: np.ndarray) -> drift.AnchorScores:
        """Gather the evidence that the anchor items have drifted from their `given` success probabilities.

        `eta` holds the fit's own, and `errors` a row of simulated errors of the given ones for each of D draws. A
        column may drift in two directions: for the masters of all its attributes, and for everybody else.
        """
        fitted, size, m = self._fitted, self._basis.shape[1], len(self._cells)
        gradient, cell_sizes = np.zeros(size), np.zeros(len(fitted.cells.eta))
        of_persons = np.zeros((fitted.n_persons, min(m, _MOST_DESIGN_EFFECTS)))
        for persons, group, scores, in_cell in self._scores(fitted.responses):
            residuals = (scores[:size] - self._group_slopes[group].T @ scores[size:]) * fitted.weights[persons]
            gradient += residuals.sum(axis=1)
            cell_sizes += in_cell @ fitted.weights[persons]
            of_persons[persons] = residuals.T @ self._moves[:, : of_persons.shape[1]]
        columns, chains = fitted.cells.item[self._cells], fitted.q.coding.chains
        is_top = self._cells + 1 == fitted.cells.offsets[columns + 1]
        kinds = 2 * columns + is_top
        directions = (kinds[:, None] == np.unique(kinds)).astype(float)
        item_of = chains.chain_of[columns]
        answers = (cell_sizes @ self._basis[:, :m]) * ~chains.is_distractor[columns]
        shares = answers / np.bincount(item_of, answers)[item_of].clip(1e-12)
        at_point = eta[self._places].clip(_MARGIN, 1 - _MARGIN)
        return drift.AnchorScores(
            gradient @ self._moves,
            self._information,
            at_point - given[self._places].clip(_MARGIN, 1 - _MARGIN),
            errors[:, self._places],
            np.full(m, _TOLERANCE),
            item_of,
            directions,
            shares @ directions,
            drift.design_effect(fitted.design, of_persons),
        )


def _columns_of_identity(size: int, columns: np.ndarray) -> Any:
    return scipy.sparse.csr_array((np.ones(len(columns)), (columns, np.arange(len(columns)))), (size, len(columns)))
