"""`Fit`: the public calls that need the persons who were fitted, or that tell of the estimator's run."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dcm.api import reporting
from dcm.api.fitted_model import FittedModel, unshared
from dcm.api.parts.live_facts import parts_with_persons
from dcm.api.parts.sample import FittedSample
from dcm.api.persons.continuous_skills import ContinuousSkills
from dcm.api.privacy import redaction
from dcm.api.tables import bootstrap_tables, fit_tests, labels, latent_tables, predictions, q_tables
from dcm.api.tables.sample_sizes import with_sample_size
from dcm.data import QMatrix, Responses
from dcm.discovery import prerequisites
from dcm.engines.solution import Start
from dcm.errors import InputError
from dcm.inference.checks.m2 import ModelFit
from dcm.inference.errors.information_matrix import Covariance

_MOST_PLAUSIBLE_VALUES = 1000


class Fit(FittedModel):
    """A `FittedModel` with its persons and the record of its run. `dcm.fit` and `dcm.load` give one.

    A file that was saved without persons opens as a `Fit` too, whose `has_persons` is false. A call that needs them
    then raises `InputError`. Whatever costs time is computed when it is first asked for, and then kept.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> fit = dcm.fit(data.responses, data.q, method="em")
    >>> fit
    <Fit by em: 300 persons, 40 items, 3 attributes, converged>
    """

    def __repr__(self) -> str:
        if self.method is None:
            return super().__repr__()
        status = "converged" if self.converged else "NOT converged"
        return f"<Fit by {self.method}: {self.n_persons} persons, {self.q.coding.describe()}, {status}>"

    def _repr_html_(self) -> str:
        return str(reporting.draw("overview", self))

    # The run

    @property
    def converged(self) -> bool | None:
        """Whether the estimator met its stopping rule. It is None for a model from `dcm.from_table`."""
        return None if self.method is None else self.solution.converged

    @property
    def iterations(self) -> int:
        """The number of iterations of the run, or of each chain, that gave the estimates."""
        return self.solution.iterations

    @property
    def seconds(self) -> float:
        """The time that the fit took. Under `threads=1` it is CPU time, and otherwise elapsed time."""
        return self.solution.seconds

    @property
    def maximum(self) -> Fit:
        """The fit that `loglik` and the tests of fit refer to. For any method but the default, it is this fit.

        The default method reports posterior means, so it also searches for the maximum of the likelihood by EM. That
        fit, `best_maximum`, is used if it gives the persons about the same probabilities of mastery, and otherwise this
        one.
        """
        return self._shown_like_this(self._parts.sample.maximum)

    @property
    def best_maximum(self) -> Fit:
        """The best maximum of the likelihood that the default method's search finds, or else this fit itself.

        AIC and BIC refer to it.
        """
        return self._shown_like_this(self._parts.sample.best_maximum)

    def _shown_like_this(self, sample: FittedSample) -> Fit:
        """Give another fit of the same persons, which withholds small groups if this one does."""
        if sample is self._parts.sample:
            return self
        return fit_of(sample).without_small_groups() if self._parts.is_redacted else fit_of(sample)

    def starts(self) -> pd.DataFrame:
        """Give a row for each start of EM: its log-likelihood, iterations, status and number of extreme parameters.

        For the default method these are the starts of its search for the maximum.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> dcm.fit(data.responses, data.q, method="em", starts=3).starts()["start"].tolist()
        [1, 2, 3]
        """
        solution = self._parts.sample.best_maximum.solution if self._parts.facts.maximum_attributes else self.solution
        table = pd.DataFrame(solution.starts, columns=Start._fields)
        table.insert(0, "start", range(1, len(table) + 1))
        return table

    def diagnostics(self) -> pd.DataFrame:
        """Give a row for each parameter of a sampler: the SD of its draws, split R-hat and the effective sample size.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, kept=20)
        >>> fit.diagnostics().columns.tolist()
        ['parameter', 'sd', 'r_hat', 'ess', 'mcse', 'settled']
        """
        return labels.diagnostics(self.model, self.solution)

    def traces(self) -> pd.DataFrame:
        """Give a sampler's draws, with a row for each chain and iteration and a column for each parameter.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, kept=20)
        >>> fit.traces().columns[:4].tolist()
        ['chain', 'iteration', 'kept', 'I1, group 0']
        """
        return labels.traces(self.model, self.solution)

    # The persons

    @property
    def has_persons(self) -> bool:
        """Whether the data are at hand. They are not in a model that was saved without them."""
        return self._parts.has_persons

    @property
    def responses(self) -> Responses:
        """Everyone's answers as they were read. This is the fit's own object; its `to_frame()` gives a table."""
        return self._parts.sample.responses

    def mastery(self, *, background: bool = False) -> pd.DataFrame:
        """Give each person's posterior probability of mastering each attribute.

        Parameters
        ----------
        background : bool
            Whether to use each person's group and covariates too. By default a result rests on the answers alone.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.mastery().shape
        (300, 3)
        """
        return unshared(labels.by_person(self._skills.mastery(background), self.q, self.responses))

    def classify(self, method: str = "eap", *, ties: bool = False, background: bool = False) -> pd.DataFrame:
        """Give each person's profile, with a 1 for each attribute that counts as mastered and a 0 for the others.

        Parameters
        ----------
        method : {"eap", "map", "mle"}
            "eap" calls each attribute whose probability exceeds one half. "map" gives the most probable profile, and
            "mle" the one under which the answers are most likely.
        ties : bool
            Whether to add the column `tied`, which is true where another profile is as good.
        background : bool
            Whether to use each person's group and covariates too. By default a result rests on the answers alone.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> bool((fit.classify() == data.profiles).mean(axis=None) > 0.9)
        True
        """
        profiles, tied, _ = self._skills.classify(method, background)
        table = unshared(labels.by_person(profiles.astype(np.int64), self.q, self.responses))
        if ties:
            table.insert(table.shape[1], "tied", tied, allow_duplicates=True)
        return table

    def skills(self, se: bool = False, *, background: bool = False) -> pd.DataFrame:
        """Give each person's continuous score on each attribute, which is the posterior mean of the skill.

        Scores have the scale of `item_curves`. A fit with binary attributes first fits a continuous model.

        Parameters
        ----------
        se : bool
            Whether to add each score's standard error, in columns such as "A1_se".
        background : bool
            Whether to use each person's group and covariates too. By default a result rests on the answers alone.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.skills(se=True).columns.tolist()
        ['A1', 'A2', 'A3', 'A1_se', 'A2_se', 'A3_se']
        """
        found = self._continuous_skills.own_scores(background)
        means, errors = (unshared(labels.by_person(own, self.q, self.responses)) for own in (found.means, found.errors))
        return pd.concat([means, errors.add_suffix("_se")], axis=1) if se else means

    @cached_property
    def _continuous_skills(self) -> ContinuousSkills:
        skills = self._skills
        return (
            skills
            if isinstance(skills, ContinuousSkills)
            else ContinuousSkills(self._parts, self._parts.sample.degrees)
        )

    def predict(self, persons: Any = None, items: Any = None, *, background: bool = False) -> Any:
        """Give each person's chance of a right answer to each item, also where no answer was given.

        Under partial credit there is a column for each step, with the chance of passing it once it is reached.

        Parameters
        ----------
        persons, items : lists of equal length, optional
            Give only these pairs, as an array. Persons go by their ids, or by their rows from 0 if there are no ids.
        background : bool
            Whether to use each person's group and covariates too. By default a result rests on the answers alone.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.predict().shape, fit.predict([0, 0, 5], ["I1", "I2", "I1"]).shape
        ((200, 40), (3,))
        """
        predict = partial(self._skills.predict, background=background)
        if persons is None and items is None:
            return unshared(predictions.of_everyone(self.q, self.responses, predict))
        return predictions.of_pairs(self.q, self.responses, persons, items, predict)

    def plausible_values(self, n: int = 5) -> pd.DataFrame:
        """Draw profiles from each person's posterior, given the background too, for use in a further analysis.

        The table has the columns of `classify`, and its rows are those of `classify` for one `draw` after another.

        Parameters
        ----------
        n : int
            How many profiles to draw for each person.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.plausible_values(5).loc[1].shape
        (200, 3)
        """
        if not isinstance(n, int | np.integer) or not 1 <= n <= _MOST_PLAUSIBLE_VALUES:
            raise InputError(f"n must be a whole number from 1 to {_MOST_PLAUSIBLE_VALUES}, not {n!r}.")
        drawn = (
            labels.by_person(own.astype(np.int64), self.q, self.responses) for own in self._skills.drawn_profiles(n)
        )
        return pd.concat(drawn, keys=range(1, n + 1), names=["draw"])

    def compare_latent(self) -> pd.DataFrame:
        """Compare binary attributes, continuous skills and one ability by how well each predicts the answers.

        `loss` is the mean log loss of an answer given the person's other answers, so lower is better. `gap` is its
        distance from the best, and `se` the standard error of that gap.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.compare_latent()["model"].tolist()
        ['binary', 'continuous', 'one ability']
        """
        rivals = self._parts.sample.compared
        return with_sample_size(latent_tables.compare_latent(rivals), len(rivals.problem.responses), self.n_persons)

    def added_value(self) -> pd.DataFrame:
        """Say for each attribute whether the diagnosis tells more than the total score does.

        `gain` is how much lower the log loss on the attribute's purest `items` is than under one ability. The verdict
        `adds` is true where the gain exceeds twice its standard error, which allows for the chains' noise.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=200, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.added_value()["adds"].tolist()
        [True, True, True]
        """
        rivals = self._parts.sample.compared
        table = latent_tables.added_value(rivals, self.latent)
        return with_sample_size(table, len(rivals.problem.responses), self.n_persons)

    def person_fit(self, alpha: float = 0.05) -> pd.DataFrame:
        """Test for each person whether some profile explains the answers.

        Parameters
        ----------
        alpha : float
            A person is flagged if the p-value is below this.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.person_fit().columns.tolist()
        ['answered', 'statistic', 'p_value', 'flagged', 'note']
        """
        sample = self._parts.sample
        return unshared(sample.analysis.person_fit(self._parts.on_calibrated_items(sample.responses), alpha))

    # Errors

    def covariance(self, information: str = "auto", empty_classes: str = "held") -> Covariance:
        """Give the sampling covariance of the estimates from an information matrix, as a record with its root.

        Parameters
        ----------
        information : {"auto", "observed", "outer_product", "sandwich", "expected"}
            The kind of information matrix.
        empty_classes : {"held", "free"}
            Whether a class without expected members is held at 0, or counts as a parameter.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.covariance("outer_product").kind
        'outer_product'
        """
        return deepcopy(self._parts.errors.covariance(information, empty_classes))

    def bootstrap(
        self,
        replications: int = 200,
        *,
        seed: int = 0,
        level: float = 0.95,
        workers: int | None = None,
        client: Any = None,
    ) -> bootstrap_tables.Bootstrap:
        """Refit the model to resampled persons, and give its success probabilities and mastery rates with their spread.

        Parameters
        ----------
        replications : int
            How many samples to draw.
        seed : int
            The seed of the resampling.
        level : float
            The confidence level of the limits.
        workers : int, optional
            Spread the refits over this many new processes. The result does not depend on it.
        client : Dask client or scheduler file, optional
            Spread them over this cluster instead.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.bootstrap(5).converged.shape
        (5,)
        """
        parts = self._parts
        return bootstrap_tables.bootstrap(
            parts.binary_groups, parts.sample.errors, parts.facts.estimable, replications, seed, level, workers, client
        )

    # Tests

    def model_fit(self) -> ModelFit:
        """Test the whole model: give M2 with its p-value, RMSEA2 with its 90% interval, and SRMSR.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.model_fit().srmsr < 0.08
        True
        """
        return self._parts.sample.maximum.analysis.model_fit

    def item_fit(self, adjustment: str = "holm") -> pd.DataFrame:
        """Give a row for each item: its share of right answers, and the pair whose correlation the model misses most.

        Parameters
        ----------
        adjustment : {"holm", "bh", "bonferroni", "none"}
            How the p-values are adjusted for the number of tests.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> len(fit.item_fit())
        40
        """
        table = fit_tests.item_fit(self._parts.sample.maximum.analysis, adjustment)
        return redaction.without_totals(self._parts, table)

    def pair_fit(self, adjustment: str = "holm") -> pd.DataFrame:
        """Compare observed and expected correlations and log odds ratios, for each pair of items given together.

        Parameters
        ----------
        adjustment : {"holm", "bh", "bonferroni", "none"}
            How the p-values are adjusted for the number of tests.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> len(fit.pair_fit()) == 40 * 39 / 2
        True
        """
        table = fit_tests.pair_fit(self._parts.sample.maximum.analysis, adjustment)
        return redaction.without_totals(self._parts, table)

    def wald_tests(
        self, models: Sequence[str] | None = None, *, information: str = "auto", adjustment: str = "holm"
    ) -> pd.DataFrame:
        """Test simpler models on each saturated item with several attributes. A small p-value rejects the simpler one.

        Parameters
        ----------
        models : list of str, optional
            The simpler models to try. The default is "dina", "dino", "acdm", "llm" and "rrum".
        information : {"auto", "observed", "outer_product", "sandwich", "expected"}
            "auto" corrects the test for small latent groups. Any other gives the textbook test with that matrix.
        adjustment : {"holm", "bh", "bonferroni", "none"}
            How the p-values are adjusted for the number of tests.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> set(fit.wald_tests(["dina"])["model"])
        {'dina'}
        """
        return fit_tests.wald_tests(self._parts.sample.maximum.analysis, models, information, adjustment)

    def select_models(
        self,
        models: Sequence[str] | None = None,
        *,
        alpha: float = 0.05,
        rule: str = "simpler",
        information: str = "auto",
    ) -> pd.DataFrame:
        """Choose for each item a model that the Wald test does not reject. `dcm.fit` takes the table as `model`.

        Parameters
        ----------
        models : list of str, optional
            The simpler models to try. The default is "dina", "dino", "acdm", "llm" and "rrum".
        alpha : float
            The level of the tests.
        rule : {"simpler", "largest_p"}
            Whether the model with the fewest parameters is preferred, or the one with the largest p-value.
        information : {"auto", "observed", "outer_product", "sandwich", "expected"}
            "auto" corrects the test for small latent groups. Any other gives the textbook test with that matrix.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> simpler = dcm.fit(data.responses, data.q, method="em", model=fit.select_models())
        >>> simpler.n_parameters < fit.n_parameters
        True
        """
        return fit_tests.select_models(self._parts.sample.maximum.analysis, models, alpha, rule, information)

    def dif(self, adjustment: str = "holm", *, alpha: float = 0.05) -> pd.DataFrame:
        """Test whether each item works differently for persons who have the same profile but are in different groups.

        Parameters
        ----------
        adjustment : {"holm", "bh", "bonferroni", "none"}
            How the p-values are adjusted for the number of tests.
        alpha : float
            An item is flagged if its adjusted p-value is below this.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em", group=["a", "b"] * 150)
        >>> len(fit.dif())
        40
        """
        return self._skills.dif(adjustment, alpha)

    # The Q-matrix

    def validate_q(self, threshold: float | None = None) -> pd.DataFrame:
        """Give a row for each item: its q-vector and the one that the answers suggest, with the evidence for both.

        Parameters
        ----------
        threshold : float, optional
            Suggest the shortest q-vector whose PVAF passes this. By default the most probable one is suggested.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.validate_q(0.95)["q"].head(2).tolist()
        ['100', '010']
        """
        return q_tables.validation_table(self._parts.sample, threshold)

    def suggested_q(self, threshold: float | None = None) -> QMatrix:
        """Give the Q-matrix with the suggestions of `validate_q`, in a form that `dcm.fit` takes.

        Parameters
        ----------
        threshold : float, optional
            Suggest the shortest q-vector whose PVAF passes this. By default the most probable one is suggested.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.suggested_q(0.95).to_frame().shape
        (40, 3)
        """
        entries = q_tables.suggested_entries(self._parts.sample, threshold)
        return self.q.changed(entries=entries, source="The suggested Q")

    def q_probabilities(self) -> pd.DataFrame:
        """Give, for each item and attribute, the probability that the item needs it, given the answers and this Q.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.q_probabilities().loc["I1"].round().tolist()
        [1.0, 0.0, 0.0]
        """
        probabilities = self._parts.sample.row_verdict.probabilities.copy()
        return pd.DataFrame(probabilities, pd.Index(self.q.items, name="item"), list(self.q.attributes))

    def pvaf(self) -> pd.DataFrame:
        """Give a row for each item and q-vector tried, with the proportion of variance that it accounts for (PVAF).

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.pvaf().groupby("item")["pvaf"].max().round(6).unique().tolist()
        [1.0]
        """
        return q_tables.pvaf_table(self._parts.sample)

    def learn_hierarchy(self) -> prerequisites.Hierarchy:
        """Find which attributes are prerequisites of others. `dcm.fit` takes the result's `pairs` as `hierarchy`.

        Where skills are continuous there are none: an easy skill is then mastered first without being needed first.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> list(fit.learn_hierarchy().pairs)
        []
        """
        self.q.coding.check_q_can_be_judged()
        found = prerequisites.learn_hierarchy(self._parts.sample.problem)
        return found if self._parts.estimates.degrees is None else q_tables.without_verdicts(found)

    # What may be passed on

    def without_small_groups(self) -> Fit:
        """Give this fit as the report shows it: no table has a number for a group or category of under five persons.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em", group=["alone"] + ["class"] * 299)
        >>> fit.without_small_groups().mastery_rates()["rate"].isna().tolist()
        [True, True, True, False, False, False]
        """
        parts = redaction.redacted(self._parts)
        return self if parts is self._parts else Fit(parts)

    def without_persons(self) -> FittedModel:
        """Give the model that `save` writes by default. It holds no person, and no result of under five persons.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> fit.without_persons()
        <FittedModel by em: 40 items, 3 attributes>
        """
        return FittedModel(redaction.without_persons(self._parts))

    def report(
        self,
        path: str | Path,
        title: str = "Diagnostic classification report",
        *,
        persons: bool = False,
        descriptions: Any = None,
    ) -> None:
        """Write the whole analysis as one HTML page that works offline. It replaces no file but an earlier report.

        Parameters
        ----------
        path : str or Path
            Where to write it.
        title : str
            The page's heading.
        persons : bool
            Whether to list every person, and to show groups of under five persons.
        descriptions : dict, optional
            What each attribute means, by its name.

        Examples
        --------
        >>> import tempfile, dcm
        >>> data = dcm.simulate([[1, 0], [0, 1]] * 4, n=100, seed=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     dcm.fit(data.responses, data.q, method="em").report(f"{folder}/report.html", "Spring test")
        """
        reporting.write_page(path, "fit_page", self, title, persons, descriptions)

    def charts(self) -> dict[str, Any]:
        """Give the report's charts by name. Each shows itself in a notebook, and has `save` and `to_matplotlib`.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate([[1, 0], [0, 1]] * 4, n=100, seed=1)
        >>> "mastery-rates" in dcm.fit(data.responses, data.q, method="em").charts()
        True
        """
        return dict(reporting.draw("fit_page", self, "").charts)

    def mesa_plot(self, items: Sequence[str] | None = None, threshold: float = 0.95) -> Any:
        """Draw the PVAF of each item's best q-vectors, as a chart like those of `charts`.

        Parameters
        ----------
        items : str or list of str, optional
            The items to draw. The default is all of them.
        threshold : float
            The PVAF at which a line is drawn.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate("k3", n=300, seed=1)
        >>> fit = dcm.fit(data.responses, data.q, method="em")
        >>> figure = fit.mesa_plot(["I1", "I2"]).to_matplotlib()
        """
        q, asked = self.q, [items] if isinstance(items, str) else list(() if items is None else items)
        names = [q.items[column] for name in asked for column in q.coding.columns_of(str(name), "items")]
        tried = q.coding.name_columns(self.pvaf())
        return reporting.draw("mesa_figure", tried[tried["item"].isin(names or q.items)], threshold)


def fit_of(sample: FittedSample) -> Fit:
    """Wrap some estimates and their persons in the `Fit` that users get."""
    return Fit(parts_with_persons(sample))
