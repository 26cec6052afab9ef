"""The one place that decides where a fit's standard errors come from."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from dcm.arguments import choice
from dcm.cluster import Map, mapper
from dcm.engines.runner import in_turn
from dcm.engines.solution import Solution
from dcm.engines.survey_design import Replicates, SamplingDesign, design_of
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.inference.analysis import Analysis
from dcm.inference.errors import sources
from dcm.inference.errors.information_matrix import KINDS, Covariance
from dcm.inference.errors.refits import Refit, bootstrap_refits, check_bootstrap, replicate_refits
from dcm.inference.errors.statistics import CellProbabilities, TraceSummary
from dcm.inference.errors.uncertainty import USUAL_LEVEL
from dcm.model.items.cells import Cells
from dcm.model.model import Model

__all__ = ["ErrorSources", "TraceSummary"]


class ErrorSources:
    """The sources of one fit's errors.

    A model without persons has no `analysis`, and a method without a likelihood can use it only for the bootstrap. A
    source that needs more then raises an InputError with the text `why_no_analysis`.
    """

    def __init__(
        self,
        model: Model,
        solution: Solution,
        options: Estimator,
        analysis: Analysis | None,
        *,
        is_weighted: bool,
        has_design: bool,
        why_no_analysis: str = "",
        trace_summary: TraceSummary | None = None,
    ) -> None:
        self.model, self.solution, self.options, self.trace_summary = model, solution, options, trace_summary
        self._has_posterior, self._has_design = options.has_posterior(is_weighted), has_design
        self._analysis, self._why_no_analysis = analysis, why_no_analysis
        self._replicate_refits: list[Refit] = []  # Copies share this list, so that it is filled only once.

    def with_solution(self, solution: Solution, model: Model | None = None) -> "ErrorSources":
        """Return these sources of standard errors for a copy of the solution in which small groups are hidden.

        The result shares its information matrices and refits with this object.
        """
        other = copy(self)
        other.solution, other.model = solution, model or self.model
        return other

    @property
    def analysis(self) -> Analysis:
        """This holds the persons' posteriors and the information matrices. If the fit has none, InputError says why."""
        if self._analysis is None or not self.options.has_likelihood:
            raise InputError(self._why_no_analysis)
        return self._analysis

    @property
    def _design(self) -> SamplingDesign | None:
        return self.analysis.posterior.design if self._has_design else None

    def choose(self, information: str = "auto", empty_classes: str = "held") -> sources.ErrorSource:
        """Return the source that the keyword `information` asks for.

        "auto" takes a sampler's draws where they are a posterior, EM's refits where there are replicate weights, and
        otherwise an information matrix.
        """
        information, design = choice("information", information, (*KINDS, "posterior")), self._design
        if self._has_posterior and information in ("auto", "posterior"):
            matrix = sources.Information(partial(self.covariance, "auto", empty_classes), design)
            if design is None:
                return sources.PosteriorDraws(matrix, self.trace_summary)
            if self.solution.draws is not None:
                return sources.PosteriorDrawsUnderDesign(self.analysis, matrix, design)
        if information == "posterior":
            raise InputError(
                "information='posterior' needs the default fit, or a plain Markov chain without weights or a design."
            )
        if information == "auto" and isinstance(design, Replicates) and self.options.maximises:
            self.refit_replicates()
            full = Refit.of(self.options, self.analysis.model, self.analysis.solution)
            matrix = sources.Information(partial(self.covariance, "outer_product"), design)
            return sources.ReplicateRefits(full, self._replicate_refits, design, matrix)
        return sources.Information(partial(self.covariance, information, empty_classes), design)

    def covariance(self, information: str = "auto", empty_classes: str = "held") -> Covariance:
        """Return the sampling covariance of the estimates, from an information matrix."""
        return self.analysis.covariance(information, empty_classes)

    def refit_replicates(self, spread: Map = in_turn) -> None:
        """Refit the model under each set of replicate weights, if there are any and this has not been done.

        Only an estimator that maximises is refitted, since a sampler's noise would add up.
        """
        if self.options.maximises and not self._replicate_refits and isinstance(design := self._design, Replicates):
            problem, solution = self.analysis.problem, self.analysis.solution
            self._replicate_refits += replicate_refits(self.options, problem, solution, design, spread)

    def bootstrap(self, replications: int, seed: int, workers: int | None, client: Any) -> sources.BootstrapRefits:
        """Refit to resampled persons, on `workers` Dask processes or a `client`. The result depends on neither."""
        check_bootstrap(replications, seed)
        if self._analysis is None:
            raise InputError(self._why_no_analysis)
        problem, solution = self._analysis.problem, self._analysis.solution
        with mapper(workers, client) as spread:
            refits = bootstrap_refits(self.options, problem, solution, replications, seed, spread)
        return sources.BootstrapRefits(refits, design_of(problem.responses))

    def summarise_trace(self) -> TraceSummary | None:
        """Return the items' intervals and covariances from a sampler's draws, small enough for a study to store.

        From now on the items' errors come from this summary. The result is None if the draws alone give no errors.
        """
        if self.solution.trace is None or not self._has_posterior or self._has_design:
            return None
        cells = Cells(self.model.items, self.solution.parameters.eta)
        found, sizes = CellProbabilities(self.model, self.solution).posterior(), np.diff(cells.offsets)
        assert found.root is not None
        roots = np.zeros((len(found.root), min(sizes.max(), found.root.shape[1])))
        for rows in map(cells.of_item, range(len(sizes))):
            factor = np.transpose(np.linalg.qr(found.root[rows].T, mode="r"))
            roots[rows, : factor.shape[1]] = factor
        self.trace_summary = TraceSummary(
            np.array([*map(cells.by_group, found.probability_limits(USUAL_LEVEL))]), roots
        )
        return self.trace_summary
