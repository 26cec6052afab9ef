"""A fitted model. It keeps whatever costs time once that is asked for; its tables are plain functions of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import isnan, log, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcm.api import error_sources
from dcm.api.saving import redaction
from dcm.api.tables import (
    item_tables,
    labels,
    model_tests,
    person_tables,
    population_tables,
    q_tables,
    transitions_and_effects,
)
from dcm.api.text import summary as wording
from dcm.api.text.assessment_notes import sizes
from dcm.data import QMatrix, Responses
from dcm.discovery import q_validation as validation
from dcm.engines import counted_persons
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.sampling.path_sampling import loglik_at
from dcm.engines.solution import Solution, Start
from dcm.engines.survey_design import SamplingDesign, design_of
from dcm.engines.threads import available_cores
from dcm.errors import InputError
from dcm.estimators.base import Estimator, Size
from dcm.inference.analysis import Analysis, estimable
from dcm.inference.checks import pvaf as q_validation
from dcm.inference.errors.replicate_refits import Refits
from dcm.inference.errors.standard_errors import TraceSummary
from dcm.model.items.cells import Cells
from dcm.model.model import Model
from dcm.model.parameters import item_rows
from dcm.model.population import Population
from dcm.writing import check_replaceable, is_report, write_text

if TYPE_CHECKING:
    from dcm.report.drawing.chart import Chart


class Fit:
    """`options` is the estimator with every choice made, and `automatic` names those that `auto` made.

    `information` is auto, observed, outer_product, sandwich, expected or posterior.
    `adjustment` is holm, bh, bonferroni or none.
    """

    q: QMatrix
    trace_summary: TraceSummary | None = None  # which a study keeps in place of the trace

    def __init__(
        self,
        model: Model,
        solution: Solution,
        options: Estimator,
        automatic: tuple[str, ...] = (),
        responses: Responses | None = None,
        known: dict[str, Any] | None = None,
        threads: int | None = None,
    ) -> None:
        self.model, self.solution, self.options, self.automatic = model, solution, options, automatic
        self.q, self.method, self.parameters, self.eta = (
            model.q,
            options.method,
            solution.parameters,
            solution.parameters.eta,
        )
        self.converged, self.iterations, self.seconds = solution.converged, solution.iterations, solution.seconds
        self._responses, self.threads = responses, threads or available_cores()
        self.__dict__.update(known or {})

    def __repr__(self) -> str:
        size = f"{self.n_persons} persons, {sizes(self.q)}"
        return f"<Fit by {self.method}: {size}, {'converged' if self.converged else 'NOT converged'}>"

    # The persons

    @property
    def responses(self) -> Responses:
        """Everyone's answers."""
        if self._responses is None:
            raise InputError(
                "This model holds no persons, and this step needs them. It can score new persons. "
                "To keep its own, save the fit with persons=True, or give `dcm fit` --persons."
            )
        return self._responses

    @property
    def has_persons(self) -> bool:
        return self._responses is not None

    @cached_property
    def problem(self) -> Problem:
        """The model with the persons who bear on it: those with an answer and a weight above 0."""
        return Problem(
            self.model, counted_persons.counted(self.responses), self.options.seed, self.threads, self.options.start
        )

    @cached_property
    def n_persons(self) -> int:
        """How many persons bear on the estimates."""
        return self.problem.responses.n_persons

    @cached_property
    def is_weighted(self) -> bool:
        return counted_persons.is_weighted(self.problem.responses)

    @cached_property
    def design(self) -> SamplingDesign | None:
        """The clusters, strata or replicate weights."""
        return design_of(self.problem.responses)

    @cached_property
    def has_design(self) -> bool:
        return self.has_persons and self.design is not None

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """(groups,) weighted."""
        return np.bincount(
            counted_persons.groups_of(self.problem.responses), counted_persons.weights_of(self.problem.responses)
        )

    @cached_property
    def measured(self) -> np.ndarray:
        """(groups, K) whether anyone in a group answered an item that needs the attribute."""
        return counted_persons.measured(self.problem.responses, self.q)

    @cached_property
    def determined(self) -> np.ndarray:
        """(groups, K) whether the data determine a mastery rate."""
        return self.analysis.determined if self.options.has_likelihood and self._responses else self.measured

    @cached_property
    def withheld(self) -> np.ndarray:
        """(groups,) those whose results are left out; see `without_small_groups`."""
        return np.zeros(self.model.n_groups, dtype=bool)

    @cached_property
    def analysis(self) -> Analysis:
        if not self.options.has_likelihood:
            raise InputError(f"Method {self.method} has no likelihood, on which errors, tests and accuracy rest.")
        return Analysis(self.problem, self.solution)

    # The likelihood

    @cached_property
    def _maximiser(self) -> Estimator | None:
        asked = self.options.changed(**dict.fromkeys({"attributes"}.intersection(self.automatic), "auto"))
        return asked.maximiser(Size.of(self.q, self.problem.responses))

    @cached_property
    def other_maximum(self) -> Fit | None:
        """Never this fit itself, whose arrays would then wait for the garbage collector."""
        return self.refitted(self._maximiser) if self._maximiser else None

    @property
    def maximum(self) -> Fit:
        """The fit that the log-likelihood and the tests refer to: for the default the best maximum, else this one."""
        return self.other_maximum or self

    def refitted(self, options: Estimator) -> Fit:
        """The same persons, fitted by another resolved estimator."""
        problem = replace(self.problem, model=options.model_like(self.model, self.n_persons))
        solution = options.run(problem, Runner()).upright(problem.model)
        return Fit(problem.model, solution, options, self.automatic, self.responses, {"problem": problem}, self.threads)

    @cached_property
    def maximum_attributes(self) -> str:
        """The attribute distribution of `maximum`, if that is another fit."""
        return self._maximiser.attributes if self._maximiser else ""

    @cached_property
    def marginal(self) -> tuple[float, float]:
        """`loglik` and `loglik_mcse`."""
        fit = self.maximum
        if not isnan(fit.solution.loglik) or not self.options.has_likelihood:
            return fit.solution.loglik, 0.0
        return loglik_at(fit.problem, fit.parameters, fit.pi)

    @property
    def loglik(self) -> float:
        """The marginal log-likelihood at the estimates of `maximum`."""
        return self.marginal[0]

    @property
    def loglik_mcse(self) -> float:
        """The Monte Carlo standard error of `loglik`; 0 where that is exact."""
        return self.marginal[1]

    @cached_property
    def n_parameters(self) -> int:
        """The free parameters behind `loglik`."""
        other = self._maximiser
        return (other.model_like(self.model, self.n_persons) if other else self.model).n_parameters

    @property
    def aic(self) -> float:
        return -2 * self.loglik + 2 * self.n_parameters

    @property
    def bic(self) -> float:
        return -2 * self.loglik + log(self.n_persons or nan) * self.n_parameters

    def starts(self) -> pd.DataFrame:
        """A row per EM start: its log-likelihood, iterations, status and number of extreme parameters."""
        table = pd.DataFrame((self.maximum if self.maximum_attributes else self).solution.starts, columns=Start._fields)
        table.insert(0, "start", range(1, len(table) + 1))
        return table

    # What the tables share

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the estimates should know, convergence first."""
        return wording.notes(self)

    @property
    def n_extreme(self) -> int:
        """How many item parameters exceed 1 in size under the identity link."""
        return self.model.items.count_extreme(self.eta)

    @property
    def n_on_bound(self) -> int:
        return int(self.model.items.on_bound(self.eta)[self.model.items.counted].sum())

    @cached_property
    def estimable(self) -> np.ndarray:
        """Like eta: false where a probability rests on no expected answers."""
        return estimable(self.problem, self.eta, self.pi if self.options.maximises else None)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.model.items, self.eta)

    @cached_property
    def refits(self) -> Refits | None:
        return self.refit_replicates()

    @property
    def information(self) -> str:
        """What `auto` chooses for this fit's standard errors."""
        return error_sources.errors_of(self, "auto").kind

    @cached_property
    def population(self) -> Population:
        return self.options.population(self.model, self.solution)

    @property
    def pi(self) -> np.ndarray | None:
        """(groups, 2^K) class probabilities, or None where K is too large for them."""
        return self.population.pi

    @cached_property
    def derived(self) -> dict[str, Any]:
        """The estimates and errors behind `transitions` and `covariate_effects`."""
        return transitions_and_effects.with_errors(self)

    @cached_property
    def mastery_array(self) -> np.ndarray:
        """`mastery()` without labels."""
        everyone = self.problem.responses is self.responses
        return self.options.mastery(
            self.problem if everyone else replace(self.problem, responses=self.responses), self.solution
        )

    @cached_property
    def row_verdict(self) -> validation.RowVerdict:
        q_validation.check_one_occasion(self.q)
        return validation.validate(self.problem.responses, self.q, self.options.seed, self.threads)

    # The tables

    heading = wording.heading
    summary = wording.summary

    covariance = error_sources.covariance
    refit_replicates = error_sources.refit_replicates
    bootstrap = error_sources.bootstrap

    intervals = item_tables.intervals
    success_probabilities = item_tables.success_probabilities
    coefficients = item_tables.coefficients
    guess_slip = item_tables.guess_slip

    class_probabilities = population_tables.class_probabilities
    common_profiles = population_tables.common_profiles
    mastery_rates = population_tables.mastery_rates
    mastery_rate_intervals = population_tables.mastery_rate_intervals
    compare_groups = population_tables.compare_groups
    attribute_correlations = population_tables.attribute_correlations
    attribute_parameters = population_tables.attribute_parameters
    transitions = transitions_and_effects.transitions
    covariate_effects = transitions_and_effects.covariate_effects

    mastery = person_tables.mastery
    score = person_tables.score
    classify = person_tables.classify
    accuracy = person_tables.accuracy
    person_fit = person_tables.person_fit

    model_fit = model_tests.model_fit
    item_fit = model_tests.item_fit
    pair_fit = model_tests.pair_fit
    wald_tests = model_tests.wald_tests
    select_models = model_tests.select_models
    dif = model_tests.dif

    pvaf = q_tables.pvaf
    validate_q = q_tables.validate_q
    suggested_q = q_tables.suggested_q
    q_probabilities = q_tables.q_probabilities
    learn_hierarchy = q_tables.learn_hierarchy

    def diagnostics(self) -> pd.DataFrame:
        """For each parameter in a sampler's trace: the SD of its draws, split R-hat, and effective sample size."""
        return labels.diagnostics(self.model, self.solution)

    def traces(self) -> pd.DataFrame:
        """A sampler's draws: the columns chain, iteration and kept, and then one for each traced parameter."""
        return labels.traces(self.model, self.solution)

    # Files and pages

    without_small_groups = redaction.without_small_groups
    save = redaction.save

    def report(
        self,
        path: str | Path,
        title: str = "Diagnostic classification report",
        *,
        persons: bool = False,
        descriptions: Any = None,
    ) -> None:
        """Write the whole analysis as one HTML page that works offline. It holds no person, unless `persons`."""
        from dcm.report.fit.sections import fit_page

        check_replaceable(Path(path), is_report)
        write_text(Path(path), fit_page(self, title, persons, descriptions).html())

    def charts(self) -> dict[str, Chart]:
        """The report's charts by name. Each shows in a notebook, and has `save`."""
        from dcm.report.fit.sections import fit_page

        return fit_page(self, "").charts

    def mesa_plot(self, items: Sequence[str] | None = None, threshold: float = 0.95) -> Chart:
        """PVAF against q-vectors for the named items, by default all. It shows in a notebook, and has `save`."""
        from dcm.report.fit.charts import mesa_figure

        asked = [items] if isinstance(items, str) else list(() if items is None else items)
        names = [self.q.items[j] for name in asked for j in item_rows(self.q, str(name), "items")]
        tried = labels.by_row(self.q, self.pvaf())
        return mesa_figure(tried[tried["item"].isin(names or self.q.items)], threshold)

    def _repr_html_(self) -> str:
        from dcm.report.fit.notebook import overview

        return overview(self)
