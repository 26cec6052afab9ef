"""One population for everybody, so that a person's result rests on their answers and not on their background.

It is the mixture of the groups g by their shares s_g, and of the values x that the covariates take within each:

    P(α) = Σ_g s_g Σ_x P(x | g) P(α | x, g)

Where the classes can be listed, this is computed exactly, for each draw of a posterior.

Otherwise the regressions are kept, and the background is moved into their trait. Attribute k has the offset
o_k = b_gk + β_gk·x, which over all persons has the mean m and the covariance S. With the trait's slopes a, the latent
part of the logits has the covariance a aᵀ + S. Its first principal component gives the new slopes. The variance d_k
that remains flattens the whole regression by the factor 1 / √(1 + 0.346 d_k), as a normal term does in a logistic one.
"""

from dataclasses import replace

import numpy as np

from dcm.api.parts.estimates import Estimates
from dcm.api.privacy.pooling import regression_places
from dcm.engines.posterior.mastery import MOST_ATTRIBUTES_FOR_EXACT_DRAWS
from dcm.kernels.predictors import TRAIT
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.model.covariates import Support, covariance_of
from dcm.model.model import Model
from dcm.model.parameters import Parameters
from dcm.model.population import spaced
from dcm.model.structure.regression import Regression

_FLATTENING = (16 * 3**0.5 / (15 * np.pi)) ** 2
_LISTING_COST, _FEWEST_DRAWS = 3e8, 32  # the cost is in the units of Structure.cost


def has_background(model: Model) -> bool:
    """Tell whether the model expects different profiles of different persons, before it sees their answers."""
    return bool(model.groups) or model.covariates is not None


def common_population(estimates: Estimates, shares: np.ndarray) -> Estimates:
    """Give the same items with one population, which has no groups or covariates. The groups' `shares` sum to 1."""
    model, solution, options = estimates.model, estimates.solution, estimates.options
    most_listed = MAX_ENUMERATED_ATTRIBUTES if solution.draws is None else MOST_ATTRIBUTES_FOR_EXACT_DRAWS
    is_listed = options.maximises or model.q.n_attributes <= most_listed or not isinstance(model.structure, Regression)
    points = solution.points(model)
    if is_listed:
        options = options.changed(attributes="saturated")
        points = list(spaced(points, max(_LISTING_COST / (model.listing_cost * model.n_groups), _FEWEST_DRAWS)))

    def mixed(point: Parameters) -> np.ndarray:
        population = shares @ model.class_probabilities(point) if is_listed else one_regression(model, point, shares)
        return np.concatenate([point.eta, population])

    common = options.model_for(model.structure.q, round(model.structure.n_persons * model.n_groups), ())
    common = replace(common, q=model.q, items=model.items)  # The model of a bank has more items than the options know.
    mixture = replace(
        solution,
        parameters=common.unflatten(mixed(solution.parameters)),
        draws=None if solution.draws is None else np.array([mixed(point) for point in points]),
        trace=None,
        rates=None if solution.rates is None else (shares @ solution.rates)[:, None],
    )
    return Estimates(common, mixture, options)


def one_regression(model: Model, point: Parameters, shares: np.ndarray) -> np.ndarray:
    """Give the coefficients, without covariates, that approximate the mixture of the groups' regressions."""
    structure = model.structure
    assert isinstance(structure, Regression)
    intercepts, slopes = regression_places(structure)
    no_covariates = (Support(np.zeros((1, 0)), np.ones(1)),) * model.n_groups
    supports = no_covariates if model.covariates is None else model.covariates.supports
    groups = list(zip(point.attributes, supports, shares, strict=True))
    offsets = np.concatenate([own[intercepts] + support.points @ own[slopes].T for own, support, _ in groups])
    weights = np.concatenate([share * support.shares for _, support, share in groups])
    coefficients, covariance = shares @ point.attributes, covariance_of(offsets, weights)
    coefficients[intercepts] = weights @ offsets
    left_over = covariance.diagonal()
    if structure.has_trait:
        of_trait = structure.predictors == TRAIT
        by_group = point.attributes[:, of_trait]
        covariance = covariance + by_group.T * shares @ by_group
        variances, directions = np.linalg.eigh(covariance)
        loadings = directions[:, -1] * np.sqrt(variances[-1])
        coefficients[of_trait] = loadings if loadings.sum() >= 0 else -loadings
        left_over = covariance.diagonal() - loadings**2
    return np.delete(coefficients / np.sqrt(1 + _FLATTENING * left_over)[structure.rows], slopes.ravel())
