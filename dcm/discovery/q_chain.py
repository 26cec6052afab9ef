"""Run a Markov chain over Q, the items, the persons' profiles and their distribution.

    p(row j of Q | profiles, answers) ∝ share(d) / (K choose d) × ∫ p(answers to j | row, η, profiles) p(η) dη

d is the number of entries in which the row differs from its centre, which is the expert's row, or else all 0. The share
of each distance is learnt from the test, and so is the share of each kind of item in p(η). The kernels in
`dcm.kernels.discovery` draw the rows. The profiles and their pairwise distribution move as in every sampler, so nothing
has the size 2^K.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.data.coding import Coding
from dcm.data.sparse_log import tally
from dcm.engines.counted_persons import is_weighted, kish_factor, weights_of
from dcm.engines.sampling.markov_chain import MarkovChain
from dcm.engines.sampling.sampler import Sampler
from dcm.engines.threads import aligned_zeros, run_shards, shard_bounds
from dcm.model.model import build_model
from dcm.model.parameters import Parameters
from dcm.model.population import correlations

_WORD = 32  # so many persons' bits share a word, and with it a weight
_KIND_COUNTS = np.array([0.5, 0.25, 0.6, 0.3, 0.35, 0.2])  # the Dirichlet prior of row_evidence's kinds of item
_SIZE_COUNTS = (0.0, 2.0, 1.5, 1.0, 0.3)  # the Dirichlet prior of rows with 0, 1, 2, ... attributes
_ERROR_COUNTS = (40.0, 12.0, 3.0, 1.0)  # the same for an expert's rows with 0, 1, 2, ... wrong entries
_FURTHER = 0.1  # all greater distances together have this prior count
_FEWEST_VISITS = 0.1  # an entry that is clearly 0 is visited in this share of the iterations
_SHARD_COST = 2e6  # a shard of items covers at least so many entries of Q × persons


class RowPrior(NamedTuple):
    """This is the prior on Q's rows: which entries are learnt, how many may be 1, and any expert's Q to favour."""

    free: np.ndarray  # (J, K) bool: the other entries stay as they start
    most: int  # no row grows past this many attributes
    expert: np.ndarray | None = None  # (J, K), toward which the rows lean

    def counts(self) -> np.ndarray:
        """Return the Dirichlet prior's shapes for the shares of Q's rows that are 0 to K entries from a centre.

        The centre is the row toward which an item's row leans, such as the expert's.
        """
        k, first = self.free.shape[1], _SIZE_COUNTS if self.expert is None else _ERROR_COUNTS
        return np.concatenate([first, _FURTHER * 0.5 ** np.arange(1, k + 1)])[: k + 1]


class Draws(NamedTuple):
    """The draws of Q that a chain has kept, and what it found out beside them."""

    entries: np.ndarray  # (draws, J, K) uint8
    probabilities: np.ndarray  # (J, K)
    scores: np.ndarray  # (N,) the weighted log-probability of a person's answers, each predicted from all others
    correlations: np.ndarray  # (K, K) of the attributes

    def reordered(self, columns: np.ndarray) -> "Draws":
        """Return the same draws with only these attributes, in this order."""
        among = self.correlations[np.ix_(columns, columns)]
        return Draws(self.entries[..., columns], self.probabilities[:, columns], self.scores, among)

    def likeliest(self) -> np.ndarray:
        """Return the (J, K) matrix that has for each item the drawn row with the fewest wrong entries to expect."""
        wrong = np.einsum("djk,jk->dj", self.entries, 1 - 2 * self.probabilities)
        return self.entries[wrong.argmin(axis=0), np.arange(wrong.shape[1])]

    def share_with(self, rows: np.ndarray) -> np.ndarray:
        """Return for each item the share of the draws in which its row equals the one given."""
        return (self.entries == rows).all(axis=2).mean(axis=0)


def for_chains(responses: Responses) -> Responses:
    """Return a sample as one group, and with its weights in the form that counting by bits needs.

    Persons are sorted by weight, and each 32 of them share their mean weight. The weights sum to Kish's effective
    sample size, so that unequal ones do not pass for more evidence than they are.
    """
    if not is_weighted(responses):
        return Responses(responses.answers)
    order = np.argsort(weights_of(responses), kind="stable")
    weights, words = weights_of(responses)[order], np.arange(len(order)) // _WORD
    means = np.bincount(words, weights) / np.bincount(words)
    return Responses(responses.answers[order], weights=means[words] / kish_factor(weights))


class QChain(MarkovChain):
    """A chain over Q that begins at the (J, K) entries `start`.

    `responses` must come from `for_chains`. If a mask `trusted` is given, only those items set the first profiles.
    """

    def __init__(
        self,
        responses: Responses,
        start: np.ndarray,
        prior: RowPrior,
        rng: np.random.Generator,
        threads: int = 1,
        trusted: np.ndarray | None = None,
    ) -> None:
        super().__init__()
        (n_items, k), self._rng, self._prior, self._responses = start.shape, rng, prior, responses
        self._plain = _plain_q(n_items, k)
        model = build_model(self._plain, "dina", "pairwise", n_persons=responses.n_persons)
        population = model.structure.start()[None]
        self._sampler = Sampler(
            model, responses, Parameters(np.full(self._plain.offsets[-1], 0.5), population), rng, threads, q_moves=True
        )
        self._populations, persons = [population, population.copy()], self._sampler.persons
        n_groups = 1 << int(max(min(prior.most, k), start.sum(axis=1).max()))
        self.rows = kernels.discovery.row_draws.Rows(
            entries=np.array(start, dtype=np.uint8, order="C"),
            centre=np.array(0 * start if prior.expert is None else prior.expert, dtype=np.uint8, order="C"),
            log_prior=np.zeros(k + 1),
            shares=_KIND_COUNTS / _KIND_COUNTS.sum(),
            visits=np.ascontiguousarray(prior.free, dtype=float),
            most=prior.most,
            kinds=np.zeros(n_items, dtype=np.int64),
            eta=np.empty((n_items, n_groups)),
            sums=np.zeros((2, n_items, k)),
        )
        weights = np.tile(persons.weights[::_WORD].reshape(-1, 8), 2).ravel()
        self._bits = kernels.discovery.row_draws.Bits(aligned_zeros(k * len(weights), np.uint32), weights)
        self._shards = shard_bounds(n_items, _SHARD_COST / (k * responses.n_persons))
        self._counts, self._log_rows = prior.counts(), np.log(scipy.special.comb(k, np.arange(k + 1)))
        self._is_open, self._laid_out = prior.free.any(axis=1) | (prior.expert is None), b""
        for j, row in enumerate(self.rows.entries):
            kernels.discovery.row_draws.recode(persons, j, n_items, self._plain.entries[j].copy(), row)
        # The first items lie between additive and conjunctive.
        share = np.minimum(np.bitwise_count(np.arange(n_groups)) / start.sum(axis=1, keepdims=True), 1)
        means = _shares_right(responses)[:, None]
        steps = np.minimum(means, 1 - means) * (1.2 if trusted is None else 1.2 * trusted[:, None])
        self.rows.eta[:] = np.clip(means + steps * (share**1.5 - 0.45), 0.02, 0.98)
        self._sampler.sweep(self._parameters(), 6)

    def _parameters(self) -> Parameters:
        """Lay the sampler out for the present Q if that has changed, and return the present parameters."""
        entries, eta = self.rows.entries, self.rows.eta
        if entries.tobytes() != self._laid_out:
            self._laid_out, q = entries.tobytes(), QMatrix(Coding.of(entries))
            self._sampler.lay_out(q)
            self._in_use = np.flatnonzero(np.arange(eta.shape[1]) < np.diff(q.offsets)[:, None])
        return Parameters(eta.take(self._in_use), self._populations[0])

    def _draw_priors(self) -> None:
        """Draw anew how common rows at each distance from their prior centre are, and each kind of item."""
        rows, rng = self.rows, self._rng
        distances = (rows.entries != rows.centre).sum(axis=1)[self._is_open]
        often = rng.standard_gamma(self._counts + np.bincount(distances, minlength=len(self._counts)))
        # With a floor, since a chain that has drawn a share of about 0 never again meets a row that needs it.
        rows.log_prior[:] = np.log(often + self._counts / 10 + 1e-300) - self._log_rows
        kinds = np.bincount(rows.kinds[rows.entries.sum(axis=1) > 1], minlength=len(_KIND_COUNTS))
        often = rng.standard_gamma(_KIND_COUNTS + kinds * (rows.sums[0].any())) + _KIND_COUNTS / 10
        rows.shares[:] = often / often.sum()

    def iterate(self) -> None:
        """Draw Q and the items, and then the profiles and their distribution."""
        sampler, key, shards = self._sampler, next(self._sampler.keys), self._shards
        self._draw_priors()
        kernels.discovery.row_draws.write_bits(sampler.persons, self._bits)
        run_shards(
            lambda i, _: kernels.discovery.row_draws.draw_rows(
                sampler.persons, self._bits, self.rows, *shards[i : i + 2], key
            ),
            len(shards) - 1,
            sampler.threads,
        )
        sampler.sweep(self._parameters(), summarising=True)
        sampler.structure.draw(*self._populations)
        self._populations.reverse()

    def settle(self, n: int) -> None:
        """Run n iterations of burn-in, and learn which entries of Q are so clearly 0 that they need few redraws."""
        rows = self.rows
        for i in self.steps(n):
            if i % 5 == 4:
                chance = rows.sums[1] / np.maximum(rows.sums[0], 1e-9)
                rows.visits[:] = np.clip(100 * chance + rows.entries, _FEWEST_VISITS, 1) * self._prior.free
                rows.sums[:] /= 4

    def keep(self, n: int, scoring: bool = True) -> Draws:
        """Run an even number n of further iterations, and return their draws of Q.

        Under `scoring`, the result also has each person's log-probability of their answers, each predicted from all
        others.
        """
        rows, sampler, persons = self.rows, self._sampler, self._sampler.persons
        entries = np.empty((n, *rows.entries.shape), dtype=np.uint8)
        inverses = [aligned_zeros(len(persons.codes) * scoring, np.float32) for _ in range(2)]
        rows.sums[:] = 0
        for i in self.steps(n):
            entries[i] = rows.entries
            if scoring:
                kernels.discovery.row_draws.add_by_code(
                    persons, sampler.needs, np.exp(-sampler.tables), inverses[2 * i // n]
                )
        visited = rows.sums[0] > 0
        probabilities = np.where(visited, rows.sums[1] / np.maximum(rows.sums[0], 1), entries.mean(axis=0))
        scores = self._scores(*(half / np.float32(n // 2) for half in inverses)) if scoring else np.zeros(0)
        profiles = sampler.profiles()
        return Draws(entries, probabilities, scores, correlations(profiles, np.full(len(profiles), 1 / len(profiles))))

    def _scores(self, early: np.ndarray, late: np.ndarray) -> np.ndarray:
        """Return each person's score, from the mean inverse probabilities of the answers in the chain's two halves.

        An answer's probability given all other answers is the harmonic mean of its probabilities given the draws. The
        logarithm of a mean of few draws is biased, and comparing the two halves takes that bias out.
        """
        logs = (np.log(early * late) / 2 - 2 * np.log((early + late) / 2)).reshape(
            -1, len(self.rows.entries), kernels.sampler.flips.TILE
        )
        return logs.sum(axis=1, dtype=float).ravel()[: self._responses.n_persons] * weights_of(self._responses)


def _plain_q(n_items: int, k: int) -> QMatrix:
    """Return some valid Q of this shape. The sampler is built for it, and then laid out for the real one."""
    entries, turns = np.zeros((n_items, k), dtype=np.uint8), np.arange(max(n_items, k))
    entries[turns % n_items, turns % k] = 1
    return QMatrix.of(entries)


def _shares_right(responses: Responses) -> np.ndarray:
    """Return each item's share of right answers, kept away from 0 and 1."""
    return (tally(responses.answers, 0, right=True) + 1) / (tally(responses.answers, 0) + 2)
