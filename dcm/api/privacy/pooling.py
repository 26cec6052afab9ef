"""Turn estimates into others, from which the results of no set of under five persons can be read."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dcm.api.parts.estimates import Estimates
from dcm.api.parts.sample import FittedSample
from dcm.api.privacy.rare_categories import Merging, merged_categories
from dcm.engines.solution import Solution, traced
from dcm.kernels.predictors import CONSTANT
from dcm.limits import SMALLEST_GROUP
from dcm.model.covariates import Covariates, Support
from dcm.model.model import Model
from dcm.model.structure.regression import Regression

ByGroup = Callable[[np.ndarray], np.ndarray]  # changes attribute parameters, whose last two axes are (groups, size)


class PooledEstimates(NamedTuple):
    """A sample's estimates as they may be passed on, and what was done to them."""

    estimates: Estimates  # the sample's own object if nothing had to change
    withheld: np.ndarray  # for each group, whether it was too small
    shares: np.ndarray  # of the groups in the population that is shown
    merging: Merging | None  # of the covariates' rare categories, if there were any


def pooled(sample: FittedSample) -> PooledEstimates:
    """Merge the rare categories of covariates, and give the small groups the values of the others."""
    estimates, merging = _with_categories_merged(sample)
    withheld = (sample.members > 0) & (sample.members < SMALLEST_GROUP)
    shares = np.where(withheld, 0, sample.group_sizes)
    shares = shares if shares.any() else sample.group_sizes
    shares = shares / shares.sum()
    if sample.members.sum() < SMALLEST_GROUP:
        estimates = _with_neutral_population(estimates)
    return PooledEstimates(with_groups_pooled(estimates, withheld, shares), withheld, shares, merging)


def with_groups_pooled(estimates: Estimates, withheld: np.ndarray, shares: np.ndarray) -> Estimates:
    """Replace the population of each `withheld` group by the mean of the others', so that it shows nobody.

    `shares` weights the groups in that mean, and is 0 for those withheld.
    """
    if not withheld.any():
        return estimates
    if (covariates := estimates.model.covariates) is not None:
        # The centre and scale of all persons, less the other groups' moments, would be the withheld persons' own.
        largest = covariates.supports[shares.argmax()]
        supports = tuple(largest if hidden else own for hidden, own in zip(withheld, covariates.supports, strict=True))
        estimates = _recoded(estimates, _standardised(replace(covariates, supports=supports), shares))

    def mean_for_withheld(by_group: np.ndarray) -> np.ndarray:
        return np.where(withheld[:, None], (shares @ by_group)[..., None, :], by_group)

    def zero_for_withheld(by_group: np.ndarray) -> np.ndarray:
        return np.where(withheld[:, None], 0, by_group)  # a trace that stands still is not diagnosed

    solution = _changed(estimates.model, estimates.solution, mean_for_withheld, zero_for_withheld)
    if solution.rates is not None:
        solution.rates = mean_for_withheld(solution.rates)
    # Of the skills in degrees, only the rates show a tiny group (see `dcm.degrees.calibration`).
    degrees = estimates.degrees and estimates.degrees._replace(rates=mean_for_withheld(estimates.degrees.rates))
    return replace(estimates, solution=solution, degrees=degrees)


def _with_categories_merged(sample: FittedSample) -> tuple[Estimates, Merging | None]:
    covariates, responses = sample.model.covariates, sample.problem.responses
    if covariates is None:
        return sample.estimates, None
    merging, values = merged_categories(covariates, responses)
    if not merging.hidden.any():
        return sample.estimates, None
    # The old distribution is not kept, since it ties a rare category to its members' other covariates.
    distributed = covariates.over(replace(responses, covariates=values, covariate_terms=covariates.terms))
    return _recoded(sample.estimates, distributed, merging), merging


