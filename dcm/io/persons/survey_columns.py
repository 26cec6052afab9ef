"""Read how a sample was drawn: its clusters and strata, or replicate weights."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dcm.data.responses import Responses
from dcm.errors import InputError
from dcm.io.persons.person_columns import Fields, PersonColumn, checked_weights
from dcm.messages import listing

MAX_REPLICATES = 1000
_USUAL_FAY = 0.5  # PISA uses this factor.
_FAY_TOLERANCE = 0.12  # Adjustments for non-response move the replicates' factors a little.
_MEAN_TOLERANCE = 0.02  # They also move a person's mean factor away from 1.


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse options that describe the survey's sampling design in two ways, or only in part."""
    ways = [name for name in ("jackknife", "replicate_weights", "cluster", "strata") if name in options]
    if len(ways) > 1 and ways != ["cluster", "strata"]:
        raise InputError(f"{ways[0]} already describes how the sample was drawn, so leave out {ways[1]}.")
    scales = [name for name in ("fay", "replicate_factor") if name in options]
    if scales and ("replicate_weights" not in options or len(scales) > 1):
        raise InputError("fay and replicate_factor scale the variance from replicate_weights. Give those, and one.")
    if "replicate_weights" in options and "weights" not in options:
        raise InputError("replicate_weights: give the full sample's `weights` too.")


def read_clusters(given: PersonColumn) -> Fields:
    return {"clusters": given.units("cluster", "clusters")[0]}


def read_strata(given: PersonColumn) -> Fields:
    return {"strata": given.units("stratum", "strata")[0]}


def read_jackknife(given: Sequence[PersonColumn], options: Mapping[str, Any], known: Responses) -> Fields:
    """Build jackknife replicate weights from the columns of each person's zone and half, as TIMSS 2011 does.

    Each zone gives one replicate, which doubles the weights of one of its halves and drops the other.
    """
    if len(given) != 2:
        raise InputError("jackknife: expected two columns, the zone and the half, such as JKZONE and JKREP.")
    (zones, names), (halves, kinds) = given[0].units("zone", "zones"), given[1].labelled("half")
    if len(kinds) != 2:
        swapped = " The zone comes first." if len(names) == 2 else ""
        raise InputError(f"jackknife: the half must have two values, such as 0 and 1, not {listing(kinds)}.{swapped}")
    _check_count("jackknife", len(names))
    factors = np.ones((len(zones), len(names)), dtype=np.float32)
    factors[np.arange(len(zones)), zones] = 2 * (halves == kinds.index(max(kinds)))
    return {"replicates": factors, "replicate_factor": 1.0}


def read_replicates(given: Sequence[PersonColumn], options: Mapping[str, Any], known: Responses) -> Fields:
    """Turn replicate weights into factors of the full sample's weights, and find the multiplier of their variance."""
    _check_count("replicate_weights", len(given))
    replicates, weights = np.column_stack([checked_weights(column) for column in given]), known.weights
    assert weights is not None  # `check_options` has seen to this.
    if (replicates[weights == 0] > 0).any():
        raise InputError("replicate_weights: a person with weight 0 must have 0 in every replicate too.")
    factors = replicates / replicates.mean() / np.where(weights > 0, weights, np.inf)[:, None]
    _check_own_weights(given[0], factors, weights)
    moved = float(np.median(np.abs(factors[weights > 0] - 1)))
    factor, fay = options.get("replicate_factor"), options.get("fay", _USUAL_FAY)
    if factor is None:
        if not 0 <= fay < 1:
            raise InputError(f"fay must be at least 0 and below 1, not {fay!r}.")
        if abs(moved - (1 - fay)) > _FAY_TOLERANCE:
            advice = (
                f"Give fay={max(1 - moved, 0):.1f} for balanced half samples."
                if moved > _FAY_TOLERANCE
                else "For a jackknife give replicate_factor: 1 with a replicate for each zone, 0.5 with two, and "
                "(R - 1) / R where each of R leaves out one cluster."
            )
            raise InputError(
                f"replicate_weights: under Fay's factor {fay:g} they would differ from the weights by {1 - fay:.0%}, "
                f"but most differ by {moved:.0%}. {advice}"
            )
        factor = 1 / (factors.shape[1] * (1 - fay) ** 2)
    if not 0 < factor < np.inf:
        raise InputError(f"replicate_factor must be above 0, not {factor!r}.")
    return {"replicates": factors.astype(np.float32), "replicate_factor": float(factor)}


def _check_own_weights(given: PersonColumn, factors: np.ndarray, weights: np.ndarray) -> None:
    """Refuse replicates that were made for other weights, such as PISA's replicates beside its senate weights.

    A person's factors average 1. Even where the R replicates are drawn at random, the mean misses 1 only by about
    sqrt(v / R), where v is the variance of that person's factors.
    """
    is_used = weights > 0
    means = np.where(is_used, factors.mean(axis=1), 1)
    squared_misses, by_chance = (means - 1) ** 2, factors.var(axis=1, ddof=1) / factors.shape[1]
    if squared_misses[is_used].mean() > 3 * by_chance[is_used].mean() + _MEAN_TOLERANCE**2:
        row = int(squared_misses.argmax())
        raise InputError(
            f"replicate_weights: they do not belong to these `weights`. In {given.table.source}, "
            f"{given.table.row(row)}, they average {means[row]:.2f} times the person's weight, where 1 is expected. "
            "Give the weights for which they were made. If the weights were rescaled, as senate weights are, rescale "
            "each replicate alike."
        )


def _check_count(option: str, count: int) -> None:
    if not 2 <= count <= MAX_REPLICATES:
        raise InputError(f"{option}: there must be from 2 to {MAX_REPLICATES:,} replicates, not {count:,}.")
