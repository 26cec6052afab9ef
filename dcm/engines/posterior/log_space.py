"""Posteriors in logarithms, for the persons whose likelihoods differ between classes by more than a float can hold.

The kernels multiply probabilities, and scale each person's products so that the best class so far stays near 1. A class
that falls e^−700 behind is lost, although a hierarchy may rule out the leader, or later answers may reverse the order.
With x_j a person's answers, no class has a log-likelihood above

    ceiling = Σ_j max over latent groups of log P(x_j).

A lost class lies 700 below that. So wherever the log-likelihood that the kernels found is within 600 of the ceiling,
nothing that matters was lost. The other persons, who have hundreds of answers, are computed again here.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from dcm.data import all_profiles
from dcm.data.sparse_log import Answers, indicators
from dcm.engines.counted_persons import members_by_group
from dcm.engines.problem import Problem
from dcm.model.parameters import Parameters
from dcm.model.population import spaced

_SAFE_GAP = 600.0
_MOST_POINTS = 16  # So many answers leave little for a sampler's draws to disagree on.
_BLOCK_CELLS = 1 << 22


def _answer_sums(answers: Answers, if_wrong: np.ndarray, if_right: np.ndarray) -> np.ndarray:
    """Sum over each person's answers. The arrays hold what a wrong and a right answer to each item add."""
    return np.concatenate([given @ if_wrong + right @ (if_right - if_wrong) for given, right in indicators(answers)])


def persons_at_risk(problem: Problem, point: Parameters) -> np.ndarray:
    """Return the persons whose posteriors the kernels may have lost to underflow."""
    starts, answers = problem.model.q.offsets[:-1], problem.responses.answers
    logs = np.log([1 - point.eta, point.eta])
    best, worst = np.maximum.reduceat(logs, starts, axis=1), np.minimum.reduceat(logs, starts, axis=1)
    if (best - worst).max(axis=0).sum() < _SAFE_GAP or _answer_sums(answers, *(best - worst)).max() < _SAFE_GAP:
        return np.empty(0, dtype=np.int64)
    logliks = problem.likelihood.person_logliks(point.eta, problem.likelihood.priors(problem.model, point))
    return np.flatnonzero(~(_answer_sums(answers, *best) - logliks < _SAFE_GAP))


def posteriors_in_logs(
    problem: Problem, persons: np.ndarray, points: Sequence[Parameters], priors: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of these persons with their (n, 2^K) posteriors, averaged over the points.

    The (2^K,) `priors` replace the model's class probabilities if they are given.
    """
    if not len(persons):
        return
    model, profiles = problem.model, all_profiles(problem.model.q.n_attributes)
    points, size = spaced(points, _MOST_POINTS), max(_BLOCK_CELLS // len(profiles), 1)
    class_parts = np.array_split(profiles, -(-len(profiles) * model.q.n_items // _BLOCK_CELLS))
    for group, members in enumerate(members_by_group(problem.responses)):
        members = np.intersect1d(members, persons)
        for block in (members[start : start + size] for start in range(0, len(members), size)):
            responses, total = problem.responses.take(block), np.zeros((len(block), len(profiles)))
            for point in points:
                chances = (point.eta[model.q.groups_of(part)].T for part in class_parts)
                logliks = np.hstack([_answer_sums(responses.answers, np.log1p(-p), np.log(p)) for p in chances])
                own = priors
                if own is None:
                    own = model.structure.given(point.attributes[group], model.covariates_of(responses))
                with np.errstate(divide="ignore"):  # A class that is ruled out has the logarithm −∞.
                    total += scipy.special.softmax(logliks + np.log(own), axis=1)
            yield block, total / len(points)
