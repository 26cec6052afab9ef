"""Which kind of `Posterior` a fit gets: sums over all classes where those are affordable, and otherwise draws."""

from collections.abc import Sequence

from dcm.engines.posterior.drawn import Drawn
from dcm.engines.posterior.enumerated import Enumerated
from dcm.engines.posterior.interface import Posterior
from dcm.engines.posterior.mastery import lists_classes
from dcm.engines.problem import Problem
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.parameters import Parameters

MOST_ATTRIBUTES_FOR_QUICK_SUMS = 10


def sums_are_affordable(problem: Problem) -> bool:
    """Say whether every person's posterior can be summed over all classes."""
    return problem.model.q.n_attributes <= MAX_ENUMERATED_ATTRIBUTES and lists_classes(problem)


def exact_posterior(problem: Problem, parameters: Parameters, points: Sequence[Parameters] = ()) -> Posterior:
    """Return the persons' posteriors, summed over all classes if that is affordable, and otherwise sampled."""
    return (Enumerated if sums_are_affordable(problem) else Drawn)(problem, parameters, points)


def draws_are_quicker(problem: Problem, parameters: Parameters) -> bool:
    """Say whether to sample profiles although summing over all classes is affordable, because sampling is quicker.

    The answer is no if some classes are nearly empty, as EM may leave them, since a sampler cannot cross those.
    """
    model = problem.model
    has_gaps = any(map(model.structure.has_gaps, parameters.attributes))
    return model.q.n_attributes > MOST_ATTRIBUTES_FOR_QUICK_SUMS and not has_gaps


def scores_need_draws(problem: Problem, parameters: Parameters) -> bool:
    """Say whether the gradients of persons' log-likelihoods are to be estimated from drawn profiles.

    They are if that is quicker than summing over the classes. They also are with covariates, since the sums know only a
    group's distribution.
    """
    return problem.model.covariates is not None or draws_are_quicker(problem, parameters)


def posterior_by(by_draws: bool, problem: Problem, parameters: Parameters) -> Posterior:
    """Return the persons' posteriors: sampled if `by_draws` is true, and otherwise the most exact affordable ones."""
    return Drawn(problem, parameters) if by_draws else exact_posterior(problem, parameters)
