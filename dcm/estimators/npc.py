"""Classify each person into the profile whose ideal answers are nearest to the person's (Chiu and Douglas, 2013).

    profile of person n = argmin_α Σ_j weight_j × penalty × |y_nj − ideal_j(α)|

Ideal answers follow the disjunctive rule for DINO items, and the conjunctive rule for all others. The penalty may
differ between guesses and slips. The fit's success probabilities and class probabilities are the shares found among the
persons so classified.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from dcm.data import MISSING, all_profiles, permitted
from dcm.engines.counted_persons import groups_of, weights_of
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner, Tick, no_tick
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.estimators.size import Size, refuse_many_classes
from dcm.model.model import Model
from dcm.model.options import plain
from dcm.model.parameters import Parameters

Distance = Annotated[Literal["hamming", "weighted"], BeforeValidator(plain)]
Penalty = Annotated[float, Field(ge=1e-3, le=1e3)]

_TIE = 1e-9
_CLASSES_AT_ONCE, _PERSONS_AT_ONCE = 1024, 2048


def nearest(problem: Problem, costs: np.ndarray, tick: Tick = no_tick) -> np.ndarray:
    """Return for each person the permitted profile of least cost, with shape (N, K).

    `costs` has two rows like eta, with the cost of a wrong and of a right answer. Of tied profiles the one with the
    fewest attributes is chosen, and then the first, as in MAP classification.
    """
    q, answers = problem.model.q, problem.responses.answers
    profiles = all_profiles(q.n_attributes)
    profiles = profiles[permitted(profiles, problem.model.prerequisites)]
    profiles = profiles[np.argsort(profiles.sum(axis=1), kind="stable")]
    least, best = np.full(len(answers), np.inf), np.zeros(len(answers), dtype=np.int64)
    for first in range(0, len(profiles), _CLASSES_AT_ONCE):
        table = np.hstack(list(costs[:, q.groups_of(profiles[first : first + _CLASSES_AT_ONCE])]))
        for start in range(0, len(answers), _PERSONS_AT_ONCE):
            part = slice(start, start + _PERSONS_AT_ONCE)
            distances = np.hstack([answers[part] == 0, answers[part] == 1]).astype(float) @ table.T
            lowest = distances.min(axis=1)
            nearer = lowest < least[part] - _TIE
            np.copyto(best[part], first + (distances <= lowest[:, None] + _TIE).argmax(axis=1), where=nearer)
            np.copyto(least[part], lowest, where=nearer)
            tick(f"profile {first} of {len(profiles)}")
    return profiles[best]


def answer_counts(problem: Problem, profiles: np.ndarray) -> np.ndarray:
    """Count the weighted right answers and all answers by latent group, given the profiles, as two rows like eta."""
    q, answers, weights = problem.model.q, problem.responses.answers, weights_of(problem.responses)
    size = q.offsets[-1]
    counts = np.zeros((MISSING + 1) * size)
    for start in range(0, len(answers), _PERSONS_AT_ONCE):
        part = slice(start, start + _PERSONS_AT_ONCE)
        places = q.groups_of(profiles[part]) + size * answers[part].astype(np.int64)
        counts += np.bincount(places.ravel(), weights[part].repeat(q.n_items), len(counts))
    return counts.reshape(-1, size)[1::-1].cumsum(axis=0)


def shares_right(model: Model, counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Turn `answer_counts` into shares of right answers, laid out like eta, under the items' constraints and priors.

    A latent group without answers takes its value from `otherwise`.
    """
    shares = np.empty(len(otherwise))
    model.items.maximise(counts.flatten(), otherwise, shares, model.items.work_space())
    return shares


