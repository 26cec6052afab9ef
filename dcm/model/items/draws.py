"""This module is the step of a sampler that draws new success probabilities from the counts of answers.

A free probability with r right and w wrong answers and a Beta(a, b) prior is drawn from

    η ~ Beta(r + a, w + b),    truncated to lie between its neighbours if the item is monotone.

Additive items, and items whose prior is learnt, are *shaped*: they are drawn as a guess, a top and a shape between the
two. The formulas for these are in the kernels `item_shapes` and `item_priors`. The chances of wrong options are
drawn as `distractor_prior.py` describes.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from dcm import kernels
from dcm.kernels.keys import Keys
from dcm.model.items.distractor_prior import DistractorDraws
from dcm.model.items.items import Items


def _is_shaped(items: Items) -> np.ndarray:
    return items.learnt | np.isin(np.arange(items.q.n_items), items.additive)


def draws_need_python(items: Items) -> bool:
    """Tell whether a part of the items' draw is not compiled, as for fixed or tied items and for wrong options."""
    return items.constraints.any or bool(items.q.coding.chains.is_distractor.any())


@lru_cache(maxsize=16)
def _neighbours(items: Items) -> Any:
    """List for each distinct success probability those that monotonicity puts just below and just above it.

    The result is the kernels' record `Order`, which also marks the probabilities that are drawn from a plain Beta.
    """
    pools, n_cells = items.pools, int(items.counted.sum())
    edges = pools.edges + np.repeat(items.cell_of[pools.offsets[:-1]], np.diff(pools.edge_offsets))[:, None]
    # Probability i has the list 2 i of those below it, and the list 2 i + 1 of those above it.
    lists = np.concatenate([2 * edges[:, 1], 2 * edges[:, 0] + 1])
    first = np.cumsum([0, *np.bincount(lists, minlength=2 * n_cells)])
    neighbours = edges.T.ravel()[np.argsort(lists, kind="stable")]
    is_beta = items.constraints.free & ~_is_shaped(items) & ~items.q.coding.chains.is_distractor
    return kernels.sampler.item_draws.Order(items.cell_of, first, neighbours, is_beta[items.item_of[items.counted]])


def _first_shapes(items: Items, eta: np.ndarray) -> Any:
    """Make a chain's starting state for the additive items, and for those whose prior is learnt from the data.

    Such an item is drawn as the success probabilities of its lowest and highest latent group, and a curve between them.
    Each curve starts as a straight line between the two ends in `eta`.
    """
    q, constraints, priors = items.q, items.constraints, kernels.sampler.item_priors.HYPERPRIORS
    lowest, highest = q.offsets[:-1], q.offsets[1:] - 1
    links = np.full(q.n_items, kernels.sampler.item_shapes.FREE_CELLS)
    links[items.additive] = [kernels.mstep.main_effects.LINK_CODES[items.models[j].link.name] for j in items.additive]
    # A fixed item informs the common prior by its two ends alone, and tied items inform it once.
    last = np.where(constraints.fixed, items.cell_of[lowest] + 1, items.cell_of[highest])
    learnt, drawn = items.learnt & (constraints.free | constraints.fixed), _is_shaped(items) & constraints.free
    layout = np.column_stack([items.cell_of[lowest], last, q.entries.sum(axis=1), links, learnt, drawn])

    ends = np.column_stack([eta[lowest], eta[highest]]).clip(2 * items.bound, 1 - 2 * items.bound)
    logits = np.log(ends / (1 - ends))
    straight = np.tile([0, 1, 0.02, 1, 1], (q.n_items, 1))  # These are the state's columns from BEND on.
    state = np.column_stack([np.sort(logits) if items.monotone else logits, straight])
    shared = np.column_stack([priors[:, 0], priors[:, 2] + [0.3, 0.3, 0, 0, 0, 0], priors[:, 4] / priors[:, 4].sum()])
    masks = (np.arange(len(eta)) - lowest[items.item_of])[items.counted]
    cells = items.height[items.counted], masks, np.zeros(len(masks))
    return kernels.sampler.item_shapes.Shapes(
        layout.astype(np.int64), state, shared, *cells, items.bound, items.monotone
    )


class ItemDraws:
    """This part of a sampler draws the items' success probabilities, beginning at `start`.

    `keys` seeds the random numbers of the compiled code. The two rows of `places` say where in the sampler's counts the
    wrong and the right answers of each latent group stand.
    """

    def __init__(self, items: Items, start: np.ndarray, keys: Keys) -> None:
        self.items, self._keys, order = items, keys, _neighbours(items)
        self._work = np.zeros((3, len(order.is_beta) + 8))  # Vector loads read past the last probability.
        self._shapes = _first_shapes(items, start) if _is_shaped(items).any() else None
        self._state = kernels.sampler.iterations.ItemState(items.pools, order, self._work, bool(items.learnt.any()))
        self._distractors = None
        if (cells := items.distractor_cells(items.q.coding.chains.is_distractor)) is not None:
            self._distractors = DistractorDraws(cells, np.random.default_rng(abs(next(keys))))
        wrong = np.arange(len(start)) + 2 * items.q.offsets[items.item_of]
        self.places = np.array([wrong, wrong + np.diff(items.q.offsets)[items.item_of]])

    def memory(self) -> list[np.ndarray]:
        """Give the items' sampler state other than their probabilities, as arrays that are filled to resume a chain."""
        shapes = [] if self._shapes is None else [self._shapes.state, self._shapes.priors, self._shapes.residuals]
        return shapes if self._distractors is None else shapes + self._distractors.memory()

    def make_reversible(self) -> None:
        """From now on draw each item by a reversible move, so that the draw can serve as a Metropolis proposal.

        That does not hold for items whose prior is learnt from the data.
        """
        self._state = self._state._replace(order=self._state.order._replace(both_ways=True))

    def undo(self, refused: np.ndarray, earlier: list[np.ndarray]) -> None:
        """Take back the last draw of the items that the mask `refused` marks, by restoring their `earlier` state.

        `earlier` is a copy of what `memory()` gave before that draw.
        """
        if self._shapes is not None:
            cells = refused[self.items.item_of[self.items.counted]]
            self._shapes.state[refused], self._shapes.residuals[cells] = earlier[0][refused], earlier[2][cells]

    def compiled_arguments(self) -> tuple[Any, Any] | None:
        """Give the items' state as the fully compiled sampler takes it, or None if their draw needs Python."""
        return None if draws_need_python(self.items) else (self._state, self._shapes)

    def draw(self, counts: np.ndarray, eta: np.ndarray, out: np.ndarray) -> None:
        """Draw the items' next success probabilities into `out`, given the present `eta` and the answers' `counts`.

        `counts` has a row for each thread's share of the persons, and is cleared.
        """
        constraints, draw = self.items.constraints, kernels.sampler.iterations.draw_all_items
        if constraints.any:
            constraints.fold(counts, self.places)
        self._keys.upcoming = draw(self._state, self._shapes, counts, eta, out, self._keys.upcoming)
        if self._distractors is not None:
            # The kernel has left each distinct probability, with its counts of 1s and of 0s, in the work space.
            cells, bound = self.items.cell_of[self._distractors.cells.places], self.items.bound
            self._work[2, cells] = self._distractors.draw(self._work[:2, cells]).clip(bound, 1 - bound)
            self._work[2].take(self.items.cell_of, out=out)
        if constraints.any:
            constraints.impose(out)
