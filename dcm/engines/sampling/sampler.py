"""Make the three conditional draws that all samplers of binary attributes share (Liu, 2022).

    profiles                 α ~ p(α | answers, η, attribute parameters)      by flipping one attribute at a time
    items                    η ~ p(η | answers, α)
    attribute distribution   its parameters ~ p(parameters | α)

One pass over every attribute of every person is called a sweep. The kernels are in `dcm.kernels.sampler`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dcm import kernels
from dcm.data import QMatrix, Responses
from dcm.data.sparse_log import Log
from dcm.engines.counted_persons import members_by_group, weights_of
from dcm.engines.threads import aligned_zeros, run_shards, shard_bounds
from dcm.kernels.keys import Keys
from dcm.model.items.draws import ItemDraws
from dcm.model.model import Model
from dcm.model.parameters import Parameters
from dcm.model.structure.base import Tiles

LISTED_COST = 5  # an answer in a sparse log costs as much as so many cells of a matrix
_SHARD_COST = 1.5e6  # persons × (entries of Q + parameters), about half a millisecond
NO_MASTERY = np.empty(0, dtype=np.float32)
EVERYONE = slice(None)
_NO_LISTS = np.empty(0, dtype=np.uint32), np.empty(0, dtype=np.int64)


class Stretch(NamedTuple):
    """This holds a chain's parameters and its counts of masters after each of n iterations of one compiled call."""

    path: np.ndarray  # (n, flat parameters)
    masters: np.ndarray  # (n, G, K) the summed weights of each attribute's masters


