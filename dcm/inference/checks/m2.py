"""This module computes the test of fit M2 (Maydeu-Olivares & Joe 2006; Hansen, Cai, Monroe & Li 2016).

The moments are the shares of right answers to each item, and to both items of each pair. With residuals r, their
covariance Σ, and the moments' derivatives Δ by the parameters,

    M2 = min over b of (r − Δb)ᵀ Σ⁻¹ (r − Δb),    df = moments − rank Δ.

Each moment is a weighted mean over the persons who answered its items. Σ_ab is therefore the covariance for one person
times Σ w² over the persons whom a and b share, divided by the two sums of weights. Groups have moments of their own.
That is valid for booklets and for answers missing by chance. Elsewhere the moments are completed (m2_with_routing.py).
"""

from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

import numpy as np
import scipy

from dcm import kernels
from dcm.data import MISSING
from dcm.data.sparse_log import is_complete, tally
from dcm.engines.counted_persons import kish_factor
from dcm.engines.missingness import omission_notes, share_in_words
from dcm.engines.posterior.interface import Posterior, TooManyClasses, in_parts
from dcm.errors import InputError
from dcm.inference.checks.item_scores import score_products, score_srmsr
from dcm.inference.checks.m2_with_routing import CompletedMoments
from dcm.inference.checks.pair_fit import FEWEST_PERSONS, PairFit, count_pairs, effective_size
from dcm.messages import listing

MAX_MOMENTS = 8000  # This limits one group's moments, since time grows with their cube.
_MOST_DERIVATIVES = 1 << 26
_BLOCK_CELLS = 1 << 22
_BLOCK_PERSONS = 4096
_CACHED_CELLS, _FEWEST_CLASSES = 1 << 20, 1024  # These set the size of a block of moments × classes.


@dataclass(frozen=True)
class ModelFit:
    """This holds the statistics of the whole model's fit. Where M2 is not defined it is NaN, and `note` says why."""

    m2: float = np.nan
    df: int = 0
    p_value: float = np.nan
    rmsea2: float = np.nan
    rmsea2_lower: float = np.nan  # This and the next are the ends of a 90% interval.
    rmsea2_upper: float = np.nan
    srmsr: float = np.nan
    note: str = ""
    persons: float = np.nan  # This is the N of RMSEA2: the mean effective sample size of an item or a pair.


def model_fit(fitted: Posterior, pairs: PairFit) -> ModelFit:
    """Test the whole model by M2, and measure its misfit by RMSEA2 and SRMSR."""
    result = _test(fitted, pairs.design_effect)
    by_scores = fitted.q.coding.chains.any_long and not fitted.missingness.follows_success
    srmsr = score_srmsr(fitted) if by_scores else pairs.srmsr
    return replace(result, srmsr=srmsr, note=" ".join(_notes(fitted, pairs, result)))


