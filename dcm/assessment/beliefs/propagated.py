"""This module approximates posteriors of many or continuous skills, by expectation propagation (Minka, 2001).

The posterior is taken to be a product over the attributes, each with its own distribution b_k over the bins:

    b_k(l) ∝ P(bin l | N(m_k, v_k)) · Π over the answers a that need k of  message_ak(l).

An answer's message is its probability given the bin, with the other attributes at their mean degrees apart from that
answer. N(m_k, v_k) is what the normal prior and the other attributes say of skill k. For this, each attribute's answers
are replaced by the normal factor exp(ν_k z − τ_k z² / 2) that gives z the same mean and variance as b_k does:

    Σ = (precision + diag τ)⁻¹,    μ = Σ (precision · means + ν),    1 / v_k = 1 / Σ_kk − τ_k,
    m_k = v_k (μ_k / Σ_kk − ν_k).

These steps are repeated a fixed number of times, so the result depends on the answers alone. A person costs K³ and the
number of their answers, but not 2^K.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy

from dcm.assessment.beliefs.interface import OfChances, Risk, error_risk
from dcm.assessment.item_bank import Answered, ItemBank, ItemGroup, cell_shares
from dcm.data import all_profiles

_ROUNDS = 5
_STEP = 0.8  # Each round after the first takes this share of its proposed change, which keeps it from swinging.
_TINY = 1e-9
_BLOCK_CELLS = 1 << 18


class _JointAnswers:
    """This holds the answers to columns that need r > 1 attributes, for one r, during expectation propagation.

    Each answer keeps a message for each of its attributes, which is its likelihood at each level of that attribute.
    """

    def __init__(self, bank: ItemBank, n: int, persons: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        size = bank.first_need[columns[0] + 1] - bank.first_need[columns[0]]
        needs = bank.first_need[columns] + np.arange(size)[:, None]
        eta = bank.eta[bank.q.offsets[columns] + np.arange(1 << size)[:, None]]
        self._likelihoods, self._degrees = np.where(values, eta, 1 - eta), bank.degrees[needs]
        self._places = persons * bank.q.n_attributes + bank.needed[needs]
        self._adder = _adder(self._places.ravel(), n * bank.q.n_attributes)
        self._bits, self._messages = all_profiles(size).T.astype(float), np.ones_like(self._degrees)

    def log_messages(self, bins: np.ndarray) -> np.ndarray:
        """Make one update of expectation propagation for these answers, and return their summed log messages.

        A message is an answer's likelihood for each of the L levels (bins) of one attribute. `bins` holds the present
        probabilities of those levels, with a row for each person and attribute, and the result has the same shape.
        """
        apart = bins[self._places] / self._messages
        seen = (np.einsum("ral,ral->ra", apart, self._degrees) / apart.sum(axis=2)).clip(_TINY, 1 - _TINY)
        joint = cell_shares(seen) * self._likelihoods
        having, lacking = self._bits @ joint / seen, (1 - self._bits) @ joint / (1 - seen)
        self._messages = lacking[..., None] + (having - lacking)[..., None] * self._degrees
        return np.asarray(self._adder @ np.log(self._messages).reshape(-1, bins.shape[1]))


def _adder(places: np.ndarray, size: int) -> "scipy.sparse.csc_array":
    """Give the sparse matrix that, multiplied by an array, adds its row i to row `places[i]` of `size` rows."""
    return scipy.sparse.csc_array((np.ones(len(places)), places, np.arange(len(places) + 1)), (size, len(places)))


def _propagate(bank: ItemBank, answered: Answered) -> np.ndarray:
    """Run expectation propagation, and give the (n, K, L) probabilities of each attribute's L levels by person."""
    prior, n, k = bank.population.normal, len(answered.outcomes), bank.q.n_attributes
    persons, columns, values = bank.in_columns(answered)
    sizes = np.diff(bank.first_need)[columns]
    alone, needs = sizes == 1, bank.first_need[columns[sizes == 1]]
    lacking, having = (bank.eta[bank.q.offsets[columns[alone]] + cell, None] for cell in (0, 1))
    success = lacking + (having - lacking) * bank.degrees[needs]
    adder = _adder(persons[alone] * k + bank.needed[needs], n * k)
    fixed = adder @ np.log(np.where(values[alone, None], success, 1 - success))
    joint = [
        _JointAnswers(bank, n, persons[sizes == size], columns[sizes == size], values[sizes == size])
        for size in np.unique(sizes[~alone])
    ]

    means, variances, tau, nu = np.tile(prior.means, (n, 1)), np.ones((n, k)), np.zeros((n, k)), np.zeros((n, k))
    bins = _tilted(prior.edges, means, variances, fixed)[0]
    for number in range(_ROUNDS + 1):
        logs = fixed + sum(answers.log_messages(bins.reshape(n * k, -1)) for answers in joint)
        bins, own_means, own_variances = _tilted(prior.edges, means, variances, logs)
        if number == _ROUNDS:
            break
        # Answers that contradict the prior may widen a belief. The factor then only moves it, so that Σ stays valid.
        wanted, step = np.maximum(1 / own_variances - 1 / variances, 0), _STEP if number else 1
        nu += step * (own_means * (1 / variances + wanted) - means / variances - nu)
        tau += step * (wanted - tau)
        covariances = np.linalg.inv(prior.precision + tau[..., None] * np.eye(k))
        centres = np.einsum("nkl,nl->nk", covariances, prior.precision @ prior.means + nu)
        marginal = np.einsum("nkk->nk", covariances)
        variances = 1 / (1 / marginal - tau)
        means = variances * (centres / marginal - nu)
    return bins


