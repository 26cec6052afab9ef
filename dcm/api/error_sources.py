"""Where a fit's standard errors come from: refits, a posterior's draws, or an information matrix."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from dcm.arguments import choice
from dcm.cluster import Map
from dcm.engines.runner import in_turn
from dcm.engines.survey_design import Replicates
from dcm.errors import InputError
from dcm.inference.errors import bootstrap as resampling
from dcm.inference.errors.information_matrix import KINDS, Covariance
from dcm.inference.errors.replicate_refits import Refits
from dcm.inference.errors.standard_errors import InformationErrors, PosteriorErrors

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit


def covariance(fit: Fit, information: str = "auto", empty_classes: str = "held") -> Covariance:
    """The sampling covariance of the estimates, from an information matrix."""
    return fit.analysis.covariance(information, empty_classes)


def refit_replicates(fit: Fit, spread: Map = in_turn) -> Refits | None:
    """None for a sampler, whose own noise would add up over the refits. Its errors are linearised."""
    if not fit.has_design or not isinstance(fit.design, Replicates) or not fit.options.maximises:
        return None
    return Refits(fit.options, fit.problem, fit.solution, fit.design, spread)


def errors_of(fit: Fit, information: str, empty_classes: str = "held") -> InformationErrors:
    information = choice("information", information, (*KINDS, "posterior"))
    if information == "auto" and fit.refits:
        return InformationErrors(fit.cells, fit.solution, partial(fit.refits.covariance, fit.analysis))
    if fit.has_design and information == "posterior":
        raise InputError("information='posterior' would take the persons as sampled one by one. Leave it out.")
    if fit.options.has_posterior(fit.is_weighted) and not fit.has_design and information in ("auto", "posterior"):
        return PosteriorErrors(
            fit.cells, fit.solution, partial(fit.covariance, "auto", empty_classes), fit.trace_summary
        )
    if information == "posterior":
        raise InputError("information='posterior' needs the default fit, or a plain Markov chain without weights.")
    return InformationErrors(fit.cells, fit.solution, partial(fit.covariance, information, empty_classes))


def bootstrap(
    fit: Fit,
    replications: int = 200,
    *,
    seed: int = 0,
    level: float = 0.95,
    workers: int | None = None,
    client: Any = None,
) -> resampling.Bootstrap:
    """Refit to resampled persons, on `workers` Dask processes or a `client`. The result depends on neither."""
    return resampling.bootstrap(fit, replications, seed, level, workers, client)
