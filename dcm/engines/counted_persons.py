"""Work out who in a sample bears on the estimates, with what weight, and in which group."""

from dataclasses import replace

import numpy as np

from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import have_answered, of_persons, tally
from dcm.errors import InputError


def weights_of(responses: Responses) -> np.ndarray:
    """Return each person's weight, which is 1 where the sample has no weights."""
    return np.ones(responses.n_persons) if responses.weights is None else responses.weights


def kish_factor(weights: np.ndarray) -> float:
    """Return Σw² / Σw, which turns the weights' sum into the effective sample size (Kish, 1965)."""
    return float(weights @ weights / weights.sum())


def weighting_effect(weights: np.ndarray) -> float:
    """Return how many persons with these weights tell as much as one person does where the weights are equal."""
    return kish_factor(weights) / float(weights.mean())


def at_effective_size(responses: Responses) -> Responses:
    """Scale each group's weights to sum to its effective size, so that a posterior is as wide as it should be."""
    if responses.weights is None:
        return responses
    factors = np.array([kish_factor(responses.weights[own]) for own in members_by_group(responses)])
    return replace(responses, weights=responses.weights / factors[groups_of(responses)])


def is_weighted(responses: Responses) -> bool:
    """Return whether the persons' weights differ from each other."""
    return responses.weights is not None and bool(np.ptp(responses.weights) > 0)


def groups_of(responses: Responses) -> np.ndarray:
    """Return each person's group number, which is 0 where the sample has no groups."""
    return np.zeros(responses.n_persons, dtype=np.int64) if responses.groups is None else responses.groups


def persons_by_group(responses: Responses) -> tuple[np.ndarray, np.ndarray]:
    """Return the persons' indices sorted by group, and the place in that list where each group ends."""
    if responses.groups is None:
        return np.arange(responses.n_persons), np.array([responses.n_persons])
    sizes = np.bincount(responses.groups, minlength=len(responses.group_names))
    return np.argsort(responses.groups, kind="stable"), sizes.cumsum()


def alike(responses: Responses, covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Sort the persons into sets that share both a group and the values of their (N, D) covariates.

    The results are the persons' indices set by set, the place where each set ends, and for each group the distinct rows
    of covariates in it.
    """
    values, kind = np.unique(np.column_stack([groups_of(responses), covariates]), axis=0, return_inverse=True)
    by_group = [np.ascontiguousarray(values[values[:, 0] == g, 1:]) for g in range(len(responses.group_names) or 1)]
    return np.argsort(kind, kind="stable"), np.bincount(kind).cumsum(), by_group


def members_by_group(responses: Responses) -> list[np.ndarray]:
    """Return for each group the indices of its persons."""
    members, ends = persons_by_group(responses)
    return np.split(members, ends[:-1])


def measured(responses: Responses, q: QMatrix) -> np.ndarray:
    """Return whether anyone in each group answered an item that needs each attribute, with shape (G, K)."""
    answers = responses.answers
    groups = (
        [answers] if responses.groups is None else (of_persons(answers, own) for own in members_by_group(responses))
    )
    return np.array([tally(own, 0) > 0 for own in groups]) @ q.entries.astype(bool)


def subset(responses: Responses, rows: np.ndarray) -> Responses:
    """Return the sample of these persons, without their ids, and with their weights scaled to a mean of 1 again."""
    taken = responses.take(rows)
    return taken if taken.weights is None else replace(taken, weights=taken.weights / taken.weights.mean())


def thinned_rows(responses: Responses, most_persons: float, most_answers: float, seed: int) -> np.ndarray:
    """Choose a random subsample of rows within about these limits, with a person of every group."""
    n = responses.n_persons
    size = int(min(n, most_persons, most_answers * n / max(int(tally(responses.answers, None)), 1)))
    if size >= n:
        return np.arange(n)
    rng = np.random.default_rng((seed, 13))
    rows = rng.choice(n, max(size, 1), replace=False)
    if responses.groups is not None:
        # The file may be sorted by ability, so a group that was missed gets a random one of its persons.
        missed = rng.permutation(np.flatnonzero(~np.isin(responses.groups, responses.groups[rows])))
        rows = np.append(rows, missed[np.unique(responses.groups[missed], return_index=True)[1]])
    return np.sort(rows)


def persons_needed(responses: Responses, answers_to_each_item: float) -> float:
    """Return the size of a random subsample in which even the rarest item has this effective number of answers."""
    counts = tally(responses.answers, 0)
    share = counts[counts > 0].min(initial=responses.n_persons) / responses.n_persons
    return float(answers_to_each_item / share * weighting_effect(weights_of(responses)))


def reweighted(responses: Responses, factors: np.ndarray) -> Responses:
    """Multiply each person's weight by a factor, as a resample does.

    A factor of 0 leaves a tiny weight, so that every group keeps some persons and thus its estimates.
    """
    weights = weights_of(responses) * np.maximum(factors, 1e-9)
    return replace(responses, weights=weights / weights.mean())


def counted_rows(responses: Responses) -> np.ndarray | slice:
    """Return an index of the persons who bear on the estimates: those with an answer and a weight above 0."""
    counts = have_answered(responses.answers)
    if responses.weights is not None:
        counts &= responses.weights > 0
    return slice(None) if counts.all() else np.flatnonzero(counts)


def counted(responses: Responses) -> Responses:
    """Return the sample of the persons who bear on the estimates. Raise an InputError if a group has none."""
    rows = counted_rows(responses)
    if isinstance(rows, slice):
        return responses
    sizes = np.bincount(groups_of(responses)[rows], minlength=len(responses.group_names) or 1)
    if not sizes.all():
        where = f" in group {responses.group_names[sizes.argmin()]!r}" if responses.group_names else ""
        raise InputError(
            f"Nobody{where} has both an answer and a weight above 0, so there is nothing to estimate from."
        )
    return subset(responses, rows)
