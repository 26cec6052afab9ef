"""The options of a model whose estimator cannot be run here.

Either no estimator made the model, as with `dcm.from_table`, or a user's own did, whose class is not imported.
"""

from typing import Any, NamedTuple, Self

from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.base import Estimator


class Traits(NamedTuple):
    """What must be known of an estimator to use its estimates without it."""

    maximises: bool = False
    has_likelihood: bool = True
    has_posterior: tuple[bool, bool] = (False, False)  # without weights, and with them
    scores_its_own_way: bool = False


class AbsentEstimator(Estimator):
    """A stand-in that builds the model and scores persons, but fits nothing. `method` is "" if there never was one."""

    method: str = ""
    traits: Traits = Traits()
    own_options: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies defaults)

    @classmethod
    def with_options(cls, options: dict[str, Any], traits: Traits) -> Self:
        """Build a stand-in for an estimator that cannot be run here, from its saved `options` and `traits`."""
        shared = {name: value for name, value in options.items() if name in Estimator.model_fields}
        own = {name: value for name, value in options.items() if name not in shared}
        return cls(**shared, traits=traits, own_options=own)

    @property
    def maximises(self) -> bool:  # type: ignore[override]
        return self.traits.maximises

    @property
    def has_likelihood(self) -> bool:  # type: ignore[override]
        return self.traits.has_likelihood

    def has_posterior(self, weighted: bool) -> bool:
        return self.traits.has_posterior[weighted]

    def mastery(self, problem: Problem, solution: Solution) -> Any:
        if self.traits.scores_its_own_way:
            raise self._refusal("scores persons in a way of its own")
        return super().mastery(problem, solution)

    def run(self, problem: Problem, runner: Runner) -> Solution:
        raise self._refusal("would have to fit the model again for this step")

    def _refusal(self, reason: str) -> InputError:
        return InputError(
            f"Method {self.method} {reason}. Import the module that defines it before you load the model."
        )


def options_and_traits(options: Estimator) -> tuple[dict[str, Any], Traits]:
    """Describe an estimator in plain values, from which `AbsentEstimator.with_options` can stand in for it."""
    if isinstance(options, AbsentEstimator):
        return options.model_dump(exclude={"traits", "own_options"}) | options.own_options, options.traits
    posterior = options.has_posterior(False), options.has_posterior(True)
    own_way = type(options).mastery is not Estimator.mastery
    return options.model_dump(), Traits(options.maximises, options.has_likelihood, posterior, own_way)
