"""What ties a fit to the calibrations that it was given as `fixed`: the tests of its anchors, and their errors."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dcm.api.parts.estimates import Estimates
from dcm.assessment.linking import drift
from dcm.assessment.linking.binary_link import binary_links
from dcm.assessment.linking.continuous_link import ContinuousLink
from dcm.assessment.linking.deviations import N_DRAWS, Deviations
from dcm.assessment.linking.joining import threshold_errors
from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import tally
from dcm.degrees.choice import anchor_curves
from dcm.degrees.item_shifts import MOST_CELLS
from dcm.engines.counted_persons import at_effective_size, groups_of, subset, thinned_rows
from dcm.engines.problem import Problem
from dcm.limits import SMALLEST_GROUP
from dcm.model.given_values import Values, unpacked


def rows_in_public(responses: Responses) -> np.ndarray:
    """Give the rows of the persons from whom a saved figure may be computed without revealing anyone.

    Members of groups of under five persons are left out, unless all such groups together have five or more.
    """
    groups = groups_of(responses)
    is_hidden = np.bincount(groups)[groups] < SMALLEST_GROUP
    return np.flatnonzero(~is_hidden | (is_hidden.sum() >= SMALLEST_GROUP))


def curve_errors(given: Values, q: QMatrix) -> np.ndarray:
    """Give the D simulated errors of the five parameters that each fixed item has under continuous skills.

    The result is (D, items, 5) over all of Q's items, with 0 for those that are not fixed.
    """
    errors = np.zeros((N_DRAWS, q.once.n_items, 5))
    for column, own in given.by_column(q, "fixed").items():
        errors[:, column] = unpacked(own.degree_errors, 5)
    return errors


class AnchorLink:
    """This class tests a fit's fixed items (anchors) for drift, and finds the errors that it inherits from them.

    It needs the fit's persons. `given` holds the anchors' values, also of those that drifted and were estimated anew.
    """

    def __init__(self, estimates: Estimates, problem: Problem, given: Values) -> None:
        self._estimates, self._whole, self._given, self._q = estimates, problem, given, problem.model.q
        self._is_anchor = np.isin(np.arange(self._q.once.n_items), list(given.by_column(self._q, "fixed")))
        self._chain_of = self._q.once.coding.chains.chain_of
        self._rows = rows_in_public(problem.responses) if estimates.options.has_likelihood else np.arange(0)

    @cached_property
    def _problem(self) -> Problem:
        """This is the model with the sample on which its fixed items are tested, or a subsample if that is large.

        The weights sum to the effective sample size.
        """
        responses = self._whole.responses.take(self._rows)
        most = min(drift.MOST_PERSONS, MOST_CELLS / self._q.n_items)
        responses = subset(responses, thinned_rows(responses, most, np.inf, self._whole.seed))
        return replace(self._whole, responses=at_effective_size(responses))

    @cached_property
    def _is_tested(self) -> np.ndarray:
        if not len(self._rows):
            return np.zeros_like(self._is_anchor)
        answers = np.bincount(self._q.coding.original_column, tally(self._problem.responses.answers, 0))
        return np.asarray(self._is_anchor & (answers >= drift.FEWEST_ANSWERS))

    def _curves(self, columns: np.ndarray) -> np.ndarray:
        return np.where(columns[:, None], anchor_curves(self._given, self._q), np.nan)

    def _anchor_scores(self) -> list[drift.AnchorScores]:
        model, q, degrees = self._problem.model, self._q, self._estimates.degrees
        if degrees is not None:
            link = ContinuousLink(self._problem, degrees, self._curves(self._is_tested))
            centres = q.coding.for_each_attribute(dict(self._given.centres))
            earlier = np.array([centres.get(name, np.nan) for name in q.attributes])
            return [link.anchor_scores(curve_errors(self._given, q), earlier)]
        parameters, errors = self._estimates.solution.parameters, self._given.eta_errors(q, N_DRAWS)
        values = self._given.eta(q, model.items.models, model.prerequisites, "fixed")
        links = binary_links(self._problem, parameters, self._is_tested)
        return [link.anchor_scores(parameters.eta, values, errors) for link in links]

    @cached_property
    def _regression(self) -> drift.DriftRegression | None:
        if not self._is_tested.any():
            return None
        return drift.DriftRegression(self._anchor_scores(), len(self._q.coding.items))

    @cached_property
    def drifted(self) -> np.ndarray:
        """This marks the user's items that have drifted from their given values, and so should be estimated.

        Under continuous skills at most half of the anchors are marked, since the others must hold the scale.
        """
        if self._regression is None:
            return np.zeros(len(self._q.coding.items), dtype=bool)
        n_anchors = len(np.unique(self._chain_of[self._is_tested]))
        return self._regression.drifted(n_anchors if self._estimates.degrees is None else n_anchors // 2)

    def tests(self, moving: np.ndarray) -> drift.AnchorTests:
        """Test each fixed item for drift from its given values, while the items that `moving` marks may drift too."""
        regression = self._regression
        found = drift.AnchorTests.of_nothing(len(moving)) if regression is None else regression.tests(moving)
        return found._replace(freed=np.bincount(self._chain_of, self._is_anchor & ~self._is_held) > 0)

    @property
    def _is_held(self) -> np.ndarray:
        return np.asarray(self._whole.model.items.constraints.fixed[: len(self._is_anchor)])

    @cached_property
    def errors(self) -> Deviations | None:
        """These are the simulated errors that the estimates inherit from fixed items, or None if those have none."""
        model, q, degrees = self._whole.model, self._q, self._estimates.degrees
        is_held = model.items.constraints.fixed[model.items.item_of]
        of_anchors = self._given.eta_errors(q, N_DRAWS) * is_held
        found = Deviations.of_nothing(model, degrees is not None)
        if degrees is not None:
            thresholds, is_inherited = threshold_errors(self._given, q)
            is_inherited &= np.ptp(degrees.model.thresholds, axis=0) == 0  # A new cut sets a new threshold.
            curves = curve_errors(self._given, q) * self._is_held[:, None]
            found = found._replace(curves=curves, thresholds=thresholds * is_inherited)
        if not (of_anchors.any() or found.curves.any()):
            return None
        if (answered := self._is_held & self._is_tested).any():
            links = binary_links(self._problem, self._estimates.solution.parameters, answered)
            eta, rates = map(sum, zip(*(link.moved_by(of_anchors) for link in links), strict=True))
            found = found._replace(eta=np.asarray(eta), rates=np.asarray(rates))
            if degrees is not None:
                moved = ContinuousLink(self._problem, degrees, self._curves(answered)).moved_by(found, is_inherited)
                found = moved._replace(curves=np.where(self._is_held[:, None], found.curves, moved.curves))
        return found._replace(eta=np.where(is_held, of_anchors, found.eta)).rounded()
