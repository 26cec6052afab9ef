"""A model's bank: its own items, and those that it keeps from the calibrations that it was given as `fixed`."""

from dataclasses import replace

import numpy as np

from dcm.api.parts.calibration_errors import errors_of
from dcm.api.parts.estimates import Estimates
from dcm.api.parts.facts import StoredFacts
from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.link import curve_errors
from dcm.api.privacy.pooling import pooled
from dcm.assessment.linking.deviations import N_DRAWS, Deviations
from dcm.assessment.linking.joining import with_rows
from dcm.data import QMatrix
from dcm.degrees.choice import anchor_curves
from dcm.degrees.skill_model import SkillTest
from dcm.errors import InputError
from dcm.model.given_values import ItemValues, Values
from dcm.model.items.families import ITEM_MODELS
from dcm.model.model import build_model
from dcm.model.parameters import Parameters


def bank_q(parts: FitParts) -> QMatrix:
    """Give the model's Q, followed by those items of its bank that it can score. If there are none, it is `parts.q`."""
    bank, q = parts.estimates.bank, parts.q
    if bank is None or not parts.options.has_likelihood or parts.solution.scoring is not None:
        return q
    values, taken = {own.item: own for own in bank.items}, {own.item for own in bank.by_column(q, "fixed").values()}
    more = [
        rows
        for rows in bank.rows
        if taken.isdisjoint(rows.columns) and all(_suits(parts, values[name]) for name in rows.columns)
    ]
    return with_rows(q, more) if more else q


def _suits(parts: FitParts, values: ItemValues) -> bool:
    """Tell whether this model can use an item's stored values from the bank.

    The item may need only the model's attributes. It must have values for the model's kind of skills, binary or
    continuous, and for every profile that the model permits.
    """
    names = parts.q.once.attributes
    if not set(values.attributes) <= set(names) or (parts.estimates.degrees is not None and not values.degrees):
        return False
    needed = [names.index(name) for name in values.attributes]
    try:
        values.placed(list(values.attributes), parts.model.prerequisites[np.ix_(needed, needed)], ITEM_MODELS["gdina"])
    except InputError:  # It was calibrated under a hierarchy that this model lacks.
        return False
    return True


def own_columns(q: QMatrix, of_bank: QMatrix) -> np.ndarray:
    """Mark those columns of the bank's Q that belong to the model's own Q. At each occasion they come first."""
    return np.asarray(of_bank.coding.original_column < q.once.n_items)


def bank_of(parts: FitParts) -> FitParts:
    """Extend a model to all items of its bank, which holds the values of items from earlier calibrations.

    If the bank has no further items, `parts` itself is returned. Otherwise the result has no persons, and is only for
    scoring and for planning tests. Any draws have the calibrations' errors.
    """
    if (q := bank_q(parts)) is parts.q:
        return parts
    estimates, facts, bank = parts.estimates, parts.facts, parts.estimates.bank
    assert bank is not None
    sizes, withheld = facts.group_sizes, facts.withheld
    if parts.persons is not None:
        estimates, withheld, sizes, _ = pooled(parts.persons)
    items = build_model(q, attributes="independent", hierarchy=parts.options.hierarchy).items
    is_own = own_columns(parts.q, q)[items.item_of]
    eta = items.bounded(bank.eta(q, items.models, parts.model.prerequisites, "fixed"))
    eta[is_own] = parts.eta
    own_errors = errors_of(parts) or Deviations.of_nothing(parts.model, estimates.degrees is not None)
    errors = own_errors._replace(eta=bank.eta_errors(q, N_DRAWS)[:, items.stand_in])
    errors.eta[:, is_own] = own_errors.eta
    estimable = np.ones(len(eta), dtype=bool)
    estimable[is_own] = facts.estimable

    solution, draws = estimates.solution, estimates.solution.draws
    if draws is not None:
        drawn = (eta + _repeated(errors.eta, len(draws))).clip(items.bound, 1 - items.bound).astype(draws.dtype)
        drawn[:, is_own] = draws[:, : len(parts.eta)]
        draws = np.hstack([drawn, draws[:, len(parts.eta) :]])
    solution = replace(solution, parameters=Parameters(eta, solution.parameters.attributes), draws=draws, trace=None)
    extended = Estimates(replace(estimates.model, q=q, items=items), solution, estimates.options)
    if estimates.degrees is not None:
        extended, errors = _with_curves(extended, estimates, bank, errors)
    known = StoredFacts(
        n_persons=facts.n_persons,
        group_sizes=sizes,
        withheld=withheld,
        measured=facts.measured,
        determined=facts.measured,
        estimable=estimable,
        notes=[],
        derived={},
        own_errors=errors,
    )
    return FitParts(extended, known)


def _repeated(errors: np.ndarray, count: int) -> np.ndarray:
    return errors[np.arange(count) % len(errors)]


def _with_curves(extended: Estimates, own: Estimates, bank: Values, errors: Deviations) -> tuple[Estimates, Deviations]:
    """Extend a model of continuous skills to the further items of its bank, and its errors likewise.

    Each posterior draw gets those items' stored parameters plus a draw of their calibration's error.
    """
    assert own.degrees is not None
    q, skills, n_own = extended.model.q, own.degrees.model, own.model.q.once.n_items
    more = curve_errors(bank, q)[:, n_own:]
    curves = np.concatenate([skills.items, anchor_curves(bank, q)[n_own:] + _repeated(more, skills.n_draws)], axis=1)
    degrees = own.degrees._replace(model=replace(skills, test=SkillTest.of(q), items=curves))
    return replace(extended, degrees=degrees), errors._replace(curves=np.concatenate([errors.curves, more], axis=1))
