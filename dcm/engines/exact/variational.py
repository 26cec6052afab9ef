"""Fit by mean-field variational Bayes (Yamaguchi and Okada, 2020), with Beta posteriors for η and a Dirichlet for π.

    q(η) = Beta(a + expected right answers, b + expected wrong answers),    q(π) = Dirichlet(d + expected class sizes)
    q(class of n = c) ∝ exp(E[log π_c] + Σ_j y_nj E[log η_jc] + (1 − y_nj) E[log (1 − η_jc)])

The second line is an E-step in which exp E[log η] and exp E[log (1 − η)] stand for the two answers' probabilities.
These do not sum to 1, so the E-step sees each item as two twins: one has only the item's right answers, the other only
its wrong ones, and both mark these as right.
"""

from dataclasses import replace
from functools import lru_cache
from math import inf

import numpy as np
import scipy

from dcm import kernels
from dcm.data import MISSING, QMatrix
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.problem import Problem
from dcm.engines.runner import Tick
from dcm.engines.solution import Solution
from dcm.model.parameters import Parameters

_AS_TWINS = np.array([[MISSING, 1], [1, MISSING], [MISSING, MISSING]], dtype=np.uint8).view(np.uint16).ravel()


@lru_cache(maxsize=16)
def _twice(q: QMatrix) -> QMatrix:
    """Return the Q-matrix in which every item appears twice in a row."""
    return QMatrix.of(q.entries.repeat(2, axis=0))


def _expected_logs(shapes: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, float]:
    """Return E[log p] under Dirichlet distributions, and the sum of their divergences from the prior less a constant.

    Each column of `shapes` and of `prior` is one distribution. A Beta distribution is a Dirichlet one with two rows.
    """
    logs = scipy.special.digamma(shapes) - scipy.special.digamma(shapes.sum(axis=0))
    return logs, np.vdot(shapes - prior, logs) - _log_beta(shapes)


def _log_beta(shapes: np.ndarray) -> float:
    """Return the sum, over the columns of shapes, of the log of the multivariate Beta function."""
    return scipy.special.gammaln(shapes).sum() - scipy.special.gammaln(shapes.sum(axis=0)).sum()