class Nonparametric(Estimator):
    """The base of the methods that classify by distance. Their `Solution.scoring` holds the costs for `nearest`."""

    has_likelihood = False
    needs_ordinary_items = True

    monotone: bool = False

    def structure_for(self, size: Size) -> str:
        return "saturated"

    def resolved(self, size: Size) -> Estimator:
        refuse_many_classes(self.name, size)
        if self.attributes not in ("auto", self.structure_for(size)):
            raise InputError(f"Method {self.name} assumes no distribution of profiles. Leave attributes out.")
        return super().resolved(size)

    def solution(self, problem: Problem, profiles: np.ndarray, costs: np.ndarray, empty: np.ndarray) -> Solution:
        """Make the `Solution` whose success and class probabilities are the shares among persons with these profiles.

        A latent group without members takes its probability from `empty`. The `costs` of wrong and right answers are
        kept in the solution, so that `nearest` can classify further persons.
        """
        model, responses = problem.model, problem.responses
        classes = profiles @ (1 << np.arange(model.q.n_attributes)) + groups_of(responses) * model.structure.size
        sizes = np.bincount(classes, weights_of(responses), model.n_groups * model.structure.size)
        sizes = sizes.reshape(model.n_groups, -1)
        eta = shares_right(model, answer_counts(problem, profiles), empty)
        return Solution(Parameters(eta, sizes / sizes.sum(axis=1, keepdims=True)), True, 1, scoring=costs)

    def mastery(self, problem: Problem, solution: Solution) -> np.ndarray:
        """Return each person's nearest profile as (N, K) values of 0 or 1, in place of probabilities of mastery.

        A person without any answer gets the mastery rates of their group.
        """
        if solution.scoring is None or solution.scoring.shape != (2, len(solution.parameters.eta)):
            raise InputError("This model is damaged: it has lost its ideal answers.")
        mastery = nearest(problem, solution.scoring).astype(float)
        if (blank := (problem.responses.answers == MISSING).all(axis=1)).any():
            mastery[blank] = self.population(problem.model, solution).rates()[groups_of(problem.responses)[blank]]
        return mastery

    def notes(self, solution: Solution) -> list[str]:
        shares = "Mastery is a call of 0 or 1, and all probabilities are shares among the persons as classified."
        return [*solution.notes, shares]

    def seconds(self, size: Size) -> float:
        return 1e-3 + size.n * (2e-8 * size.n_items + size.classes * (3e-9 + 1e-10 * size.n_items))


def _rule(model: str) -> str:
    """Name the rule, dina or dino, that gives the ideal answers for an item of this model."""
    return model if model == "dino" else "dina"


class Npc(Nonparametric):
    """Nonparametric classification, in one pass over the persons."""

    name = "npc"

    distance: Distance = Field("hamming", description="hamming, or weighted by 1 / p(1 - p) for an item's share right.")
    guess_penalty: Penalty = Field(1.0, description="The factor on the distance of a right answer that is not ideal.")
    slip_penalty: Penalty = Field(1.0, description="The factor on the distance of a wrong answer that is not ideal.")

    def resolved(self, size: Size) -> Estimator:
        if self.start is not None:
            raise InputError("start has no effect under method npc, which does not iterate. Leave it out.")
        rules = _rule(self.model) if isinstance(self.model, str) else tuple(map(_rule, self.model))
        return super().resolved(size).changed(model=rules)

    def _item_weights(self, problem: Problem) -> np.ndarray:
        """Return each item's weight in the distance: 1, or 1 / p(1 − p) for its share right p if that varies."""
        answers, weights = problem.responses.answers, weights_of(problem.responses)
        if self.distance == "hamming":
            return np.ones(answers.shape[1])
        right, wrong = weights @ (answers == 1), weights @ (answers == 0)
        return np.divide((right + wrong) ** 2, right * wrong, out=np.zeros(len(right)), where=right * wrong > 0)

    def run(self, problem: Problem, runner: Runner) -> Solution:
        items = problem.model.items
        ideal = np.where(items.height % 1 > 0, items.constraints.impose(items.height.copy()), items.height)
        costs = np.array([self.slip_penalty * ideal**2, self.guess_penalty * (1 - ideal) ** 2])
        costs *= self._item_weights(problem)[items.item_of]
        return self.solution(problem, nearest(problem, costs, runner.tick), costs, items.bounded(ideal))
