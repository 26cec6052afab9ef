"""The simulated errors of all of a model's values (see `dcm.assessment.linking.deviations`)."""

import numpy as np

from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.link import rows_in_public
from dcm.api.persons.skills import skills_of
from dcm.assessment.linking import deviations
from dcm.assessment.linking.deviations import N_DRAWS, Deviations
from dcm.data.sparse_log import of_persons, tally
from dcm.errors import InputError
from dcm.inference.errors.statistics import CellProbabilities, simulated_per_draw
from dcm.inference.errors.uncertainty import USUAL_LEVEL
from dcm.limits import SMALLEST_GROUP

_UNINFORMED = 0.29  # the standard deviation of a probability of which nothing is known


def errors_of(parts: FitParts) -> Deviations | None:
    """Give simulated errors of the estimates, from the model's own sample and its fixed items' calibration.

    The result is None if the model does not know its own errors.
    """
    own = parts.facts.own_errors
    if own is None and parts.persons is None and parts.solution.draws is not None:  # a file of an earlier release
        own = own_errors(parts)
    return None if own is None else own.plus(parts.facts.link_errors)


def own_errors(parts: FitParts) -> Deviations | None:
    """Simulate the errors that come from the model's own sample. The rates of a small group get none."""
    if not parts.options.has_likelihood or parts.facts.n_persons < SMALLEST_GROUP:
        return None
    is_shown = ~parts.facts.withheld if parts.persons is None else parts.persons.members >= SMALLEST_GROUP
    has_draws = parts.solution.draws is not None and parts.options.has_posterior(parts.facts.is_weighted)
    try:
        found = (_from_draws if has_draws else _from_roots)(parts, is_shown, _generator(parts))
    except InputError:  # The model is too large for an information matrix, or a survey's persons are gone.
        return None
    return found.rounded()


def _generator(parts: FitParts) -> np.random.Generator:
    """Return the random generator for simulating a model's errors, seeded by its answers or else by its estimates.

    The errors of different calibrations must be independent, even if they were fitted with the same `seed`.
    """
    if parts.persons is None:
        return np.random.default_rng(np.round(parts.eta * 1e4).astype(int))
    responses = parts.persons.problem.responses
    return np.random.default_rng(
        np.asarray(tally(of_persons(responses.answers, rows_in_public(responses)), 0, True), int)
    )


def _like_eta(parts: FitParts, by_cell: np.ndarray) -> np.ndarray:
    items = parts.model.items
    return by_cell[:, items.cell_of[items.stand_in]]


def _from_roots(parts: FitParts, is_shown: np.ndarray, rng: np.random.Generator) -> Deviations:
    """Simulate errors of the items and mastery rates from an information matrix or from replicate weights.

    Only the groups that `is_shown` marks get errors for their rates.
    """
    is_sampled = parts.options.has_posterior(parts.facts.is_weighted)
    source = parts.sample.errors.choose("expected" if is_sampled else "auto")
    cells, rates = source.of(CellProbabilities(parts.model, parts.solution)), source.of(parts.groups.rates())
    assert cells.root is not None and rates.root is not None
    shown_rates = rates.root * is_shown.repeat(parts.q.n_attributes)[:, None]
    se = np.nan_to_num(np.concatenate([cells.se, np.linalg.norm(shown_rates, axis=1)]))
    errors = deviations.stretched(deviations.from_root(np.nan_to_num(np.vstack([cells.root, shown_rates])), rng), se)
    by_cell, of_rates = np.hsplit(errors, [len(cells.se)])
    is_unknown = ~(cells.se < _UNINFORMED)
    by_cell[:, is_unknown] = _UNINFORMED * rng.standard_normal((N_DRAWS, int(is_unknown.sum())))
    nothing = Deviations.of_nothing(parts.model, has_degrees=False)
    return nothing._replace(eta=_like_eta(parts, by_cell), rates=of_rates.reshape(nothing.rates.shape))


def _from_draws(parts: FitParts, is_shown: np.ndarray, rng: np.random.Generator) -> Deviations:
    """Simulate errors of the items and mastery rates from a sampler's draws.

    The draws are scaled to the standard errors that the model reports, which allow for any survey design.

    Only the groups that `is_shown` marks get errors for their rates.
    """
    model, degrees, order = parts.model, parts.estimates.degrees, rng.permutation(N_DRAWS)
    assert parts.solution.draws is not None
    draws = parts.solution.draws[np.arange(N_DRAWS) * len(parts.solution.draws) // N_DRAWS].astype(float)
    source = (parts.errors if parts.persons is None else parts.persons.errors).choose()
    cells = np.nan_to_num(source.of(CellProbabilities(model, parts.solution)).se)
    eta = deviations.from_draws(draws[:, : len(parts.eta)], order)
    found = Deviations.of_nothing(model, degrees is not None)._replace(
        eta=deviations.stretched(eta, _like_eta(parts, cells[None])[0])
    )
    if degrees is None:
        statistic, simulated = parts.groups.rates(), simulated_per_draw(model)
        rates = np.array([statistic.at(model, model.unflatten(row), simulated) for row in draws])
    else:
        rates, skills = degrees.rates, degrees.model
        # The curves have no design effects of their own, so they take the typical one of the binary items.
        ratios = (deviations.standard_errors(found.eta) / deviations.standard_errors(eta).clip(1e-9))[found.eta.any(0)]
        factor = np.median(ratios) if parts.facts.has_design and len(ratios) else 1.0
        curves, thresholds = (factor * deviations.from_draws(own, order) for own in (skills.items, skills.thresholds))
        found = found._replace(curves=curves, thresholds=thresholds)
    rates = deviations.from_draws(rates, order).reshape(found.rates.shape)
    return found._replace(rates=deviations.stretched(rates, _own_errors_of_rates(parts) * is_shown[:, None]))


def _own_errors_of_rates(parts: FitParts) -> np.ndarray:
    """Give the (groups, K) standard errors of the mastery rates, without the part due to fixed items' calibration."""
    reported = skills_of(parts).mastery_rate_intervals(USUAL_LEVEL, "auto")["se"].to_numpy()
    variances, inherited = np.nan_to_num(reported).reshape(parts.model.n_groups, -1) ** 2, parts.facts.link_errors
    if inherited is not None:
        variances -= deviations.standard_errors(inherited.rates) ** 2
    return np.asarray(np.sqrt(variances.clip(0)))
