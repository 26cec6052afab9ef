"""Each person's probability of mastering each attribute, and draws of their profiles.

At the points θ_1 .. θ_D, which are a sampler's draws or else the estimates alone,

    P(α_k = 1 | x) = mean over d of  Σ_α α_k P(α | x, θ_d).

The sum is exact where that is cheap. Otherwise a Markov chain over each person's profile stands in for it.

If a person's log odds of mastery have the variance v over the draws, their mean alone gives the probability to within
v / 20. D draws leave an error of up to √(v / D) / 4. So the mean of a very narrow posterior is both better and quicker.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dcm.data import QMatrix, all_profiles
from dcm.engines.counted_persons import groups_of
from dcm.engines.exact.attribute_split import split_attributes
from dcm.engines.exact.likelihood import Likelihood
from dcm.engines.posterior.log_space import persons_at_risk, posteriors_in_logs
from dcm.engines.problem import Problem
from dcm.engines.sampling.sampler import Sampler
from dcm.limits import MAX_CONDITIONAL_CELLS, MAX_ENUMERATED_ATTRIBUTES
from dcm.model.parameters import Parameters
from dcm.model.population import spaced

CLASSIFYING_SWEEPS = 200  # as in Liu (2022)
MOST_ATTRIBUTES_FOR_EXACT_DRAWS = 10
_BURN_IN = 40
_AVERAGED, _FEWEST_POINTS = 1e6, 64  # persons of a group × points
_NARROW = 0.1  # a variance of log odds, up to which the mean of the draws stands in for them
_POINTS_WITH_COVARIATES = 16
_WIDEST_EXACT_SIDE = 512  # vectors
_SWEEP_WORK, _MOST_SWEEPS_A_DRAW = 1e9, 8  # persons × entries of Q × sweeps


class ProfileDraws(NamedTuple):
    """D draws of n persons' profiles, with the continuous trait that some attribute distributions have."""

    profiles: np.ndarray  # (D, n, K) uint8
    traits: np.ndarray  # (D, n)


def exact_is_cheap(q: QMatrix, n_points: int = 1) -> bool:
    """Say whether summing over all classes costs roughly no more than the sweeps of a sampler would."""
    if n_points > 1:
        return q.n_attributes <= MOST_ATTRIBUTES_FOR_EXACT_DRAWS
    return (
        q.n_attributes <= MAX_ENUMERATED_ATTRIBUTES and split_attributes(q, 0).side_widths.max() <= _WIDEST_EXACT_SIDE
    )


def lists_classes(problem: Problem) -> bool:
    """Say whether there is room for each person's own class probabilities, which covariates need."""
    size = problem.responses.n_persons << problem.model.q.n_attributes
    return problem.model.covariates is None or size <= MAX_CONDITIONAL_CELLS


def settled_sampler(problem: Problem, parameters: Parameters) -> Sampler:
    """Return a sampler whose profiles have had time to reach the persons' posteriors at these parameters."""
    sampler = Sampler(problem.model, problem.responses, parameters, problem.rng(2), problem.threads)
    sampler.sweep(parameters, _BURN_IN)
    return sampler


def _is_narrow(q: QMatrix, eta: np.ndarray, pi: np.ndarray) -> bool:
    """Say whether a posterior's draws lie so close together that persons' log odds of mastery hardly vary over them.

    `eta` holds the draws of the success probabilities, and `pi` the (draws, G, C) draws of the class probabilities.
    """
    of_items = np.maximum.reduceat(np.log(eta / (1 - eta)).var(axis=0), q.offsets[:-1])
    of_classes = (pi.var(axis=0) / (pi.mean(axis=0) + 1e-300)).sum(axis=1)  # about Σ π var(log π)
    return bool((of_items @ q.entries).max() + 2 * of_classes.max() < _NARROW)


def mastery(problem: Problem, points: Sequence[Parameters], exact: bool) -> np.ndarray:
    """Return the (N, K) probabilities of mastery, averaged over the points. `exact` asks for sums where they exist."""
    model = problem.model
    if exact and (model.covariates is None or (len(points) == 1 and lists_classes(problem))):
        # The larger the fitted sample, the less its draws differ. How many persons are scored has no say.
        affordable = _AVERAGED / max(model.structure.n_persons, 1)
        points, data = spaced(points, max(affordable, _FEWEST_POINTS)), problem.likelihood
        averaged = [(point.eta, data.priors(model, point)) for point in points]
        if len(points) > 1 and affordable < _FEWEST_POINTS:
            eta, pi = map(np.array, zip(*averaged, strict=True))
            averaged = [(eta.mean(axis=0), pi.mean(axis=0))] if _is_narrow(model.q, eta, pi) else averaged
        result = data.mean_mastery(averaged)
        for persons, posterior in posteriors_in_logs(problem, persons_at_risk(problem, points[0]), points):
            result[persons] = np.minimum(posterior @ all_profiles(model.q.n_attributes), 1)
        return result
    sampler = settled_sampler(problem, points[0])
    if len(points) == 1:
        return sampler.mastery(points, CLASSIFYING_SWEEPS)
    sweeps = int(np.clip(_SWEEP_WORK / sampler.cost / len(points), 1, _MOST_SWEEPS_A_DRAW))
    return sampler.mastery(points, sweeps - sweeps // 3, settling=(sweeps > 1) * max(sweeps // 3, 1))


def mastery_at_estimates(problem: Problem, parameters: Parameters) -> np.ndarray:
    """Return the (N, K) probabilities of mastery at one point, exactly where that is cheap or a sampler fails."""
    has_gaps = any(map(problem.model.structure.has_gaps, parameters.attributes))
    return mastery(problem, [parameters], has_gaps or exact_is_cheap(problem.model.q))


def posteriors_given(
    problem: Problem, likelihood: Likelihood, points: Sequence[Parameters]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of persons with their (n, C) posteriors, where each person's covariates give their prior.

    `likelihood` must have been built without the covariates.
    """
    model, points = problem.model, spaced(points, _POINTS_WITH_COVARIATES)
    covariates, groups = model.covariates_of(problem.responses), groups_of(problem.responses)
    flat = np.full((model.n_groups, likelihood.n_classes), 1 / likelihood.n_classes)
    for blocks in zip(*(likelihood.posteriors([(point.eta, flat)]) for point in points), strict=True):
        persons, total = blocks[0][0], np.zeros_like(blocks[0][1])
        for point, (_, joint) in zip(points, blocks, strict=True):
            joint = (joint + 1e-200) * model.structure.given(point.attributes[groups[persons[0]]], covariates[persons])
            total += joint / joint.sum(axis=1, keepdims=True)
        yield persons, total / len(points)


def draws(problem: Problem, points: Sequence[Parameters], n: int) -> ProfileDraws:
    """Draw n profiles from each person's posterior, while going evenly through the `points` of parameters.

    The sampler makes two sweeps over the attributes between draws, or three if there are several points.
    """
    sampler, profiles, traits = settled_sampler(problem, points[0]), [], []
    for i in range(n):
        sampler.sweep(points[i * len(points) // n], 2 if len(points) == 1 else 3)
        profiles.append(sampler.profiles())
        traits.append(sampler.traits())
    return ProfileDraws(np.array(profiles), np.array(traits))
