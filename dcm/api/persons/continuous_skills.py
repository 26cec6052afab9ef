"""Persons' results and the groups' rates under the model in which skills come in degrees (see `dcm.degrees`)."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.api.parts.fit_parts import FitParts
from dcm.api.persons.binary_skills import BinarySkills
from dcm.api.persons.new_persons import group_places
from dcm.api.privacy import redaction
from dcm.api.tables import attribute_distribution, latent_tables
from dcm.api.tables.sample_sizes import with_sample_size
from dcm.arguments import choice, fraction
from dcm.data import Responses
from dcm.degrees import item_shifts, scoring
from dcm.degrees.choice import Degrees
from dcm.degrees.pair_misfit import pair_misfit
from dcm.degrees.person_results import Modes, Scorer
from dcm.degrees.population import DrawsOfSkills
from dcm.degrees.rivals import examinees_of, raw_covariates
from dcm.engines.counted_persons import counted_rows, groups_of, thinned_rows, weighting_effect, weights_of
from dcm.engines.survey_design import design_of
from dcm.errors import InputError
from dcm.inference import classification
from dcm.inference.checks.pair_fit import pair_table
from dcm.inference.errors.sources import ErrorSource

_RETESTS = 2000  # simulated parallel forms, which leave the consistency a Monte Carlo error of about 0.008
_MOST_JUDGED = 20_000  # persons on whom accuracy is judged


class ContinuousSkills:
    """This class scores, classifies and compares persons under a model of continuous skills.

    `Skills` says what each method gives.
    """

    def __init__(self, parts: FitParts, degrees: Degrees) -> None:
        self._parts, self._degrees = parts, degrees
        self._scorer = Scorer(degrees.model, parts.options.seed, parts.threads)
        self._has_background = bool(parts.model.groups) or parts.model.covariates is not None
        self._accuracies: dict[tuple[str | None, str, bool], pd.DataFrame] = {}
        self._scores: dict[bool, scoring.SkillScores] = {}

    def _examinees(self, data: Responses, background: bool) -> scoring.Examinees:
        model, data = self._parts.model, self._parts.on_calibrated_items(data)
        if not (background and self._has_background):
            return scoring.Examinees(data.answers)
        groups = None
        if model.groups:
            places = group_places(model, data)
            groups = np.where(places < model.n_groups, places, -1)[data.groups]
        return scoring.Examinees(data.answers, groups, raw_covariates(model, data))

    def own_scores(self, background: bool) -> scoring.SkillScores:
        """Give the fit's own persons' skills, mastery and probabilities of answering at random.

        With `background`, their groups and covariates are used as well as their answers.
        """
        background = background and self._has_background
        if background not in self._scores:
            self._scores[background] = self._scorer.scores(self._examinees(self._parts.sample.responses, background))
        return self._scores[background]

    def score(self, data: Responses, background: bool, flags: bool) -> tuple[np.ndarray, np.ndarray | None]:
        found = self._scorer.scores(self._examinees(data, background))
        return found.mastery, found.random if flags else None

    def mastery(self, background: bool) -> np.ndarray:
        return self.own_scores(background).mastery

    def classify(self, method: str, background: bool) -> classification.Classification:
        if choice("method", method, classification.METHODS) == "mle":
            return BinarySkills(self._parts).classify(method, background)  # Only a binary profile has a likelihood.
        found = classification.by_mastery(self.mastery(background))
        if choice("method", method, classification.METHODS) == "eap":
            return found
        modes = self._scorer.modes(self._examinees(self._parts.sample.responses, background), found.profiles)
        return _as_classification(modes)

    def accuracy(self, method: str | None, by: str, background: bool) -> pd.DataFrame:
        key = method, choice("by", by, ("attribute", "profile")), background
        if key not in self._accuracies:
            self._accuracies[key] = self._accuracy(*key)
        return self._accuracies[key].copy()

    def _accuracy(self, method: str | None, by: str, background: bool) -> pd.DataFrame:
        parts = self._parts
        responses, classified = parts.sample.responses, self.classify(method or "eap", background).profiles
        rows = np.arange(responses.n_persons)[counted_rows(responses)]
        needed = _MOST_JUDGED * weighting_effect(weights_of(responses)[rows]) if by == "attribute" else np.inf
        judged = rows[thinned_rows(parts.sample.problem.responses, needed, np.inf, 0)]
        examinees, mastery = self._examinees(responses, background).take(judged), self.mastery(background)
        weights, modes = weights_of(responses), self._scorer.modes(examinees, classified[judged])
        repeated = self._retest_agreement(examinees, mastery[judged] > 0.5, everyone=by == "profile")
        beside = None if method else _as_classification(modes)
        table = classification.accuracy_table(
            parts.q, weights[judged], mastery[judged], classified[judged], modes.at_first, repeated, by, beside
        )
        table = classification.without_claims(table, parts.q.attributes, parts.facts.measured.sum(axis=0) == 0)
        return with_sample_size(table, len(judged), len(rows))

    def _retest_agreement(self, examinees: scoring.Examinees, calls: np.ndarray, everyone: bool) -> np.ndarray:
        """Estimate each person's chance that a simulated parallel form repeats their (N, K) `calls` of mastery.

        The result has a column for each attribute, and a last one for the whole profile. In a large sample only some
        persons are retested and the others get their mean, unless `everyone` is true.
        """
        n = len(calls)
        rows = np.random.default_rng((self._scorer.seed, 18)).permutation(n)
        rows = np.resize(rows, -(-_RETESTS // n) * n if everyone or n < _RETESTS else _RETESTS)
        same = (self._scorer.scores(self._scorer.parallel_form(examinees.take(rows))).mastery > 0.5) == calls[rows]
        by_person = pd.DataFrame(np.column_stack([same, same.all(axis=1)])).groupby(rows).mean()
        return by_person.reindex(range(n)).fillna(by_person.mean()).to_numpy()

    def predict(self, persons: np.ndarray, columns: np.ndarray, background: bool) -> np.ndarray:
        return self._scorer.predict(self._examinees(self._parts.sample.responses, background), persons, columns)

    def drawn_profiles(self, count: int) -> np.ndarray:
        return self._scorer.drawn_profiles(self._examinees(self._parts.sample.responses, True), count)

    def common_rates(self) -> np.ndarray:
        model = self._degrees.model
        return np.asarray(scipy.special.ndtr((model.centres - model.thresholds) / model.spreads).mean(axis=0))

    def mastery_rates(self) -> pd.DataFrame:
        return attribute_distribution.mastery_rates(self._parts.groups)

    def mastery_rate_intervals(self, level: float, information: str) -> pd.DataFrame:
        return attribute_distribution.mastery_rate_intervals(self._parts.groups, self._rate_errors(information), level)

    def compare_groups(self, adjustment: str, information: str) -> pd.DataFrame:
        return attribute_distribution.compare_groups(self._parts.groups, self._rate_errors(information), adjustment)

    def _rate_errors(self, information: str) -> ErrorSource:
        """Choose the source of the mastery rates' errors that the keyword `information` asks for.

        By default it is the draws of the skills. An information matrix belongs to the binary model, so it serves only
        under the default cuts, which reproduce that model's rates.
        """
        parts = self._parts
        if information not in ("auto", "posterior"):
            if parts.options.cuts is not None:  # type: ignore[attr-defined]
                raise InputError("information: with cuts, the rates' errors come only from the posterior.")
            return parts.errors.choose(information)
        design = parts.sample.design if parts.facts.has_design else None
        return parts.with_link_error(DrawsOfSkills(design, lambda: self._rate_influences, in_full=True))

    @cached_property
    def _rate_influences(self) -> Any:
        """This sparse (N, groups × K) array says how far each person moves each group's mastery rates.

        A person moves their group's mean skill by their share of the group, times their distance from that mean. An
        estimated skill is shrunk toward the mean, so the distance is divided by the reliability. The rate then moves by
        the density of the skills at the threshold.
        """
        sample, n_groups = self._parts.sample, self._parts.model.n_groups
        groups, rows = groups_of(sample.problem.responses), counted_rows(sample.responses)
        mastery, skills, errors, _ = (own[rows] for own in self.own_scores(True))
        shares = weights_of(sample.problem.responses) / sample.group_sizes[groups]

        def group_means(values: np.ndarray) -> np.ndarray:
            return np.transpose([np.bincount(groups, shares * own, n_groups) for own in values.T])[groups]

        distances = skills - group_means(skills)
        explained = group_means(distances**2) + 1e-12
        variances = explained + group_means(errors**2)
        densities = np.exp(-(scipy.special.ndtri(group_means(mastery).clip(0, 1)) ** 2) / 2) / np.sqrt(
            2 * np.pi * variances
        )
        return latent_tables.by_own_group(
            shares[:, None] * distances * variances / explained * densities, groups, n_groups
        )

    @cached_property
    def pair_fit(self) -> pd.DataFrame:
        """The table of `Fit.pair_fit`, for the correlations that the continuous skills imply."""
        analysis, q = self._parts.sample.analysis, self._parts.q
        pairs = pair_misfit(self._scorer, analysis.posterior, analysis.pair_fit.design_effect)
        return redaction.without_totals(self._parts, pair_table(q.items, pairs, "holm"))

    @cached_property
    def _item_scores(self) -> tuple[Responses, item_shifts.ShiftScores]:
        """These are the persons on whom DIF is tested, with their log-likelihoods' slopes by the items' values.

        Where the persons are very many, they are a random subsample.
        """
        problem, most = self._parts.sample.problem, item_shifts.MOST_CELLS / self._degrees.model.test.n_items
        responses = problem.responses.take(thinned_rows(problem.responses, most, np.inf, problem.seed))
        return responses, item_shifts.person_scores(self._scorer, examinees_of(problem.model, responses))

    def dif(self, adjustment: str, alpha: float) -> pd.DataFrame:
        parts = self._parts
        if len(parts.model.groups) < 2:
            raise InputError(
                "DIF compares groups of persons. Fit with group=, naming a column with two or more values."
            )
        if (~parts.facts.withheld).sum() < 2:
            raise InputError("DIF compares groups of persons, and fewer than two are large enough to show.")
        responses, scores = self._item_scores
        groups = np.where(parts.facts.withheld[groups_of(responses)], -1, groups_of(responses))
        tests = item_shifts.between_groups(
            scores, weights_of(responses), groups, design_of(responses), adjustment, fraction("alpha", alpha)
        )
        return with_sample_size(
            latent_tables.dif(parts.model, tests, adjustment), len(responses), parts.facts.n_persons
        )


def _as_classification(modes: Modes) -> classification.Classification:
    """Turn the persons' most probable profiles into a `Classification`. Continuous skills leave no ties."""
    return classification.Classification(modes.profiles, np.zeros(len(modes.profiles), dtype=bool), modes.probabilities)