def _with_neutral_population(estimates: Estimates) -> Estimates:
    """Return the estimates with their distribution of profiles reset to neutral values, which reveal nobody.

    This serves a sample that is too small as a whole, where a small group has no others to be pooled with.
    """
    model = estimates.model
    if (covariates := model.covariates) is not None:
        zeros = np.zeros(len(covariates.terms))
        supports = (Support(zeros[None], np.ones(1)),) * model.n_groups
        model = replace(model, covariates=replace(covariates, centre=zeros, scale=zeros + 1, supports=supports))

    def neutral(by_group: np.ndarray) -> np.ndarray:
        return np.broadcast_to(model.structure.start(), by_group.shape)

    solution = _changed(model, estimates.solution, neutral, neutral)
    if solution.rates is not None:
        solution.rates = np.full_like(solution.rates, 0.5)
    return replace(estimates, model=model, solution=solution, degrees=None)


def _standardised(covariates: Covariates, shares: np.ndarray) -> Covariates:
    """Standardise the covariates anew, by their mean and SD over all groups weighted by these `shares`."""
    points = np.concatenate([own.points for own in covariates.supports])
    weights = np.concatenate([share * own.shares for share, own in zip(shares, covariates.supports, strict=True)])
    mean = weights @ points
    spread = np.sqrt(weights @ (points - mean) ** 2)
    spread = np.where(spread > 1e-6, spread, 1 / covariates.scale)  # a constant gets the scale 1
    return replace(
        covariates,
        centre=covariates.centre + covariates.scale * mean,
        scale=covariates.scale * spread,
        supports=tuple(Support((own.points - mean) / spread, own.shares) for own in covariates.supports),
    )


def regression_places(structure: Regression) -> tuple[np.ndarray, np.ndarray]:
    """Give the places, among one group's parameters, of the (K,) intercepts and the (K, D) covariates' slopes."""
    slopes = np.flatnonzero(structure.predictors >= structure.attribute_columns.stop)
    return np.flatnonzero(structure.predictors == CONSTANT), slopes.reshape(structure.k, -1)


def _recoded(estimates: Estimates, new: Covariates, merging: Merging | None = None) -> Estimates:
    """Rewrite the regressions for covariates with another centre and scale, and perhaps with merged categories."""
    model, old = estimates.model, estimates.model.covariates
    assert old is not None and isinstance(model.structure, Regression)
    matrices, shifts, _ = merging or Merging.of_nothing(model.n_groups, len(old.terms))
    intercepts, slopes = regression_places(model.structure)

    def rewritten(by_group: np.ndarray) -> np.ndarray:
        result = by_group.astype(float)
        effects = result[..., slopes] / old.scale  # (..., G, K, D) per unit of each covariate
        merged = effects @ matrices
        result[..., intercepts] += (effects @ (shifts - old.centre)[:, :, None])[..., 0] + merged @ new.centre
        result[..., slopes] = merged * new.scale
        return result

    solution = _changed(model, estimates.solution, rewritten, rewritten)
    return replace(estimates, model=replace(model, covariates=new), solution=solution)


def _changed(model: Model, solution: Solution, change: ByGroup, change_trace: ByGroup) -> Solution:
    """Return a copy of a solution in which a function has transformed the groups' attribute parameters.

    `change` is applied to the estimates and the draws, and `change_trace` to the sampler's trace.
    """
    n_eta = len(solution.parameters.eta)

    def applied(change: ByGroup, flat: np.ndarray, n_items: int) -> np.ndarray:
        items, attributes = np.split(flat, [n_items], axis=-1)
        if not attributes.shape[-1]:  # a trace leaves them out where they are many
            return flat
        changed = change(attributes.reshape(*flat.shape[:-1], model.n_groups, model.structure.size))
        return np.concatenate([items, changed.reshape(attributes.shape)], axis=-1, dtype=flat.dtype)

    draws, trace, n_cells = solution.draws, solution.trace, int((traced(model) < n_eta).sum())
    return replace(
        solution,
        parameters=model.unflatten(applied(change, solution.parameters.flat(), n_eta)),
        draws=None if draws is None else applied(change, draws, n_eta),
        trace=None if trace is None else applied(change_trace, trace, n_cells),
    )
