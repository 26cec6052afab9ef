"""This module holds the sources of a fit's standard errors. Each turns any `Statistic` into its `Uncertainty`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from dcm.engines.survey_design import SamplingDesign
from dcm.errors import InputError
from dcm.inference.analysis import Analysis
from dcm.inference.errors.information_matrix import Covariance
from dcm.inference.errors.posterior_under_design import errors_by_information, jackknife_effects
from dcm.inference.errors.refits import Refit
from dcm.inference.errors.statistics import CellProbabilities, Statistic, TraceSummary, simulated_per_draw
from dcm.inference.errors.uncertainty import Uncertainty


class ErrorSource(ABC):
    """This is the base of the ways to find standard errors: an information matrix, refits, or a sampler's draws."""

    design: SamplingDesign | None = None

    @property
    @abstractmethod
    def kind(self) -> str:
        """This is the name of the method behind the standard errors, which users see as `fit.information`."""

    @property
    def dof(self) -> float:
        """These are the degrees of freedom of the variances, which are infinite without a survey design."""
        return np.inf if self.design is None else self.design.dof

    @abstractmethod
    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        """Return the uncertainty of the statistic's own values."""

    def of(self, statistic: Statistic, combinations: Any = None) -> Uncertainty:
        """Return the uncertainty of a statistic, or of `combinations @ statistic` for a matrix of contrasts."""
        return _combined(self._uncertainty(statistic), combinations)

    def cell_sizes(self) -> np.ndarray | float:
        """Return the expected number of answers behind each success probability, or 0 if intervals do not need it."""
        return 0.0


def _combined(found: Uncertainty, combinations: Any) -> Uncertainty:
    return found if combinations is None else found.transformed(combinations)


def with_design_dof(found: Uncertainty, statistic: Statistic, design: SamplingDesign | None) -> Uncertainty:
    """Return a statistic's uncertainty with the degrees of freedom of the survey design, if there is one.

    Item parameters get those of the whole sample, and the values of a group of persons get that group's own.
    """
    if design is None:
        return found
    if not statistic.is_by_group:
        return found.with_dof(design.dof)
    return found.with_dof(design.group_dof.repeat(len(found.se) // len(design.group_dof)))


class Information(ErrorSource):
    """This class gives standard errors by the delta method, from an information matrix computed on first use."""

    def __init__(self, covariance: Callable[[], Covariance], design: SamplingDesign | None = None) -> None:
        self.covariance, self.design = covariance, design

    @property
    def kind(self) -> str:
        return self.covariance().kind

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        return with_design_dof(statistic.linearised(self.covariance()), statistic, self.design)

    def cell_sizes(self) -> np.ndarray:
        return self.covariance().cell_sizes


class ReplicateRefits(ErrorSource):
    """This class gives standard errors from how far refits under replicate weights differ from the `full` fit."""

    kind = "refits"
    design: SamplingDesign

    def __init__(self, full: Refit, refits: list[Refit], design: SamplingDesign, information: Information) -> None:
        self.full, self.refits, self.design, self.information = full, refits, design, information

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        changes = np.array([statistic.of_refit(refit) for refit in self.refits]) - statistic.of_refit(self.full)
        found = Uncertainty.from_replicates(statistic.estimate, changes, self.design)
        return with_design_dof(found.only(statistic.determined(self.information.covariance)), statistic, self.design)

    def cell_sizes(self) -> np.ndarray:
        return self.information.cell_sizes()


class BootstrapRefits(ErrorSource):
    """This class gives standard errors and percentile intervals from the refits to bootstrap samples."""

    kind = "bootstrap"

    def __init__(self, refits: list[Refit], design: SamplingDesign | None) -> None:
        self.refits, self.design = refits, design

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        values = np.array([statistic.of_refit(refit) for refit in self.refits])
        return with_design_dof(Uncertainty.from_draws(values, statistic.estimate), statistic, self.design)


class PosteriorDraws(ErrorSource):
    """This class gives standard errors from a sampler's draws, or from an information matrix where none were kept.

    A study keeps a `summary` of the items' draws in place of the draws themselves.
    """

    kind = "posterior"

    def __init__(self, information: Information, summary: TraceSummary | None = None) -> None:
        self.information, self.summary = information, summary

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        if self.summary is None or not isinstance(statistic, CellProbabilities):
            return statistic.posterior() or self.information.of(statistic)
        se, *limits = self.summary.limits[:, statistic.model.items.counted]
        draws = None if statistic.solution.trace is None else statistic.posterior().draws
        found = Uncertainty.from_errors(statistic.estimate, se)
        return replace(found, root=self.summary.roots, draws=draws, usual_limits=np.array(limits))


class PosteriorDrawsUnderDesign(ErrorSource):
    """This class gives standard errors from a sampler's draws, each rescaled by the effect of the survey design."""

    design: SamplingDesign

    def __init__(self, analysis: Analysis, information: Information, design: SamplingDesign) -> None:
        self.analysis, self.information, self.design = analysis, information, design

    @property
    def kind(self) -> str:
        return self.design.kind

    def _uncertainty(self, statistic: Statistic) -> Uncertainty:
        return self.of(statistic)

    def of(self, statistic: Statistic, combinations: Any = None) -> Uncertainty:
        """Return the uncertainty under the survey design of a statistic, or of `combinations @ statistic`.

        A combination gets a design effect of its own, since a gap between groups may have none.
        """
        if (plain := statistic.posterior()) is None:
            return self.information.of(statistic, combinations)
        found = _combined(with_design_dof(plain, statistic, self.design), combinations)
        errors, linearised = self._by_information(statistic, found.se, combinations)
        if (rest := np.isnan(errors) & ~np.isnan(found.se)).any():
            errors[rest] = found.se[rest] * np.sqrt(self._jackknife_effects(statistic, combinations, rest))
        errors[np.isnan(found.se)] = np.nan
        if linearised is None or rest.any():
            return found.with_errors(errors)
        # The design changes the correlations between the values too, and a joint test needs them.
        return replace(found.with_errors(errors), root=linearised.with_errors(errors).root)

    def _by_information(
        self, statistic: Statistic, sd: np.ndarray, combinations: Any
    ) -> tuple[np.ndarray, Uncertainty | None]:
        """Rescale the posterior SDs `sd` by the design effects that an information matrix gives.

        The errors are NaN where that is not possible. The second result is the delta method's uncertainty under the
        survey design, or None if the model is too large for an information matrix.
        """
        try:
            covariance = self.information.covariance()
        except InputError:  # The model has too many parameters for an information matrix.
            return np.full(len(sd), np.nan), None
        assert covariance.without_design is not None
        one_by_one, under_design = (
            _combined(statistic.linearised(own), combinations) for own in (covariance.without_design, covariance)
        )
        is_floor = statistic.describes_population and self.design.has_clusters
        return errors_by_information(sd, one_by_one.se, under_design.se, is_floor), under_design

    def _jackknife_effects(self, statistic: Statistic, combinations: Any, wanted: np.ndarray) -> np.ndarray:
        """Return the factors by which the survey design inflates a statistic's variances, from the posterior's draws.

        The values are those of `combinations @ statistic` if combinations are given, and `wanted` picks among them.
        """
        model, (points, logliks, weights) = statistic.model, self.analysis.person_logliks
        values = np.transpose([statistic.at(model, point, simulated_per_draw(model)) for point in points])
        values = values if combinations is None else combinations @ values
        return jackknife_effects(values[wanted].T, logliks, weights, self.design)
