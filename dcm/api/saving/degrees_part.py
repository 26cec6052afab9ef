"""This module saves and loads a fit's model of continuous skills.

The kernels trust shapes and values, so what is read back is checked.
"""

from typing import Any

import numpy as np

from dcm.degrees.choice import Degrees
from dcm.degrees.skill_model import SkillModel, SkillTest
from dcm.model.model import Model

_OWN_FIELDS = ("cuts", "rates", "at_random", "converged")


def to_fields(degrees: Degrees) -> dict[str, Any]:
    """Give the fields under which a model of continuous skills is saved.

    Its draws have already been rounded to single precision, so storing them so loses nothing.
    """
    draws = {name: own.astype(np.float32) for name, own in degrees.model.arrays().items()}
    return draws | {"coding": degrees.model.coding} | {name: getattr(degrees, name) for name in _OWN_FIELDS}


def from_fields(stored: dict[str, Any], model: Model) -> Degrees:
    arrays = {name: np.array(own, dtype=float, order="C") for name, own in stored.items() if name not in _OWN_FIELDS}
    skills = SkillModel(test := SkillTest.of(model.q), **arrays)
    degrees = Degrees(skills, *(stored[name] for name in _OWN_FIELDS))
    d, k, n_terms = skills.n_draws, model.q.n_attributes, skills.coefficients.shape[-1]
    shapes = {
        "items": (d, test.n_items, 5),
        "coefficients": (d, k, max(n_terms, skills.n_covariates + 3)),
        "offsets": (d, len(model.groups), k),
        "coding": (2, 0 if model.covariates is None else len(model.covariates.terms)),
        "centres": (d, k),
        "background": (k, skills.background.shape[-1]),
        "random_answers": (d, 2),
        "thresholds": (d, k),
    }
    for name, own in arrays.items():
        if own.shape != shapes[name] or np.isnan(own).any() or not d:
            raise ValueError(f"invalid {name}")
    if degrees.cuts.shape != (k,) or degrees.rates.shape != (d, model.n_groups, k):
        raise ValueError("invalid rates")
    return degrees
