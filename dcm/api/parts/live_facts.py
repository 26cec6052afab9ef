"""The facts about a sample whose persons are at hand."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from dcm.api.parts.calibration_errors import own_errors
from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.sample import FittedSample
from dcm.api.tables import latent_tables, transitions
from dcm.api.text.notes import notes_on
from dcm.assessment.linking.deviations import Deviations
from dcm.assessment.linking.drift import AnchorTests
from dcm.engines import counted_persons
from dcm.inference.analysis import estimable


def parts_with_persons(sample: FittedSample) -> FitParts:
    """Build the `FitParts` of a fit that holds its persons, without hiding the results of small groups."""
    return FitParts(sample.estimates, LiveFacts(sample), sample)


class LiveFacts:
    """This class computes a fit's facts about its sample, such as the log-likelihood, from its persons.

    Some cost a whole fit, so each waits until it is asked for. `SampleFacts` says what each one means.
    """

    def __init__(self, sample: FittedSample) -> None:
        self._sample = sample
        self.n_persons = sample.problem.responses.n_persons
        self.withheld = np.zeros(sample.model.n_groups, dtype=bool)

    @property
    def _parts(self) -> FitParts:
        return FitParts(self._sample.estimates, self, self._sample)

    @property
    def is_weighted(self) -> bool:
        return self._sample.is_weighted

    @property
    def has_design(self) -> bool:
        return self._sample.design is not None

    @property
    def group_sizes(self) -> np.ndarray:
        return self._sample.group_sizes

    @cached_property
    def measured(self) -> np.ndarray:
        return counted_persons.measured(self._sample.problem.responses, self._sample.model.q)

    @property
    def determined(self) -> np.ndarray:
        return self._sample.analysis.determined if self._sample.options.has_likelihood else self.measured

    @cached_property
    def estimable(self) -> np.ndarray:
        parts = self._parts
        return estimable(self._sample.problem, parts.eta, parts.pi if parts.options.maximises else None)

    @property
    def loglik(self) -> float:
        return self._sample.maximum.marginal[0]

    @property
    def loglik_mcse(self) -> float:
        return self._sample.maximum.marginal[1]

    @property
    def loglik_at_estimates(self) -> float:
        return self._sample.marginal[0]

    @property
    def best_loglik(self) -> float:
        return self._sample.best_maximum.marginal[0]

    @cached_property
    def n_parameters(self) -> int:
        model, maximiser = self._sample.model, self._sample.maximiser
        return (maximiser.model_like(model, self.n_persons) if maximiser else model).n_parameters

    @property
    def maximum_attributes(self) -> str:
        return self._sample.maximiser.attributes if self._sample.maximiser else ""

    @cached_property
    def notes(self) -> list[str]:
        return notes_on(self._parts, self.withheld)

    @cached_property
    def derived(self) -> dict[str, Any]:
        sample, degrees = self._sample, self._sample.estimates.degrees
        if degrees is None:
            return transitions.with_errors(self._parts.groups, sample.errors)
        own = partial(latent_tables.population_statistic, problem=sample.problem, degrees=degrees, design=sample.design)
        return transitions.derived_from(self._parts.groups, own)

    @cached_property
    def anchor_tests(self) -> AnchorTests | None:
        link = self._sample.link
        return self._sample.estimates.drift or (None if link is None else link.tests(link.drifted))

    @cached_property
    def own_errors(self) -> Deviations | None:
        return own_errors(self._parts)

    @property
    def link_errors(self) -> Deviations | None:
        return None if self._sample.link is None else self._sample.link.errors

    @property
    def group_dof(self) -> np.ndarray | None:
        return None if self._sample.design is None else self._sample.design.group_dof
