"""Persons' results and the groups' rates under a model in which each attribute is either mastered or not."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from dcm.api.parts.estimates import Estimates
from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.sample import FittedSample
from dcm.api.persons.common_population import common_population, has_background
from dcm.api.persons.new_persons import placed_in_groups
from dcm.api.privacy import redaction
from dcm.api.privacy.pooling import pooled
from dcm.api.tables import attribute_distribution, fit_tests
from dcm.api.tables.sample_sizes import with_sample_size
from dcm.arguments import choice
from dcm.data import Responses
from dcm.degrees import random_answers
from dcm.degrees.rivals import places_in_eta
from dcm.engines.counted_persons import counted_rows, thinned_rows, weighting_effect, weights_of
from dcm.engines.posterior.interface import Posterior
from dcm.engines.posterior.mastery import MOST_ATTRIBUTES_FOR_EXACT_DRAWS
from dcm.engines.problem import Problem
from dcm.inference import classification
from dcm.inference.analysis import Analysis
from dcm.model.population import Population

_PREDICTING_DRAWS = 128
_MOST_JUDGED = 30_000  # Accuracy is judged on a sample of this effective size, which leaves an error up to 0.003.
_NEGLIGIBLE = 0.05  # a probability of random answers, up to which a result stays exactly that of the model


class BinarySkills:
    """This class scores, classifies and compares persons under a model of binary attributes.

    `Skills` says what each method gives.
    """

    def __init__(self, parts: FitParts) -> None:
        self._parts, self._has_background = parts, has_background(parts.model)
        self._adjusts = getattr(parts.options, "latent", "") == "auto"  # for answers that look random
        self._masteries: dict[bool, np.ndarray] = {}
        self._accuracies: dict[tuple[str | None, str, bool], pd.DataFrame] = {}

    def score(self, data: Responses, background: bool, flags: bool) -> tuple[np.ndarray, np.ndarray | None]:
        parts, data = self._parts, self._parts.on_calibrated_items(data)
        if self._has_background and not background:
            mastery = self._from_answers_alone(data)
        else:
            mastery = self._mastery_under(*placed_in_groups(parts.estimates, parts.facts.group_sizes, data))
        return self._allowing_for_random_answers(data, mastery, flags)

    def mastery(self, background: bool) -> np.ndarray:
        sample, answers_alone = self._parts.sample, self._has_background and not background
        if answers_alone not in self._masteries:
            if answers_alone:
                found = self._from_answers_alone(self._parts.on_calibrated_items(sample.responses))
            elif sample.problem.responses is sample.responses:  # its answers are encoded already
                found = sample.options.mastery(sample.problem, sample.solution)
            else:
                found = self._mastery_under(sample.estimates, self._parts.on_calibrated_items(sample.responses))
            if self._adjusts:  # Otherwise the E-step that finds the calibrated items is spared.
                calibrated = self._parts.on_calibrated_items(sample.responses)
                found = self._allowing_for_random_answers(calibrated, found, flags=False)[0]
            self._masteries[answers_alone] = found
        return self._masteries[answers_alone]

    def classify(self, method: str, background: bool) -> classification.Classification:
        if choice("method", method, classification.METHODS) == "eap":
            return classification.by_mastery(self.mastery(background))
        sample = self._sample(background)
        return classification.by_mode(
            sample.analysis.predictive, method, self._parts.on_calibrated_items(sample.responses)
        )

    def accuracy(self, method: str | None, by: str, background: bool) -> pd.DataFrame:
        key = method and choice("method", method, classification.METHODS), choice("by", by, ("attribute", "profile"))
        if (*key, background) not in self._accuracies:
            self._accuracies[*key, background] = self._accuracy(*key, background)
        return self._accuracies[*key, background].copy()

    def _accuracy(self, method: str | None, by: str, background: bool) -> pd.DataFrame:
        parts, everyone = self._parts, self._sample(background).analysis.predictive
        counted = parts.sample.problem.responses
        needed = _MOST_JUDGED * weighting_effect(weights_of(counted)) if by == "attribute" else np.inf
        rows = thinned_rows(counted, needed, np.inf, parts.options.seed)
        if (judged := everyone.of_sample(rows)) is everyone:
            mastery = self.mastery(background)[counted_rows(parts.sample.responses)]
        else:
            mastery = self.score(counted.take(rows), background, flags=False)[0]
        table = classification.accuracy(judged, mastery, method, by)
        undetermined = parts.sample.analysis.undetermined(mastery, judged.responses)
        table = classification.without_claims(table, parts.q.attributes, undetermined)
        return with_sample_size(table, len(rows), counted.n_persons)

    def predict(self, persons: np.ndarray, columns: np.ndarray, background: bool) -> np.ndarray:
        profiles, parts = self._posterior_of_everyone(background).drawn_profiles(_PREDICTING_DRAWS), self._parts
        places = places_in_eta(parts.q, persons, columns)
        return np.asarray(sum(parts.eta[places(own)] for own in profiles)) / len(profiles)

    def drawn_profiles(self, count: int) -> np.ndarray:
        profiles = self._posterior_of_everyone(background=True).drawn_profiles(count)
        order = np.random.default_rng((self._parts.options.seed, 14)).random(profiles.shape[:2]).argsort(axis=0)
        return np.take_along_axis(profiles, order[..., None], axis=0)  # They came in order of their classes.

    def _posterior_of_everyone(self, background: bool) -> Posterior:
        sample = self._sample(background)
        if sample.problem.responses is sample.responses:
            return sample.analysis.predictive
        problem = replace(sample.problem, responses=self._parts.on_calibrated_items(sample.responses))
        return Analysis(problem, sample.solution).predictive

    @property
    def pair_fit(self) -> pd.DataFrame:
        return redaction.without_totals(self._parts, fit_tests.pair_fit(self._parts.sample.maximum.analysis, "holm"))

    def common_rates(self) -> np.ndarray:
        return self._common_population.rates()[0]

    @property
    def _common_population(self) -> Population:
        return (self._common if self._has_background else self._parts.estimates).population

    def _allowing_for_random_answers(
        self, data: Responses, mastery: np.ndarray, flags: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Move each person's `mastery` toward the population's rates, as far as their answers look random.

        Only the default method does this, and it changes `mastery` in place. The results are `mastery` and, under
        `flags`, each person's probability of having answered at random.
        """
        parts, adjusts = self._parts, self._adjusts
        if not (adjusts or flags):
            return mastery, None
        population = self._common_population.groups[0]
        random = random_answers.random_probabilities(
            parts.q, parts.eta, population, data.answers, mastery, parts.threads
        )
        if adjusts:
            rows = np.flatnonzero(random > _NEGLIGIBLE)
            pull = (random[rows, None] - _NEGLIGIBLE) / (1 - _NEGLIGIBLE)
            mastery[rows] += pull * (self.common_rates() - mastery[rows])
        return mastery, random if flags else None

    def mastery_rates(self) -> pd.DataFrame:
        return attribute_distribution.mastery_rates(self._parts.groups)

    def mastery_rate_intervals(self, level: float, information: str) -> pd.DataFrame:
        source = self._parts.errors.choose(information)
        return attribute_distribution.mastery_rate_intervals(self._parts.groups, source, level)

    def compare_groups(self, adjustment: str, information: str) -> pd.DataFrame:
        source = self._parts.errors.choose(information)
        return attribute_distribution.compare_groups(self._parts.groups, source, adjustment)

    def dif(self, adjustment: str, alpha: float) -> pd.DataFrame:
        return fit_tests.dif(self._parts.sample.maximum.analysis, adjustment, alpha, self._parts.facts.withheld)

    @cached_property
    def _common(self) -> Estimates:
        """These are the estimates with all groups and covariates merged into one population, for scoring by answers.

        Small groups are hidden first, as in a saved model. So that model scores as the fit does, and the difference
        between the two cannot reveal a small group.
        """
        parts = self._parts
        if parts.persons is None:
            return common_population(parts.estimates, parts.facts.group_sizes / parts.facts.group_sizes.sum())
        shown = pooled(parts.persons)
        return common_population(shown.estimates, shown.shares)

    @cached_property
    def _common_sample(self) -> FittedSample:
        """This is the fit's sample without groups or covariates, under one population for everybody."""
        sample, common = self._parts.sample, self._common
        everyone, counted = (
            Responses(own.answers, weights=own.weights) for own in (sample.responses, sample.problem.responses)
        )
        return FittedSample(common, everyone, Problem(common.model, counted, common.options.seed, sample.threads))

    def _sample(self, background: bool) -> FittedSample:
        return self._common_sample if self._has_background and not background else self._parts.sample

    def _mastery_under(self, estimates: Estimates, data: Responses) -> np.ndarray:
        problem = Problem(estimates.model, data, estimates.options.seed, self._parts.threads)
        return estimates.options.mastery(problem, estimates.solution)

    def _from_answers_alone(self, data: Responses) -> np.ndarray:
        mastery = self._mastery_under(self._common, Responses(data.answers))
        if self._parts.q.n_attributes <= MOST_ATTRIBUTES_FOR_EXACT_DRAWS or not isinstance(data.answers, np.ndarray):
            return mastery
        # So many attributes are sampled. Persons with the same answers share their draws, and so get the same result.
        rows = np.ascontiguousarray(data.answers).view(f"V{data.answers.shape[1]}")[:, 0]
        return (
            pd.DataFrame(mastery).groupby(np.unique(rows, return_inverse=True)[1]).transform("mean").to_numpy(copy=True)
        )
