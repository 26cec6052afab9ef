"""How a model's bank, its tests of anchors and its simulated errors are stored. What is read back is checked."""

from typing import Any

import numpy as np

from dcm.assessment.linking.deviations import N_DRAWS, Deviations
from dcm.assessment.linking.drift import AnchorTests
from dcm.model.given_values import Values
from dcm.model.model import Model


def to_fields(record: AnchorTests | Deviations) -> dict[str, np.ndarray]:
    """Give a record's arrays by name. Errors have been rounded to half precision, so storing them so loses nothing."""
    return {
        name: own.astype(np.float16) if isinstance(record, Deviations) else own
        for name, own in record._asdict().items()
    }


def tests_from(stored: dict[str, Any], model: Model) -> AnchorTests:
    """Read the tests of the anchors, which have a value for each of the user's items."""
    tests = AnchorTests(**stored)
    if any(own.shape != (len(model.q.coding.items),) for own in tests) or tests.freed.dtype != bool:
        raise ValueError("invalid tests of anchors")
    return tests


def errors_from(stored: dict[str, Any], model: Model) -> Deviations:
    """Rebuild the simulated errors of a model's estimates from their saved arrays, and check their shapes."""
    errors = Deviations(**{name: own.astype(float) for name, own in stored.items()})
    expected = Deviations.of_nothing(model, errors.curves.size > 0)
    if any(own.shape != like.shape or np.isnan(own).any() for own, like in zip(errors, expected, strict=True)):
        raise ValueError("invalid errors")
    return errors


def bank_from(stored: dict[str, Any], model: Model) -> Values:
    """Read the saved values of the items that were given as `fixed`.

    Their errors are laid out for the model's Q only as a check, which fails if they do not suit it.
    """
    bank = Values.model_validate(stored)
    bank.eta_errors(model.q, N_DRAWS)
    return bank
