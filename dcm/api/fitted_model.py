"""`FittedModel`: the public calls that need no person of the original sample."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcm.api.parts.bank import bank_of, bank_q
from dcm.api.parts.fit_parts import FitParts
from dcm.api.parts.item_bank import LastOccasionScorer, accuracy_without_persons, item_bank_of
from dcm.api.parts.live_facts import parts_with_persons
from dcm.api.persons.bank_answers import read_for_bank
from dcm.api.persons.skills import Skills, skills_of
from dcm.api.privacy.redaction import without_persons
from dcm.api.saving import model_file
from dcm.api.tables import (
    anchor_tables,
    attribute_distribution,
    item_parameters,
    labels,
    latent_tables,
    option_tables,
    transitions,
)
from dcm.api.tables.bank_table import bank_table
from dcm.api.tables.q_tables import with_attribute_names
from dcm.api.text.summary import summary
from dcm.assessment.adaptive.adaptive_test import AdaptiveSettings, AdaptiveTest, adaptive_test
from dcm.assessment.forms.accuracy import form_accuracy
from dcm.assessment.forms.assembly import Assembly, assemble
from dcm.assessment.forms.information import item_information
from dcm.assessment.item_bank import ItemBank
from dcm.data import QMatrix, Responses
from dcm.degrees.choice import Degrees
from dcm.degrees.rivals import BINARY, CONTINUOUS
from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.inference.errors.uncertainty import ConfidenceLimits
from dcm.model.model import Model
from dcm.model.parameters import Parameters


class FittedModel:
    """A model with its estimates. It has all that scoring new persons needs, and no person of its own.

    Every `Fit` is one, and `fit.without_persons()` gives one that holds nothing else. Without persons, standard errors
    can come only from the draws of a sampler, such as the default method.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> fit = dcm.fit(data.responses, data.q, method="em")
    >>> model = fit.without_persons()
    >>> model.score(data.responses).shape
    (300, 3)
    """

    def __init__(self, parts: FitParts) -> None:
        self._parts = parts

    def __repr__(self) -> str:
        origin = f"by {self.method}" if self.method else "from given values"
        return f"<{type(self).__name__} {origin}: {self.q.coding.describe()}>"

    @cached_property
    def _skills(self) -> Skills:
        return skills_of(self._parts)

    @cached_property
    def _bank_q(self) -> QMatrix:
        return bank_q(self._parts)

    @cached_property
    def _bank(self) -> "FittedModel":
        return FittedModel(bank_of(self._parts))

    # What was fitted

    @property
    def q(self) -> QMatrix:
        """The Q-matrix. Its `to_frame()` gives it as a table."""
        return self._parts.q

    @property
    def method(self) -> str | None:
        """The name of the method that made the estimates, or None for a model from `dcm.from_table`."""
        return self._parts.options.method or None

    @property
    def latent(self) -> str:
        """What the results take the attributes to be: "binary", or "continuous" where skills come in degrees."""
        return BINARY if self._parts.estimates.degrees is None else CONTINUOUS

    @property
    def options(self) -> Estimator:
        """The keywords of `dcm.fit` as attributes, with every choice that "auto" made filled in."""
        return self._parts.options

    @property
    def model(self) -> Model:
        """The items, the attribute distribution and the groups, in the form in which an `Estimator` gets them."""
        return self._parts.model

    @property
    def solution(self) -> Solution:
        """What the estimator returned, with any draws. This is the model's own object, so do not change it."""
        return self._parts.solution

    @property
    def parameters(self) -> Parameters:
        """A copy of all estimates: `eta`, and the parameters of each group's attribute distribution."""
        return Parameters(self.eta, self._parts.parameters.attributes.copy())

    @property
    def eta(self) -> np.ndarray:
        """A copy of all success probabilities in one flat array, item by item."""
        return self._parts.eta.copy()

    @property
    def pi(self) -> np.ndarray | None:
        """A copy of the class probabilities, with a row for each group, or None where the classes are too many."""
        return None if (pi := self._parts.pi) is None else pi.copy()

    # The sample and the likelihood

    @property
    def n_persons(self) -> int:
        """How many persons the estimates rest on. Those without an answer or with a weight of 0 do not count."""
        return self._parts.facts.n_persons

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood, without any prior. For the default method it is that of `Fit.maximum`."""
        return self._parts.facts.loglik

    @property
    def loglik_mcse(self) -> float:
        """The Monte Carlo standard error of `loglik`. It is 0 where the log-likelihood is exact."""
        return self._parts.facts.loglik_mcse

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, as AIC and BIC count them."""
        return self._parts.facts.n_parameters

    @property
    def aic(self) -> float:
        """Akaike's information criterion. For the default method it is taken at `Fit.best_maximum`."""
        return self._parts.aic

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, which is taken at the same point as `aic`."""
        return self._parts.bic

    @property
    def n_extreme(self) -> int:
        """How many item parameters exceed 1 in size under the identity link."""
        return self.model.items.count_extreme(self._parts.eta)

    @property
    def n_on_bound(self) -> int:
        """How many success probabilities lie on the bound that keeps them from 0 and 1."""
        return self._parts.n_on_bound

    @property
    def information(self) -> str:
        """The source of the standard errors that `information="auto"` chooses, such as "posterior" or "observed"."""
        return self._parts.errors.choose().kind

    @property
    def notes(self) -> list[str]:
        """Sentences on what a reader of the estimates should know. Any on drift or on convergence come first."""
        return list(self._parts.facts.notes)

    def summary(self) -> str:
        """Describe the model as text: its notes, success probabilities, mastery rates and log-likelihood.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> "300 persons, 40 items, 3 attributes." in fit.summary()
        True
        """
        return summary(self._parts, self.mastery_rates())

    # New persons

    def score(self, responses: Any, *, background: bool = False, flags: bool = False, **reading: Any) -> pd.DataFrame:
        """Give new persons' probabilities of mastery, with a row for each person and a column for each attribute.

        Parameters
        ----------
        responses : path, data frame or array
            The answers. An item that has no column counts as not given. Any item of `bank()` may have one.
        background : bool
            Whether to use each person's group and covariates too. By default a result rests on the answers alone.
        flags : bool
            Whether to add the columns `p_random`, the probability that a person answered at random, and `flagged`,
            which is true where that exceeds one half.
        **reading
            The keywords of `dcm.fit` that say how to read data, such as `id`, `group` and `missing`.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.score({"I1": 1, "I2": 0, "I3": 1}).shape
        (1, 3)
        """
        model, data = read_to_score(self, responses, reading, background)
        mastery, random = model._skills.score(data, background, flags)
        table = unshared(labels.by_person(mastery, self.q, data))
        for name, values in {} if random is None else {"p_random": random, "flagged": random > 0.5}.items():
            table.insert(table.shape[1], name, values, allow_duplicates=True)
        return table

    # The items

    def success_probabilities(
        self, se: bool = False, *, level: float = 0.95, information: str = "auto", empty_classes: str = "held"
    ) -> pd.DataFrame:
        """Give the chance of success in each latent group of each item. `dcm.fit` takes the table as `fixed`.

        The digits of a `group` say which of the item's `attributes` it has mastered.

        Parameters
        ----------
        se : bool
            Whether to add standard errors, confidence limits and a note.
        level : float
            The confidence level of the limits.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.
        empty_classes : {"held", "free"}
            Whether a class without expected members is held at 0, or counts as a parameter.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.success_probabilities(se=True).columns.tolist()
        ['item', 'group', 'estimate', 'se', 'lower', 'upper', 'note', 'attributes']
        """
        source = self._parts.errors.choose(information, empty_classes) if se else None
        table = item_parameters.success_probabilities(self.model, self.solution, source, level)
        return with_attribute_names(table, self.q)

    def option_probabilities(self, se: bool = False, *, level: float = 0.95, information: str = "auto") -> pd.DataFrame:
        """Give the chance that each option of an item is chosen, in each of the item's latent groups.

        The model must have options, from `options=True` or from a Q with a column `option`. The column `right` marks
        the key. The digits of a `group` say which of the item's `attributes` it has mastered.

        Parameters
        ----------
        se : bool
            Whether to add standard errors, confidence limits and a note.
        level : float
            The confidence level of the limits.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, options=4, seed=1)
        >>> fit = dcm.fit(data.to_frame(), "k3", key="ABCD" * 10, options=True, method="em")
        >>> fit.option_probabilities().columns.tolist()
        ['item', 'option', 'right', 'attributes', 'group', 'estimate']
        """
        source = self._parts.errors.choose(information) if se else None
        return option_tables.option_probabilities(self.model, self.solution, source, level)

    def intervals(
        self, level: float = 0.95, *, information: str = "auto", empty_classes: str = "held"
    ) -> ConfidenceLimits:
        """Give the standard errors and the lower and upper limits of the success probabilities, as arrays like `eta`.

        Parameters
        ----------
        level : float
            The confidence level of the limits.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.
        empty_classes : {"held", "free"}
            Whether a class without expected members is held at 0, or counts as a parameter.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> se, lower, upper = fit.intervals(0.9)
        >>> se.shape == fit.eta.shape
        True
        """
        source = self._parts.errors.choose(information, empty_classes)
        return ConfidenceLimits(*map(np.array, item_parameters.intervals(self.model, self.solution, source, level)))

    def coefficients(
        self, link: str | None = None, se: bool = False, *, level: float = 0.95, information: str = "auto"
    ) -> pd.DataFrame:
        """Give each item's intercept, main effects and interactions.

        Parameters
        ----------
        link : {"identity", "logit", "log"}, optional
            The scale of the coefficients. By default each item has that of its own model.
        se : bool
            Whether to add standard errors, confidence limits and a note.
        level : float
            The confidence level of the limits.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.coefficients("logit")["term"].head(2).tolist()
        ['(intercept)', 'A1']
        """
        source = self._parts.errors.choose(information) if se else None
        return item_parameters.coefficients(self.model, self.solution, link, source, level)

    def guess_slip(self, se: bool = False, *, information: str = "auto") -> pd.DataFrame:
        """Give each item's chance of success with none of its attributes, and its chance of failure with all of them.

        Parameters
        ----------
        se : bool
            Whether to add standard errors.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.guess_slip().columns.tolist()
        ['item', 'guess', 'slip', 'discrimination', 'attributes']
        """
        source = self._parts.errors.choose(information) if se else None
        return with_attribute_names(item_parameters.guess_slip(self.model, self.solution, source), self.q)

    def item_curves(self) -> pd.DataFrame:
        """Give each item's curve where skills are continuous: its guess, top, slope, location and strictness.

        Skills have a mean of 0 and a standard deviation of 1 on average, or else the scale of the `fixed` items.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> dcm.fit(data.responses, data.q, latent="continuous", kept=32).item_curves().columns.tolist()
        ['item', 'guess', 'top', 'slope', 'location', 'strictness']
        """
        return latent_tables.item_curves(self.model, self._degrees("item_curves"))

    def cuts(self) -> pd.DataFrame:
        """Give the level of skill at which mastery of each attribute begins, where skills are continuous.

        A master can expect at least the share `cut` of right answers to the attribute's items. `threshold` is the
        skill at which that share is reached.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> dcm.fit(data.responses, data.q, cuts=0.6, kept=32).cuts()["cut"].tolist()
        [0.6, 0.6, 0.6]
        """
        return latent_tables.standards(self.model, self._degrees("cuts"))

    def _degrees(self, call: str) -> Degrees:
        if (degrees := self._parts.estimates.degrees) is None:
            raise InputError(f"{call}() needs continuous skills, and these are binary. Fit with latent='continuous'.")
        return degrees

    # Earlier calibrations

    def anchors(self) -> pd.DataFrame:
        """Give a row for each item of `fixed`, with the test of whether it has drifted from its given values.

        `shift` estimates the change in its chance of success. An item has `drifted` if `p_adjusted` is below 0.02, and
        unless `drift` is "keep" it was then `freed`. An item with under 20 answers is not tested.

        Examples
        --------
        >>> import dcm
        >>> answers = dcm.simulate("k3", n=1000, seed=1).responses.to_frame()
        >>> first = dcm.fit(answers[:500], "k3", method="em")
        >>> table = dcm.fit(answers[500:].assign(I1=1), "k3", fixed=first, method="em", drift="free").anchors()
        >>> table.query("freed")["item"].tolist()
        ['I1']
        """
        return anchor_tables.anchors(self._parts)

    def bank(self) -> pd.DataFrame:
        """Give the success probabilities of the model's own items, and of those that it keeps from `fixed`.

        `se` includes the errors of all calibrations behind a value, and is NaN if they are not known. `in_form` is
        false for the items that Q lacks.

        Examples
        --------
        >>> import dcm
        >>> answers = dcm.simulate("k3", n=1000, seed=1).responses.to_frame()
        >>> first = dcm.fit(answers[:500], "k3", method="em")
        >>> second = dcm.fit(answers[500:], first.q.to_frame()[:20], fixed=first, method="em")
        >>> second.bank().groupby("in_form")["item"].nunique().tolist()
        [20, 20]
        """
        return bank_table(self._parts, self._bank._parts)

    # The population

    def mastery_rates(self) -> pd.DataFrame:
        """Give the share of each group that has mastered each attribute. It is NaN where nobody was asked.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.mastery_rates()["attribute"].tolist()
        ['A1', 'A2', 'A3']
        """
        return self._skills.mastery_rates()

    def mastery_rate_intervals(self, level: float = 0.95, *, information: str = "auto") -> pd.DataFrame:
        """Give the table of `mastery_rates` with standard errors and confidence limits.

        Parameters
        ----------
        level : float
            The confidence level of the limits.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.mastery_rate_intervals().eval("lower < rate < upper").tolist()
        [True, True, True]
        """
        return self._skills.mastery_rate_intervals(level, information)

    def compare_groups(self, adjustment: str = "holm", *, information: str = "auto") -> pd.DataFrame:
        """Give each attribute's largest gap between the groups' mastery rates, and the Wald test that there is none.

        Parameters
        ----------
        adjustment : {"holm", "bh", "bonferroni", "none"}
            How the p-values are adjusted for the number of tests.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em", group=["a", "b"] * 150)
        >>> fit.compare_groups()["df"].tolist()
        [1, 1, 1]
        """
        return self._skills.compare_groups(adjustment, information)

    def class_probabilities(self) -> pd.DataFrame:
        """Give the probability of each permitted profile in each group. A profile's first digit is the first attribute.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.class_probabilities()["profile"].head(3).tolist()
        ['000', '100', '010']
        """
        return attribute_distribution.class_probabilities(self._parts.groups)

    def common_profiles(self, n: int = 10) -> pd.DataFrame:
        """Give each group's most probable profiles. With many attributes they are counted among simulated persons.

        Parameters
        ----------
        n : int
            How many profiles to give for each group.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> len(fit.common_profiles(3))
        3
        """
        return attribute_distribution.common_profiles(self._parts.groups, n)

    def attribute_correlations(self) -> pd.DataFrame:
        """Give the correlations between the attributes, each taken as 0 or 1. With groups there is a block for each.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.attribute_correlations().shape
        (3, 3)
        """
        return attribute_distribution.attribute_correlations(self._parts.groups)

    def attribute_parameters(self, se: bool = False, *, level: float = 0.95, information: str = "auto") -> pd.DataFrame:
        """Give the parameters of the attribute distribution: class probabilities, or its regressions' coefficients.

        Parameters
        ----------
        se : bool
            Whether to add standard errors, confidence limits and a note.
        level : float
            The confidence level of the limits.
        information : {"auto", "posterior", "observed", "outer_product", "sandwich", "expected"}
            Whether the errors come from a sampler's draws, or from which kind of information matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em", attributes="higher_order")
        >>> fit.attribute_parameters()["parameter"].head(2).tolist()
        ['A1: intercept', 'A1: trait']
        """
        parts = self._parts
        source = parts.errors.choose(information) if se else None
        table = attribute_distribution.attribute_parameters(parts.groups, source, level)
        if se and parts.is_redacted and parts.model is not parts.sample.model:
            # The errors belong to the covariates' original scale, which would give the withheld persons' values away.
            return table.assign(se=np.nan, lower=np.nan, upper=np.nan, note="for errors, see covariate_effects")
        return table

    def covariate_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Give the change in the log odds of mastering each attribute per unit of each covariate, with its test.

        Parameters
        ----------
        level : float
            The confidence level of the limits.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> answers = data.responses.to_frame().assign(age=range(300))
        >>> dcm.fit(answers, data.q, covariates="age", method="em").covariate_effects()["covariate"].tolist()
        ['age', 'age', 'age']
        """
        return transitions.covariate_effects(self._parts.groups, self._parts.facts.derived, level)

    def transitions(self, level: float = 0.95) -> pd.DataFrame:
        """Give, for each attribute and pair of successive occasions, how many persons gain it and how many lose it.

        `gain` is the share of non-masters who become masters, and `loss` the share of masters who do not stay so.

        Parameters
        ----------
        level : float
            The confidence level of the limits.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> answers = data.responses.to_frame().assign(id=[*range(150)] * 2, wave=[1] * 150 + [2] * 150)
        >>> dcm.fit(answers, data.q, id="id", time="wave", method="em").transitions()["attribute"].tolist()
        ['A1', 'A2', 'A3']
        """
        return transitions.transitions(self._parts.groups, self._parts.facts.derived, level)

    # Forms and adaptive tests

    @cached_property
    def _item_bank(self) -> ItemBank:
        return item_bank_of(self._bank._parts)

    def accuracy(self, method: str | None = None, *, by: str = "attribute", background: bool = False) -> pd.DataFrame:
        """Give the expected accuracy and the consistency of the profiles that `classify` assigns.

        A model without persons gives those of `form_accuracy`, for persons who answer all of its items.

        Parameters
        ----------
        method : {"eap", "map", "mle"}, optional
            How the persons are classified. The default is "eap", with the accuracy of "map" beside it if possible.
        by : {"attribute", "profile"}
            Whether there is a row for each attribute and a last one for the whole profile, or one for each profile.
        background : bool
            Whether to use each person's group and covariates too. By default a result rests on the answers alone.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.accuracy()["attribute"].tolist()
        ['A1', 'A2', 'A3', '(profile)']
        """
        if not self._parts.has_persons:
            return accuracy_without_persons(self._parts, method, by, background)
        return self._skills.accuracy(method, by, background)

    def item_information(self) -> pd.DataFrame:
        """Give what each item tells about each attribute, with a row for each item and a column for each attribute.

        It is the mutual information of the answer and the attribute, given the item's other attributes, in bits. An
        item that showed an attribute without fail would have 1, if half of all persons were masters.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> (fit.item_information().loc["I1"] > 0).tolist()
        [True, False, False]
        """
        return item_information(self._item_bank)

    def form_accuracy(self, items: Iterable[str], method: str | None = None, *, by: str = "attribute") -> pd.DataFrame:
        """Give the table of `accuracy` for a form that nobody has taken, allowing for the calibration's error.

        Parameters
        ----------
        items : list of str
            The items of the form.
        method : {"eap", "map", "mle"}, optional
            How the persons are classified. The default is "eap", with the accuracy of "map" beside it if possible.
        by : {"attribute", "profile"}
            Whether there is a row for each attribute and a last one for the whole profile, or one for each profile.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.form_accuracy(["I1", "I2", "I3"])["attribute"].tolist()
        ['A1', 'A2', 'A3', '(profile)']
        """
        return form_accuracy(self._item_bank, self._item_bank.find(items, "items"), method, by)

    def assemble(
        self,
        length: int | None = None,
        accuracy: float | Mapping[str, float] | None = None,
        forms: int = 1,
        *,
        overlap: int = 0,
        **constraints: Any,
    ) -> Assembly:
        """Find the most accurate forms of a length, or the shortest that reach an accuracy.

        Parameters
        ----------
        length : int, optional
            The number of items in a form, whose accuracy for whole profiles is maximised. With `accuracy`, it is the
            most that a form may have.
        accuracy : float or dict, optional
            The accuracy that every attribute must reach, or one for each of some attributes. If it is out of reach, an
            InputError says which attributes lack how many items.
        forms : int
            The number of parallel forms. They are equally long, and about equally accurate.
        overlap : int
            How many items any two forms may share, apart from the required ones.
        **constraints
            These hold for each form. `counts` maps an attribute to its number of items, or to a pair of the least and
            the most, in which None is no limit. It maps a column of `item_table` to such counts for its values.
            `required` and `excluded` list items, and `enemies` holds lists of which a form has at most one item each.
            `max_time` limits the sum of the column `time`. `item_table` is a path or a data frame with a column `item`.

        Returns
        -------
        Assembly
            Its `forms` are lists of items, and its `accuracy` is their table.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> [form] = fit.assemble(length=6, required=["I4"], counts={"A1": (3, None)}).forms
        >>> len(form), "I4" in form
        (6, True)
        """
        return assemble(self._item_bank, length, accuracy, forms, overlap, constraints)

    def adaptive(
        self,
        rule: str = "gdi",
        max_items: int | None = None,
        stop: float | None = None,
        max_exposure: float | None = None,
        *,
        min_items: int = 1,
        seed: int = 0,
        **constraints: Any,
    ) -> AdaptiveTest:
        """Make an adaptive test, which chooses each person's next item from their answers so far.

        Parameters
        ----------
        rule : {"gdi", "jsd", "mpwkl", "pwkl", "shannon", "random"}
            How the next item is chosen.
        max_items : int, optional
            The most items that a person gets.
        stop : float, optional
            The test ends once the most probable profile has this probability, and the constraints are met.
        max_exposure : float, optional
            The greatest share of the sittings in which any one item is shown.
        min_items : int
            The fewest items after which `stop` ends a test.
        seed : int
            The seed of the rule "random".
        **constraints
            The constraints of `assemble`, which hold for each sitting.

        Returns
        -------
        AdaptiveTest
            Its `start` begins a sitting, and its `replay` runs it on stored answers.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.adaptive(max_items=12, stop=0.9).start().next_item() in fit.q.items
        True
        """
        settings = AdaptiveSettings(rule, max_items, stop, max_exposure, min_items, seed)
        return adaptive_test(self._item_bank, LastOccasionScorer(self._bank._parts), settings, constraints)

    # Files

    def save(self, path: str | Path, persons: bool = False) -> None:
        """Write a file that `dcm.load` and `dcm score` read. It replaces no file but an earlier saved model.

        Parameters
        ----------
        path : str or Path
            Where to write it.
        persons : bool
            Whether to keep the data too. By default the file holds nobody's answers, id or weight, and no result of a
            group or a category with under five persons.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/model.dcm")
        ...     dcm.load(f"{folder}/model.dcm").has_persons
        False
        """
        model_file.write(
            parts_with_persons(self._parts.sample) if persons else without_persons(self._parts), Path(path)
        )


def read_to_score(
    model: FittedModel, source: Any, reading: dict[str, Any], background: bool
) -> tuple[FittedModel, Responses]:
    """Read new persons' answers, and return them with the model that is to score them.

    That is this model, or its extension to all items of its bank if the answers need further items.

    `reading` holds the keywords for reading data. With `background`, the model's covariates are read too.
    """
    data, needs_bank = read_for_bank(model._parts, model._bank_q, source, reading, background)
    return model._bank if needs_bank else model, data


def common_rates(model: FittedModel) -> dict[str, float]:
    """Give, by attribute, the probability of mastery from which `score` starts when it uses no background."""
    return dict(zip(model.q.attributes, model._skills.common_rates().tolist(), strict=True))


def unshared(table: pd.DataFrame) -> pd.DataFrame:
    """Copy a table of persons with its index, so that changing it changes neither the model nor the data."""
    return table.copy().set_axis(table.index.copy(deep=True))


def parts_of(model: FittedModel) -> FitParts:
    """Give the package's own code its view of a model. Users have no need of it, and it may change in any release."""
    return model._parts


def skills_in(model: FittedModel) -> Skills:
    """Give the object that scores and classifies persons under this model. It is for the package's own code."""
    return model._skills