def _needs(entries: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> Any:
    """Build the kernels' record of each attribute's items and each item's attributes, from Q's `entries`.

    The attributes are numbered by their places in `order`. `offsets` holds the items' bounds in eta.
    """
    rows, items = np.nonzero(entries.T[order])
    bits = entries.cumsum(axis=1, dtype=np.int64)[items, order[rows]] - 1
    attributes = np.full((len(entries), bits.max() + 1), -1)
    attributes[items, bits] = rows
    first = np.searchsorted(rows, np.arange(len(order) + 1))
    return kernels.sampler.flips.Needs(offsets, first, np.column_stack([items, 1 << bits]), attributes)


def _lists(log: Log, q: QMatrix, place_of: np.ndarray, n_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort a sparse log's answers for the sampler, by block of 256 persons (tile) and then by distinct row of Q.

    The results are the packed answers and where each such list begins. `place_of` gives each person's place in the
    tiles.
    """
    (rows, row_of), tile = q.distinct_rows, kernels.sampler.flips.TILE
    tiles, lanes = (part.repeat(np.diff(log.starts)) for part in np.divmod(place_of, tile))
    places = 3 * q.offsets[log.items] + np.diff(q.offsets)[log.items] * log.values
    keys = np.sort((tiles * len(rows) + row_of[log.items]) << 32 | places * tile + lanes)
    return keys.astype(np.uint32), np.searchsorted(keys, np.arange(n_tiles * len(rows) + 1) << 32)


def _each_shard(n_shards: int, threads: int, call: Callable[[int], None]) -> None:
    run_shards(lambda shard, _: call(shard), n_shards, threads)


class Sampler:
    """Every person's present profile, with the means to move the profiles and to draw parameters given them.

    The kernels keep persons in tiles, and attributes in the order of the model's structure. The methods that return
    arrays give them in the order of the sample and of Q.
    """

    def __init__(
        self,
        model: Model,
        responses: Responses,
        start: Parameters,
        rng: np.random.Generator,
        threads: int = 1,
        memory: list[np.ndarray] | None = None,
        q_moves: bool = False,
    ) -> None:
        """Draw the first profiles from the attribute distribution at `start`.

        With the `memory` of an earlier sampler of the same problem, this one goes on where that stopped. Set `q_moves`
        if Q will change, so that every item keeps its own codes however sparse the answers are.
        """
        self.model, self.threads, self._flips = model, threads, kernels.sampler.flips
        q, structure, tile = model.q, model.structure, kernels.sampler.flips.TILE
        self.keys = Keys(int(rng.integers(1 << 62)))
        padded = [np.concatenate([part, np.full(-len(part) % tile, -1)]) for part in members_by_group(responses)]
        places = np.concatenate(padded)
        self.place_of = np.empty(responses.n_persons, dtype=np.int64)
        self.place_of[places[places >= 0]] = np.flatnonzero(places >= 0)
        covariates = model.covariates_of(responses)[places].astype(np.float32)
        self._log = log = None if q_moves or 3 * q.offsets[-1] * tile >> 32 else responses.log
        n_codes = 0 if log else len(places) * q.n_items
        self.persons = kernels.sampler.flips.Persons(
            aligned_zeros(n_codes, np.uint16),
            aligned_zeros(len(places) * q.n_attributes, np.uint8),
            aligned_zeros(n_codes // 16, np.uint32),
            *(_lists(log, q, self.place_of, len(places) // tile) if log else _NO_LISTS),
            aligned_zeros(len(places), np.float32),
            rng.standard_normal(len(places), dtype=np.float32),
            covariates.reshape(len(places) // tile, tile, covariates.shape[1]).transpose(0, 2, 1).flatten(),
            np.repeat(np.arange(len(padded)), [len(part) // tile for part in padded]),
            responses.weights is not None,
            False,
        )
        self.persons.weights[self.place_of] = weights_of(responses)
        self._column_of = np.argsort(structure.order)  # where each of Q's attributes lies in the tiles
        drawn = [structure.draw_profiles(p, len(part), rng) for p, part in zip(start.attributes, padded, strict=False)]
        tiled = np.concatenate(drawn)[:, structure.order].reshape(-1, tile, q.n_attributes)
        self.persons.profiles[:] = tiled.transpose(0, 2, 1).ravel()
        self.lay_out(q)
        of_items = (
            LISTED_COST * int(q.entries.sum(axis=1)[log.items].sum()) / len(log) if log else len(self.needs.entries)
        )
        person_cost = of_items + structure.sweep_cost
        self.cost = len(places) * person_cost
        self.shards = shard_bounds(len(tiled), max(_SHARD_COST / person_cost, structure.size) / tile)
        self.n_shards = len(self.shards) - 1
        self._counts = np.zeros((self.n_shards, 3 * len(start.eta)))
        self.items = ItemDraws(model.items, start.eta, self.keys)
        each_shard = partial(_each_shard, self.n_shards, threads)
        tiles = Tiles(self.persons, self.shards, len(start.attributes), rng, self.keys, each_shard)
        self.structure = structure.sweeper(tiles)
        for own, earlier in zip(self.memory(), memory or (), strict=False):
            own[...] = earlier
        if not log:
            kernels.sampler.flips.write_codes(self.persons, self.needs, np.asarray(responses.answers), places)
        self._count = kernels.sampler.flips.count_listed if log else kernels.sampler.flips.count_answers

    def lay_out(self, q: QMatrix) -> None:
        """Rebuild the sampler's record of which attributes each item needs, and its empty likelihood tables, for `q`.

        The latent groups that are stored for the persons must agree with this Q.
        """
        self.needs = _needs(q.distinct_rows[0] if self._log else q.entries, q.offsets, self.model.structure.order)
        self.tables = np.zeros(3 * q.offsets[-1] + 32, dtype=np.float32)

    def memory(self) -> list[np.ndarray]:
        """Return the arrays that hold a chain's state apart from its parameters. They are not copies."""
        return [self.persons.profiles, self.persons.traits, *self.parameter_memory()]

    def parameter_memory(self) -> list[np.ndarray]:
        """Return the part of `memory` that belongs to no person, such as the learnt priors."""
        return [*self.items.memory(), *self.structure.memory()]

    def use_gibbs(self) -> None:
        """From now on, draw each attribute from its conditional distribution, in place of proposing its flip."""
        self.persons = self.persons._replace(gibbs=True)

    def sweep(
        self,
        at: Parameters,
        times: int = 1,
        counting: bool = False,
        mastery: np.ndarray = NO_MASTERY,
        power: float = 1.0,
        summarising: bool = False,
    ) -> None:
        """Sweep over all profiles so many `times`, at the parameters `at`, with the likelihood raised to `power`.

        With `counting`, the answers are then counted by latent group, for the items' draw. With `summarising`, the
        structure takes from the new profiles what its own draw needs. `mastery`, an array from `new_sums`, gains in
        every sweep each attribute's probability given all else.
        """
        flips, structure = self._flips, self.structure
        flips.write_tables(self.needs.offsets, at.eta, self.tables)
        if power != 1:
            self.tables *= power
        own, keys = structure.arguments(at.attributes, counting), [next(self.keys) for _ in range(times)]

        def work(shard: int, thread: int) -> Iterator[None]:
            first, last = self.shards[shard : shard + 2]
            for key in keys:
                yield structure.kernel(self.persons, self.needs, self.tables, first, last, key, mastery, *own[shard])
            if counting:
                self._count(self.persons, self.needs, first, last, self._counts[shard])
            if summarising:
                structure.summarise(at.attributes, shard)

        run_shards(work, self.n_shards, self.threads)

    def draw(self, at: Parameters, out: Parameters, mastery: np.ndarray = NO_MASTERY) -> None:
        """Move the profiles at the given parameters, then draw new parameters into `out`, which is another array."""
        self.sweep(at, 1, True, mastery, summarising=True)
        self.items.draw(self._counts, at.eta, out.eta)
        self.structure.draw(at.attributes, out.attributes)

    def draw_path(self, start: np.ndarray, n: int, n_draws: int, mastery: np.ndarray) -> Stretch | None:
        """Make n iterations from the flat parameters `start` in one compiled call. Each is the mean of `n_draws` draws.

        The draws equal those of `draw`. Where the model or the data rule such a call out, the result is None and
        nothing has moved.
        """
        if self.n_shards > 1 or self._log or not (items := self.items.compiled_arguments()):
            return None
        if not (classes := self.structure.compiled_arguments(n * n_draws)):
            return None
        path, masters = np.zeros((n + 1, len(start))), np.zeros((n, self.model.n_groups, len(self._column_of)))
        path[0], state = start, (self.persons, self.needs, self.tables, self._counts, mastery, *items, *classes)
        self.keys.upcoming = kernels.sampler.iterations.draw_path(*state, n_draws, path, masters, self.keys.upcoming)
        return Stretch(path[1:], masters[..., self._column_of])

    def take_counts(self) -> np.ndarray:
        """Return and clear the weighted answers that counting sweeps have met, as rows of wrong and right like eta."""
        counts = self._counts.sum(axis=0)[self.items.places]
        self._counts[:] = 0
        return counts

    def tempered_loglik(self, at: Parameters, power: float) -> float:
        """Sweep once at a power above 0, and return the answers' log-likelihood given the new profiles."""
        self.sweep(at, counting=True, power=power)
        return float((self.take_counts() * self.tables[self.items.places]).sum()) / power

    def by_person(self, tiled: np.ndarray, persons: slice = EVERYONE) -> np.ndarray:
        """Rearrange an array that is laid out like the kernels' profiles into a row for each of these persons."""
        tiles, lanes = np.divmod(self.place_of[persons], self._flips.TILE)
        rows = tiled.reshape(len(self.persons.groups), len(self._column_of), -1)[tiles, :, lanes]
        return rows.take(self._column_of, axis=1)

    def profiles(self) -> np.ndarray:
        """Return the present profiles, as uint8 with shape (N, K)."""
        return self.by_person(self.persons.profiles)

    def traits(self) -> np.ndarray:
        """Return each person's present trait. It moves only under an attribute distribution that has a trait."""
        return self.persons.traits[self.place_of]

    def masters(self) -> np.ndarray:
        """Return the summed weights of the persons who now have each attribute, with shape (G, K)."""
        masters = np.zeros((self.model.n_groups, len(self._column_of)))
        self._flips.count_masters(self.persons, masters)
        return masters[:, self._column_of]

    def new_sums(self) -> np.ndarray:
        """Return zeros in which sweeps can sum the probabilities of mastery. Read them with `by_person`."""
        return aligned_zeros(len(self.persons.profiles), np.float32)

    def mastery(self, points: Sequence[Parameters], n_sweeps: int, settling: int = 0) -> np.ndarray:
        """Estimate the (N, K) probabilities of mastery, averaged over several points of parameters.

        At each point, `settling` sweeps are discarded and `n_sweeps` are used.
        """
        summed = self.new_sums()
        for point in points:
            self.sweep(point, settling)
            self.sweep(point, n_sweeps, mastery=summed)
        return np.minimum(self.by_person(summed) / np.float64(n_sweeps * len(points)), 1.0)
