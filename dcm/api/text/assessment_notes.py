"""What a reader should know of a fit's steps, occasions, covariates and survey design."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dcm.data import QMatrix
from dcm.limits import SMALLEST_GROUP
from dcm.messages import listing

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit

_FEW_CLUSTERS = 15  # degrees of freedom


# OLD NAME, until its users have switched to `q.coding`.
def sizes(q: QMatrix) -> str:
    return q.coding.describe()


def assessment_notes(fit: Fit) -> list[str]:
    covariates, notes = fit.model.covariates, fit.q.coding.notes()
    if covariates is not None:
        against = [f"{column}={category}" for column, category in covariates.references]
        notes.append(
            f"Each person's mastery probabilities rest on {listing(covariates.columns)} as well as on the answers."
            + f" Categories are compared with {listing(against)}." * bool(against)
        )
        of_persons = covariates.values(fit.problem.responses)
        apart = [(of_persons != end).sum(axis=0) for end in (of_persons.min(axis=0), of_persons.max(axis=0))]
        if (rare := np.minimum(*apart) < SMALLEST_GROUP).any():
            notes.append(
                f"The effects of {listing(np.array(covariates.names)[rare])} rest on fewer than {SMALLEST_GROUP} "
                "persons, and show their results. Merge such a category with another before you pass the fit on."
            )
    return notes + _design_notes(fit)


def _design_notes(fit: Fit) -> list[str]:
    if (design := fit.design) is None:
        assumed = (
            "Errors and tests allow for the weights, but assume that persons were sampled one by one. For a sample of "
            "schools or classes they are too small: give cluster, jackknife or replicate_weights."
        )
        return [assumed] * fit.is_weighted
    notes = [f"Errors and tests allow for the survey's design: {design.describe()}."]
    if design.dof < _FEW_CLUSTERS:
        notes.append(f"The design has few degrees of freedom ({design.dof}), so its errors are themselves uncertain.")
    if lone := [name for name, dof in zip(fit.model.groups, design.group_dof, strict=False) if not dof]:
        notes.append(f"These groups lie within one cluster, so their rates have no errors: {listing(lone)}.")
    return notes