def _tilted(
    edges: np.ndarray, means: np.ndarray, variances: np.ndarray, logs: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weight normal skills by the log-likelihood of each bin, and give their bins' shares, means and variances."""
    spreads, logs = np.sqrt(variances), logs.reshape(*means.shape, -1)
    likelihoods = np.exp(logs - logs.max(axis=2, keepdims=True)) + 1e-30
    cuts = ((edges - means[..., None]) / spreads[..., None]).clip(-6, 6)
    masses = (np.diff(scipy.special.ndtr(cuts), prepend=0, append=1) + 1e-30) * likelihoods
    totals = masses.sum(axis=2)
    jumps = np.diff(likelihoods) * np.exp(-(cuts**2) / 2) / (np.sqrt(2 * np.pi) * totals[..., None])
    shift = jumps.sum(axis=2)
    squeeze = np.maximum(1 + (jumps * cuts).sum(axis=2) - shift**2, 1e-3)
    return masses / totals[..., None], means + spreads * shift, variances * squeeze


class Propagator:
    """Calling this object with answers approximates the persons' posteriors, without listing all classes."""

    def __init__(self, bank: ItemBank) -> None:
        self.bank, self.mastery = bank, bank.population.normal.mastery
        n_bins = bank.degrees.shape[1]
        places = (bank.needed[:, None] * n_bins + np.arange(n_bins)).ravel()
        starts, shape = np.arange(len(bank.needed) + 1) * n_bins, (len(bank.needed), self.mastery.size)
        # This matrix turns a distribution over the bins of every attribute into the mean of each row of `degrees`.
        self.degree_means = scipy.sparse.csr_array((bank.degrees.ravel(), places, starts), shape)

    def __call__(self, answered: Answered) -> "PropagatedBeliefs":
        n, m = answered.outcomes.shape
        block = max(_BLOCK_CELLS // (self.bank.q.n_attributes**2 + self.mastery.size + m * self.mastery.shape[1]), 1)
        parts = (answered.of_persons(slice(first, first + block)) for first in range(0, n, block))
        return PropagatedBeliefs(self, np.concatenate([_propagate(self.bank, part) for part in parts]))

    @cached_property
    def binary_chances(self) -> list[np.ndarray]:
        """These are the chances of the items' O outcomes where each attribute is either fully mastered or not at all.

        There is a (2^r, 1, O, J') array for each set of J' items that need r attributes.
        """
        return [self.bank.outcome_chances(group.eta, group.items)[:, None] for group in self.bank.groups]


class PropagatedBeliefs:
    """This class implements `Beliefs` approximately, by taking a person's attributes as independent.

    It holds the (n, K, L) probabilities that each attribute of each person lies at each of L levels (bins).
    """

    def __init__(self, source: Propagator, bins: np.ndarray) -> None:
        self._source, self._bank, self._bins = source, source.bank, bins
        self.mastery = np.einsum("nkl,kl->nk", bins, source.mastery).clip(_TINY, 1 - _TINY)

    @property
    def certainty(self) -> np.ndarray:
        return np.asarray(np.maximum(self.mastery, 1 - self.mastery).prod(axis=1))

    def _cells(self, rows: slice) -> Iterator[tuple[ItemGroup, np.ndarray, np.ndarray]]:
        """Yield each set of J' items that need r attributes, with two arrays over the 2^r ways to have or lack these.

        The first has the persons' (2^r, n, J') probabilities of each way, and the second the (2^r, n, O, J') chances of
        the outcomes under it. So an item is valued by what it tells of mastery, and not of a skill that lies far from
        its threshold.
        """
        source, mastery = self._source, self.mastery[rows]
        all_chances = source.binary_chances if self._bank.is_binary else self._chances_in_degrees(rows)
        for group, chances in zip(self._bank.groups, all_chances, strict=True):
            yield group, cell_shares(mastery[:, group.attributes].swapaxes(0, 1)), chances

    def _chances_in_degrees(self, rows: slice) -> Iterator[np.ndarray]:
        """Yield these persons' chances of each outcome under continuous skills, for one `ItemGroup` after another.

        They are given for each way to have or lack an item's attributes. A skill's degree is taken at the person's
        posterior mean, given that they are a master of it, or given that they are not.
        """
        source, bins = self._source, self._bins[rows]
        sides = np.array([bins * (1 - source.mastery), bins * source.mastery]) + 1e-30
        sides /= sides.sum(axis=3, keepdims=True)
        degrees = (source.degree_means @ sides.reshape(2 * len(bins), -1).T).T.reshape(2, len(bins), -1)
        for group in self._bank.groups:
            success = group.eta[:, None]
            for rank, needs in enumerate(group.needs):
                halves = success.reshape(-1, 2, 1 << rank, *success.shape[1:])
                success = halves[:, :1] + (halves[:, 1:] - halves[:, :1]) * degrees[:, None, :, needs]
                success = success.reshape(-1, *success.shape[3:])
            yield self._bank.outcome_chances(success, group.items)

    def _by_item(self, parts: list[np.ndarray]) -> np.ndarray:
        """Join one array for each of the bank's `ItemGroup`s into one whose last axis has all items in their order."""
        joined = np.empty((*parts[0].shape[:-1], len(self._bank.names)))
        for group, part in zip(self._bank.groups, parts, strict=True):
            joined[..., group.items] = part
        return joined

    def mean_of(self, function: OfChances) -> np.ndarray:
        cells = self._cells(slice(None))
        return self._by_item([(shares[:, :, None] * function(chances)).sum(axis=0) for _, shares, chances in cells])

    def at_mode(self) -> np.ndarray:
        modes = [(shares.argmax(axis=0)[None, :, None], chances) for _, shares, chances in self._cells(slice(None))]
        return self._by_item([np.take_along_axis(chances, mode, axis=0)[0] for mode, chances in modes])

    def attribute_gains(self, shares: np.ndarray, risk: Risk) -> np.ndarray:
        gains, before = np.zeros(self._bank.measures.shape).T, risk(self.mastery, 1 - self.mastery)
        block = max(_BLOCK_CELLS // sum(group.eta.size for group in self._bank.groups), 1)
        for rows in (slice(first, first + block) for first in range(0, len(shares), block)):
            for group, cells, chances in self._cells(rows):
                joint = cells[:, :, None] * chances
                masters = np.tensordot(all_profiles(len(group.attributes)).T.astype(float), joint, 1)
                after = shares[rows] @ risk(masters, joint.sum(axis=0) - masters).sum(axis=2)
                gains[group.attributes, group.items] += (shares[rows] @ before[rows])[group.attributes] - after
        return gains

    def profile_errors(self, shares: np.ndarray) -> np.ndarray:
        return np.asarray(shares @ error_risk(self.mastery, 1 - self.mastery))

    def profile_gains(self, shares: np.ndarray) -> np.ndarray:
        return self.attribute_gains(shares, error_risk)
