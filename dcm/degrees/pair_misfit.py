"""This module tests how well continuous skills reproduce the items' correlations, by `inference.checks.pair_fit`."""

from typing import cast

import numpy as np

from dcm.degrees.person_results import Scorer
from dcm.degrees.population import simulated_members
from dcm.degrees.rivals import examinees_of
from dcm.degrees.scoring import Scoring, in_blocks
from dcm.engines.posterior.interface import Posterior
from dcm.inference.checks.pair_fit import PairFit
from dcm.model.population import Profiles

_SIMULATED = 16_000


class _SkillsAsProfiles:
    """This adapter lets `PairFit`, which expects a posterior over binary profiles, judge a model of continuous skills.

    Each row that it passes off as a profile holds a person's K skills, then 0 if the person answers at random and else
    1, and then the number of the parameters' draw.
    """

    population_is_simulated = True

    def __init__(self, scorer: Scorer, binary: Posterior) -> None:
        self._scorer, self._model = scorer, binary.model
        self.q, self.responses, self.weights, self.members = binary.q, binary.responses, binary.weights, binary.members
        self.n_persons, self.missingness = binary.n_persons, binary.missingness

    def population(self, group: int) -> Profiles:
        skills, rng, rows = self._scorer.model, np.random.default_rng(self._scorer.seed), []
        for draw, own in simulated_members(skills, self._model, group, _SIMULATED, self._scorer.seed):
            rows.append(_rows(own, rng.random(len(own)) >= skills.random_answers[draw, 0], draw))
        return Profiles(everyone := np.concatenate(rows), np.full(len(everyone), 1 / len(everyone)))

    def drawn_profiles(self, count: int) -> np.ndarray:
        def work(scoring: Scoring, _: np.ndarray) -> np.ndarray:
            states = np.array([_rows(scoring.skills(), scoring.attentive(), draw) for draw in scoring.states(1)])
            return states[np.arange(count) * len(states) // count]

        model, seed, threads = self._scorer
        return np.concatenate(in_blocks(model, examinees_of(self._model, self.responses), seed, threads, work), axis=1)

    def success_of(self, profiles: np.ndarray) -> np.ndarray:
        skills, chances = self._scorer.model, np.empty((len(profiles), self.q.n_items))
        for draw in np.unique(profiles[:, -1]).astype(int):
            own = profiles[is_own := profiles[:, -1] == draw]
            chances[is_own] = np.where(
                own[:, -2, None], skills.chances(draw, own[:, :-2]), skills.random_answers[draw, 1]
            )
        return chances


def _rows(skills: np.ndarray, attentive: np.ndarray, draw: int) -> np.ndarray:
    return np.column_stack([skills, attentive, np.full(len(skills), draw)])


def pair_misfit(scorer: Scorer, binary: Posterior, design_effect: float) -> PairFit:
    """Test for every pair of items whether the model of continuous skills reproduces their association.

    The `binary` model's posterior only supplies the persons and their answers.
    """
    return PairFit(cast(Posterior, _SkillsAsProfiles(scorer, binary)), design_effect)
