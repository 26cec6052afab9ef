"""A model with the values of its parameters. Nothing here refers to a person."""

from dataclasses import dataclass
from functools import cached_property

from dcm.api.error_sources import TraceSummary
from dcm.assessment.linking.drift import AnchorTests
from dcm.degrees.choice import Degrees
from dcm.degrees.population import SkillPopulation
from dcm.engines.solution import Solution
from dcm.estimators.base import Estimator
from dcm.model.given_values import Values
from dcm.model.model import Model
from dcm.model.population import Population


@dataclass(eq=False)
class Estimates:
    """What an estimator was asked to do, and what it found.

    A field that is None by default is an optional part. To have one stored in files and in a study's rows, list it in
    `saving.schema.OPTIONAL_PARTS`. If it has values by group, pool them in `privacy.pooling.with_groups_pooled` too.
    """

    model: Model
    solution: Solution
    options: Estimator  # with every choice made
    automatic: tuple[str, ...] = ()  # the names of the options that "auto" chose
    trace_summary: TraceSummary | None = None  # a study stores this in place of a sampler's trace
    degrees: Degrees | None = None  # if the skills come in degrees, this part speaks for the persons and the groups
    drift: AnchorTests | None = None  # the tests by which drift="free" chose the items that it freed
    bank: Values | None = None  # all that was given as `fixed`, with its errors; a study's rows do not repeat it

    @cached_property
    def population(self) -> Population:
        """The distribution of profiles in each group under the binary model."""
        return self.options.population(self.model, self.solution)

    @cached_property
    def reported_population(self) -> Population:
        """The distribution of profiles that the tables show, which follows the skills' degrees if there are any."""
        return self.population if self.degrees is None else SkillPopulation(self.model, self.degrees, self.options.seed)
