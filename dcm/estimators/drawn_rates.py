"""Work out the mastery rates that belong to each draw of a posterior."""

from dataclasses import replace

from dcm.engines.posterior.mastery import MOST_ATTRIBUTES_FOR_EXACT_DRAWS
from dcm.engines.solution import Solution
from dcm.model.model import Model
from dcm.model.population import Population


def with_exact_rates(model: Model, solution: Solution) -> Solution:
    """Give a solution the exact rates of each of its draws, where summing over all classes is cheap enough.

    With many attributes or with covariates, the solution keeps whatever rates it has.
    """
    if model.q.n_attributes > MOST_ATTRIBUTES_FOR_EXACT_DRAWS or model.covariates is not None:
        return solution
    return replace(solution, rates=Population(model, solution.points(model), listed=True).rates_by_point())