def _notes(fitted: Posterior, pairs: PairFit, result: ModelFit) -> list[str]:
    """Return sentences that tell the user on which persons and pairs of items M2 and SRMSR rest."""
    notes = [result.note] if result.note else []
    share, grouped = fitted.missingness.share, len(fitted.members) > 1
    if share:
        notes.append(f"{share_in_words(share)} of the answers are missing.")
    if result.df and (share or grouped or fitted.is_weighted):
        number, where = "effective number" if fitted.is_weighted else "number", " in a group" if grouped else ""
        notes.append(
            f"M2 and RMSEA2 rest on N = {result.persons:,.0f}, the mean {number} of persons behind an item or a "
            f"pair{where}."
        )
    if pairs.design_effect > 1.005:
        notes.append(f"The statistics of fit are divided by a design effect of {pairs.design_effect:.2f}.")
    # Two columns of the same answer are no pair.
    n_pairs = comb(fitted.q.n_items, 2) - int(fitted.q.coding.chains.place.sum())
    if (n_judged := pairs.n_judged.sum() // 2) < n_pairs:
        notes.append(
            f"Fit is judged on {n_judged:,} of the {n_pairs:,} item pairs: "
            f"those with at least {FEWEST_PERSONS} persons, whose answers vary."
        )
    if left_out := [fitted.q.items[j] for j in np.flatnonzero(pairs.n_judged == 0)]:
        notes.append(f"No pair holds {listing(left_out)}.")
    if fitted.missingness.follows_success:
        notes.append(
            "Which answers are missing depends on success, so the tests of fit rest on the likelihood's scores."
        )
    return notes + omission_notes(fitted.missingness)


class _Moments(NamedTuple):
    """These are the statistics that M2 compares in one group: the shares right on both of a `first` and `second` item.

    A single item is paired with itself.
    """

    first: np.ndarray
    second: np.ndarray
    size: np.ndarray  # These are the summed weights of those who answered both items.
    persons: np.ndarray
    observed: np.ndarray


def _usable_moments(fitted: Posterior, group: int) -> _Moments | None:
    """Return the observed shares right on single items and on pairs that M2 can use in one group of persons.

    A share needs enough persons, and items whose answers vary. The result is None if there are too many for M2.
    """
    answers = fitted.answers_of(group)
    n_right, parts = tally(answers, 0, right=True), []
    varies = (n_right > 0) & (n_right < tally(answers, 0))
    chains = fitted.q.coding.chains
    varies = np.bincount(chains.start_of, varies, len(varies)) > 0  # An item's score stands in its first column.
    for rows in in_parts(len(varies), len(varies)):
        size, squared_weights, _, _, both = count_pairs(fitted, group, rows)
        persons = effective_size(size, squared_weights)
        at = np.nonzero(np.triu((persons >= FEWEST_PERSONS) & varies & varies[rows, None], rows.start))
        parts.append((at[0] + rows.start, at[1], size[at], persons[at], both[at] / size[at]))
        if sum(len(part[0]) for part in parts) > MAX_MOMENTS:
            return None
    found = _Moments(*map(np.concatenate, zip(*parts, strict=True)))
    return found._replace(observed=score_products(fitted, group, *found[:2]) / found.size) if chains.any_long else found


def _test(fitted: Posterior, design_effect: float) -> ModelFit:
    """Return M2 and RMSEA2, or else a note that says why they are not defined."""
    try:
        fitted.classes()
    except TooManyClasses:
        return ModelFit(note=f"M2 needs all 2^{fitted.q.n_attributes} classes, which are too many; see SRMSR.")
    moments, n_items = [], fitted.cells.n_parameters
    for group in range(len(fitted.members)):
        if (usable := _usable_moments(fitted, group)) is None:
            return ModelFit(note=f"M2 would have more moments than its limit of {MAX_MOMENTS}; see SRMSR.")
        moments.append(usable)
    sizes = [len(own.first) for own in moments]
    # The parameters of wrong options move no moment of the scores, and so use up none.
    is_scored = ~fitted.q.coding.chains.is_distractor[fitted.cells.item_of_parameter]
    n_parameters = np.count_nonzero(is_scored) + fitted.model.structure.n_free * np.count_nonzero(sizes)
    if sum(sizes) <= n_parameters:
        return ModelFit(
            note=f"M2 is not defined: the model has {n_parameters} parameters, and the items and pairs give only "
            f"{sum(sizes)} moments. A simpler item model or attribute distribution has fewer parameters."
        )
    if sum(sizes) * n_items > _MOST_DERIVATIVES:
        return ModelFit(note=f"M2 would have {sum(sizes):,} moments of {n_items:,} parameters: too many; see SRMSR.")

    completed = None
    if fitted.missingness.follows_success:
        try:
            completed = CompletedMoments(fitted, [(own.first, own.second) for own in moments])
        except InputError as error:
            return ModelFit(note=f"M2 needs scores here. {error}")
    terms = np.zeros((0, 1)) if completed is None else completed.residuals()

    # Each group's own parameters are projected out first, and then the items', which all groups share.
    parts, rank, scale, width = [], 0, np.zeros(n_items), terms.shape[1]
    for group in np.flatnonzero(sizes).tolist():
        at, size = moments[group][:2], moments[group].size
        expected, covariance, by_items, by_attributes = _implied(fitted, group, *at)
        if completed is None:
            targets = moments[group].observed - expected
            covariance *= _shared_weights(fitted, group, *at)
            covariance /= size
            covariance /= size[:, None]
        else:
            weights = fitted.weights[fitted.members[group]]
            targets = terms[completed.rows(group)] / weights.sum()
            covariance *= kish_factor(weights) / weights.sum()
        try:
            root = scipy.linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        except scipy.linalg.LinAlgError:
            return ModelFit(note="M2 is not defined: under the fit, some answers follow from others with certainty.")
        columns = np.column_stack([targets, by_items, by_attributes])
        columns = scipy.linalg.solve_triangular(root, columns, lower=True, overwrite_b=True, check_finite=False)
        shared, own = np.hsplit(columns, [width + n_items])
        scale += (shared[:, width:] ** 2).sum(axis=0)
        rest, own_rank = _residuals(shared, own, (own**2).sum(axis=0).max(initial=0))
        parts.append(rest)
        rank += own_rank
    stacked = np.vstack(parts)
    residuals, item_rank = _residuals(stacked[:, :width], stacked[:, width:], scale)
    df = int(sum(sizes) - rank - item_rank)
    m2 = float((residuals**2).sum()) if completed is None else completed.chi_squared(residuals, df)
    m2 /= design_effect

    mean_persons = float(np.concatenate([own.persons for own in moments]).mean())
    limits = [
        scipy.special.chndtrinc(m2, df, tail) if scipy.special.chndtr(m2, df, 0) > tail else 0 for tail in (0.95, 0.05)
    ]
    rmsea2, lower, upper = np.sqrt(np.array([max(m2 - df, 0), *limits]) / (mean_persons * df)).tolist()
    return ModelFit(m2, df, float(scipy.special.chdtrc(df, m2)), rmsea2, lower, upper, persons=mean_persons)


def _implied(fitted: Posterior, group: int, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return what the model implies for M2's moments in one group: the shares right on a `first` and `second` item.

    That is their expectations, their covariance for one person, and their derivatives by the items' parameters and by
    those of the attribute distribution.
    """
    cells, n_items, listed, chains = fitted.cells, fitted.q.n_items, fitted.classes(), fitted.q.coding.chains
    second = np.where(first == second, n_items, second)  # A single item is paired with one that everyone gets right.
    shares = listed.shares[group]
    jacobian = fitted.model.structure_of(group).jacobian(fitted.parameters.attributes[group])[listed.numbers]
    holding = [np.flatnonzero((first == j) | (second == j)) for j in range(n_items)]
    expected, covariance = np.zeros(len(first)), np.empty((len(first), len(first)))
    by_cells, by_attributes = np.zeros((len(cells.eta), len(first))), np.zeros((len(first), jacobian.shape[1]))
    size = max(_FEWEST_CLASSES, _CACHED_CELLS // len(first))
    for start in range(0, len(shares), size):
        classes = slice(start, start + size)
        cell_of, share = listed.cells[classes], shares[classes]
        # With a row for each item and a column for each class, picking an item's values is a plain copy.
        mean, variance, slopes = (own.T.copy() for own in chains.score_moments(cells.eta[cell_of]))
        mean, variance = np.vstack([mean, np.ones(len(share))]), np.pad(variance, ((0, 1), (0, 0)))
        products = mean[first]
        products *= mean[second]
        by_attributes += products @ jacobian[classes]
        expected += products @ share
        products *= np.sqrt(share)
        if start:
            covariance += products @ products.T
        else:
            np.matmul(products, products.T, out=covariance)
        # Within a class, only moments that share an item covary.
        covariance[np.diag_indices(len(first))] += ((variance * share) @ variance.T)[first, second]
        for j, item in enumerate(chains.start_of):
            at = holding[item]
            partners = mean[first[at] + second[at] - item]
            if j == item:
                covariance[at[:, None], at] += (partners * (share * variance[j])) @ partners.T
            own = np.arange(cells.offsets[j], cells.offsets[j + 1])[:, None]
            by_cells[own, at] += ((own == cell_of[:, j]) * (share * slopes[j])) @ partners.T
    for rows in in_parts(len(first), len(first)):
        covariance[rows] -= np.outer(expected[rows], expected)
    return expected, covariance, cells.to_parameters(by_cells).T, by_attributes


def _shared_weights(fitted: Posterior, group: int, first: np.ndarray, second: np.ndarray) -> np.ndarray | float:
    """Return for each two item pairs the sum of the squared weights of a group's persons who answered all their items.

    A pair consists of a `first` and a `second` item. If no answer is missing, one number stands for the whole matrix.
    """
    answers, squares = fitted.answers_of(group), fitted.weights[fitted.members[group]] ** 2
    if is_complete(answers):
        return float(squares.sum())
    given = np.asarray(answers) != MISSING
    if not fitted.is_weighted:
        return squares[0] * _shared_persons(given, first, second)
    packed = np.packbits(given, axis=1)
    _, examples, booklet = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    given, roots = given[examples], np.sqrt(np.bincount(booklet, squares))
    shared = np.zeros((len(first), len(first)))
    size = max(1, _BLOCK_CELLS // len(first))
    for start in range(0, len(given), size):
        rows = slice(start, start + size)
        counted = (given[rows, first] & given[rows, second]) * roots[rows, None]
        shared += counted.T @ counted
    return shared


def _shared_persons(given: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Count for each two item pairs the persons who answered all their items.

    A pair consists of a `first` and a `second` item, and `given` is the (persons, items) mask of answers.
    """
    shared = np.zeros((len(first), len(first)))
    for start in range(0, len(given), _BLOCK_PERSONS):
        block = given[start : start + _BLOCK_PERSONS]
        answered = np.packbits(np.pad(block, ((0, -len(block) % 512), (0, 0))).T.copy(), axis=1).view(np.uint64)
        kernels.numeric.information_sums.add_overlaps(answered[first] & answered[second], shared)
    for rows in in_parts(len(first), len(first)):  # The upper triangle is filled without a second such matrix.
        shared[: rows.stop, rows] += np.tril(shared[rows, : rows.stop], rows.start - 1).T
    return shared


def _residuals(targets: np.ndarray, columns: np.ndarray, scale: np.ndarray | float) -> tuple[np.ndarray, int]:
    """Regress the targets on the columns, and return the residuals and the columns' rank.

    The rank is judged relative to the squared lengths `scale`.
    """
    if not columns.size:
        return targets, 0
    columns = columns / np.sqrt(np.maximum(scale, 1e-200))
    basis, triangle, _ = scipy.linalg.qr(columns, mode="economic", pivoting=True, check_finite=False)
    basis = basis[:, np.abs(triangle.diagonal()) > 1e-10]
    return targets - basis @ (basis.T @ targets), basis.shape[1]
