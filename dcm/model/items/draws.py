"""The items' step of a sampler: from counts of answers by latent group to new success probabilities."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from dcm import kernels
from dcm.model.items.items import Items


@lru_cache(maxsize=16)
def _order(items: Items) -> Any:
    pools, n_cells = items.pools, int(items.counted.sum())
    edges = pools.edges + np.repeat(items.cell_of[pools.offsets[:-1]], np.diff(pools.edge_offsets))[:, None]
    slots = np.concatenate([2 * edges[:, 1], 2 * edges[:, 0] + 1])
    first = np.cumsum([0, *np.bincount(slots, minlength=2 * n_cells)])
    is_beta = (items.constraints.free & ~_is_shaped(items))[items.item_of[items.counted]]
    return kernels.sampler.item_draws.Order(
        items.cell_of, first, edges.T.ravel()[np.argsort(slots, kind="stable")], is_beta
    )


def _is_shaped(items: Items) -> np.ndarray:
    return items.learnt | np.isin(np.arange(items.q.n_items), items.additive)


def _shapes(items: Items, eta: np.ndarray) -> Any:
    """A chain's first state: the ends of `eta`, with straight lines between them."""
    q, constraints, priors = items.q, items.constraints, kernels.sampler.item_priors.HYPERPRIORS
    none, every = q.offsets[:-1], q.offsets[1:] - 1
    links = np.full(q.n_items, kernels.sampler.item_shapes.FREE_CELLS)
    links[items.additive] = [kernels.mstep.main_effects.LINK_CODES[items.models[j].link.name] for j in items.additive]
    # A fixed item is known only at its ends, where it tells of the others. A tied one counts once.
    last = np.where(constraints.fixed, items.cell_of[none] + 1, items.cell_of[every])
    learnt, drawn = items.learnt & (constraints.free | constraints.fixed), _is_shaped(items) & constraints.free
    layout = np.column_stack([items.cell_of[none], last, q.entries.sum(axis=1), links, learnt, drawn]).astype(np.int64)
    ends = np.column_stack([eta[none], eta[every]]).clip(2 * items.bound, 1 - 2 * items.bound)
    logits = np.log(ends / (1 - ends))
    state = np.column_stack(
        [np.sort(logits) if items.monotone else logits, np.tile([0, 1, 0.02, 1, 1], (q.n_items, 1))]
    )
    shared = np.column_stack([priors[:, 0], priors[:, 2] + [0.3, 0.3, 0, 0, 0, 0], priors[:, 4] / priors[:, 4].sum()])
    masks = (np.arange(len(eta)) - none[items.item_of])[items.counted]
    cells = items.height[items.counted], masks, np.zeros(len(masks))
    return kernels.sampler.item_shapes.Shapes(layout, state, shared, *cells, items.bound, items.monotone)


class ItemDraws:
    """One chain's. Free probabilities under a Beta prior are drawn directly, and other items by their shapes."""

    def __init__(self, items: Items, start: np.ndarray, keys: Iterator[int]) -> None:
        self.items, self._keys, self._order = items, keys, _order(items)
        self._work = np.zeros((3, len(self._order.is_beta) + 8))  # vectors read past the last cell
        self._shapes = _shapes(items, start) if _is_shaped(items).any() else None
        self._learns = items.learnt.any()
        wrong = np.arange(len(start)) + 2 * items.q.offsets[items.item_of]
        self.places = np.array([wrong, wrong + np.diff(items.q.offsets)[items.item_of]])  # in the counts

    def memory(self) -> list[np.ndarray]:
        return [] if self._shapes is None else [self._shapes.state, self._shapes.priors, self._shapes.residuals]

    def make_reversible(self) -> None:
        """From now on, each item's draw can serve as a Metropolis proposal, unless its prior is learnt."""
        self._order = self._order._replace(both_ways=True)

    def undo(self, refused: np.ndarray, earlier: list[np.ndarray]) -> None:
        """Put back the state of the (J,) refused items, from a copy of `memory`."""
        if self._shapes is not None:
            cells = refused[self.items.item_of[self.items.counted]]
            self._shapes.state[refused], self._shapes.residuals[cells] = earlier[0][refused], earlier[2][cells]

    def draw(self, counts: np.ndarray, eta: np.ndarray, out: np.ndarray) -> None:
        """`counts` (shards, 3 × like eta) is as flips.count_answers fills it, and is cleared."""
        constraints = self.items.constraints
        if constraints.any:
            constraints.fold(counts, self.places)
        kernels.sampler.item_draws.draw_items(
            self.items.pools, self._order, counts, eta, out, self._work, next(self._keys)
        )
        if self._shapes is not None:
            kernels.sampler.item_shapes.draw_shapes(self._shapes, self._order, self._work, out, next(self._keys))
        if self._learns:
            kernels.sampler.item_priors.draw_priors(self._shapes, next(self._keys))
        if constraints.any:
            constraints.impose(out)