class MeanField:
    """The variational posterior of one problem, whose attribute parameters must be class probabilities.

    Its state is one array of expected right answers, answers and class sizes, as shares of the number of persons.
    `item_prior` has two rows with an entry for each success probability: the Beta shapes that are added to the items'
    own pseudo-counts.
    """

    def __init__(self, problem: Problem, item_prior: np.ndarray, class_prior: float) -> None:
        model, responses = problem.model, problem.responses
        self.model, items, q = model, model.items, model.q
        twins = replace(responses, answers=_AS_TWINS.take(np.asarray(responses.answers)).view(np.uint8))
        self._likelihood = Likelihood(_twice(q), twins, problem.threads)
        first = np.arange(len(items.item_of)) + q.offsets[items.item_of]
        # The first row has the places in eta of the twins for right answers, and the second those for wrong ones.
        self._places = np.array([first, first + np.diff(q.offsets)[items.item_of]])
        self._free = np.flatnonzero(items.counted & items.constraints.free[items.item_of])
        self._classes = np.flatnonzero(model.structure.start())
        self._scale, self._work = responses.n_persons + 1, items.work_space()
        self._added = np.zeros((2, len(first)))
        self._added[:, self._free] = item_prior.cumsum(axis=0)[:, self._free]
        self._item_prior = (items.pseudo_counts + item_prior)[:, self._free]
        self._class_prior = np.full((len(self._classes), model.n_groups), class_prior)
        self._constant = _log_beta(self._item_prior) + _log_beta(self._class_prior)
        self._is_free = ~items.constraints.fixed[items.item_of]
        self._leader = np.searchsorted(items.cell_of[self._free], items.cell_of[items.constraints.source])[
            self._is_free
        ]
        self._twin_eta, self._counts = np.empty(2 * len(first)), np.empty(self._likelihood.n_counts)

    def _expect(self, chances: np.ndarray, pi: np.ndarray, out: np.ndarray) -> float:
        """Make an E-step with these chances of right and wrong answers and the class probabilities `pi`.

        `out` receives the expected counts, as shares of the sample. The result is the sum of the logs of the persons'
        normalising constants.
        """
        self._twin_eta[self._places] = chances
        log_total = self._likelihood.count(self._twin_eta, pi.ravel(), self._counts)
        out[: chances.size] = self._counts[self._places].cumsum(axis=0).ravel()
        out[chances.size :] = self._counts[2 * chances.size :]
        out /= self._scale
        return log_total

    def _shapes(self, state: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the shapes of the items' Beta and the classes' Dirichlet posteriors, given the counts in `state`.

        They are arrays (2, free success probabilities) and (permitted classes, G). `eta` receives the Betas' means.
        Under monotonicity these are put in order, and each Beta keeps the sum of its shapes.
        """
        items, counts = self.model.items, state * self._scale
        counts[: 2 * len(eta)] += self._added.ravel()
        items.maximise(counts, eta, eta, self._work)
        sums = np.bincount(items.cell_of, counts[len(eta) : 2 * len(eta)])[items.cell_of[self._free]]
        means, classes = eta[self._free], counts[2 * len(eta) :].reshape(self.model.n_groups, -1)
        return sums * [means, 1 - means], classes[:, self._classes].T + self._class_prior

    def _step(self, state: np.ndarray, eta: np.ndarray, out: np.ndarray) -> float:
        """Make one variational update of the expected counts `state` into `out`. Return the lower bound at `state`."""
        betas, dirichlets = self._shapes(state, eta)
        item_logs, item_divergence = _expected_logs(betas, self._item_prior)
        class_logs, class_divergence = _expected_logs(dirichlets, self._class_prior)
        chances = np.array([eta, 1 - eta])
        chances[:, self._is_free] = np.exp(item_logs)[:, self._leader]
        log_total = self._expect(chances, self._by_class(np.exp(class_logs)), out)
        return log_total - item_divergence - class_divergence - self._constant

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        """Spread values for the permitted classes, with a column for each group, into an array of shape (G, C)."""
        pi = np.zeros((self.model.n_groups, self.model.structure.size))
        pi[:, self._classes] = values.T
        return pi

    def ascend(
        self, start: Parameters, tolerance: float, max_iterations: int, accelerate: bool, tick: Tick
    ) -> Solution:
        """Iterate until an update without extrapolation raises the evidence lower bound by less than `tolerance`.

        The solution has the posterior means as its parameters, and the bound as its objective.

        Under `accelerate`, the updates are extrapolated by SQUAREM. `tick` is told of the progress.
        """
        at, eta = kernels.mstep.em_trajectory, start.eta.copy()
        states = np.empty((4, 2 * len(eta) + start.attributes.size))
        self._expect(np.array([eta, 1 - eta]), start.attributes, states[0])
        states[1:] = states[0]
        status = np.array([0, 0, -inf, -inf, 4] + [inf] * 4)
        path = at.Trajectory(states, status, self._counts, *self._work, 0, accelerate)
        limits = np.array([[tolerance if name == "ll" else inf for name in at.CHANGE_NAMES]])
        offsets, converged, iterations = np.arange(states.shape[1] + 1), False, 0
        while not converged and iterations < max_iterations:
            bound = self._step(states[at.POINT], eta, states[at.MAPPED])
            converged, iterations = at.advance(path, offsets, bound, bound, limits), iterations + 1
            tick(f"iteration {iterations}, lower bound {bound:.2f}")
        dirichlets = self._shapes(states[at.CURRENT], eta)[1]
        parameters = Parameters(eta, self._by_class(dirichlets / dirichlets.sum(axis=0)))
        return Solution(parameters, converged, iterations, objective=float(status[at.OBJECTIVE]))
