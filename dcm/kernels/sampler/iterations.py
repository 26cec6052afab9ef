"""Join the draws of a sampler in one compiled call, since for a small sample calling them costs more than they do.

Every draw takes a key for its random numbers. These kernels take the first key, give each draw the next integer, and
return the first key that they have not used. An argument that is None leaves its draws out of the compiled code.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, kernel, step
from dcm.kernels.mstep.closed_form import Pools
from dcm.kernels.sampler.class_sampler import count_classes, draw_classes
from dcm.kernels.sampler.class_sampler import sweep as sweep_classes
from dcm.kernels.sampler.class_shrinkage import draw_classes as draw_shrunk_classes
from dcm.kernels.sampler.flips import Needs, Persons, count_answers, count_masters, write_tables
from dcm.kernels.sampler.item_draws import Order, draw_items
from dcm.kernels.sampler.item_priors import draw_priors
from dcm.kernels.sampler.item_shapes import draw_shapes
from dcm.kernels.sampler.logistic_draws import RegressionState, propose, score, settle
from dcm.kernels.sampler.logistic_sampler import sweep as sweep_regressions

_FIRST_TILE = np.int64(0)  # A plain 0 would be a type of its own, for which each callee would be compiled again.


class ItemState(NamedTuple):
    """The arguments of the items' draws that stay the same throughout a chain."""

    pools: Pools
    order: Order
    work: np.ndarray
    learns: bool  # whether the items' shared priors are drawn too


class ClassState(NamedTuple):
    """The arrays and settings for drawing class probabilities, where every class has a probability of its own."""

    pi: np.ndarray
    masses: np.ndarray
    permitted: np.ndarray
    first_move: int  # this and the next say which of a learnt Dirichlet prior's parameters move
    n_moves: int


@kernel
def draw_all_items(
    items: ItemState, shapes: Any, counts: np.ndarray, eta: np.ndarray, out: np.ndarray, key: int
) -> int:
    """Draw all items' success probabilities into `out`, given the counted answers. Return the next unused key.

    Those with a Beta posterior come first. The items in `shapes` follow by slice sampling, and then the priors that
    they share.
    """
    draw_items(items.pools, items.order, counts, eta, out, items.work, key)
    key += 1
    if shapes is not None:
        draw_shapes(shapes, items.order, items.work, out, key)
        key += 1
        if items.learns:
            draw_priors(shapes, key)
            key += 1
    return key


@step
def _draw_classes(persons: Persons, classes: ClassState, centres: Any, draw: int, out: np.ndarray, key: int) -> None:
    """Make draw number `draw` of the class probabilities, under their learnt Dirichlet prior or else a flat one."""
    if centres is None:
        draw_classes(classes.masses, classes.permitted, out, key)
    else:
        count_classes(persons, centres.values.shape[1] - 2, _FIRST_TILE, len(persons.groups), classes.masses[0])
        first_move = classes.first_move + draw * classes.n_moves
        draw_shrunk_classes(centres, classes.masses, first_move, classes.n_moves, out, key)


@step
def _draw_regressions(
    persons: Persons, state: RegressionState, draw: int, p: np.ndarray, out: np.ndarray, key: int
) -> int:
    """Make draw number `draw` of the regressions' coefficients, from `p` into `out`. Return the next unused key."""
    score(persons, state.model, p, _FIRST_TILE, len(persons.groups), state.pairs, state.scores[0])
    key = propose(state, draw, p, out, key)
    score(persons, state.model, out, _FIRST_TILE, len(persons.groups), state.pairs[:0], state.scores[0])
    return settle(state, p, out, key)


@kernel
def draw_path(
    persons: Persons,
    needs: Needs,
    tables: np.ndarray,
    counts: np.ndarray,
    mastery: np.ndarray,
    items: ItemState,
    shapes: Any,
    classes: Any,
    centres: Any,
    regressions: Any,
    n_draws: int,
    path: np.ndarray,
    masters: np.ndarray,
    key: int,
) -> int:
    """Run the sampler in one thread. Each row of `path` but the first gains the mean of draws from the row before.

    The attributes have either a `ClassState` in `classes`, with any learnt Dirichlet prior in `centres`, or a
    `RegressionState` in `regressions`. `masters` gains the weights of the attributes' masters after each iteration.
    The next unused random key is returned.
    """
    n_eta, n_tiles, n_groups = needs.offsets[-1], len(persons.groups), masters.shape[1]
    size = (path.shape[1] - n_eta) // n_groups
    eta, p, drawn = empty(n_eta, np.float64), empty((n_groups, size), np.float64), empty((n_groups, size), np.float64)
    for i in range(len(path) - 1):
        at, out = path[i], path[i + 1]
        write_tables(needs.offsets, at[:n_eta], tables)
        for g in range(n_groups):
            for c in range(size):
                p[g, c] = at[n_eta + g * size + c]
                if classes is not None:
                    classes.pi[g, c] = p[g, c]
        for draw in range(i * n_draws, (i + 1) * n_draws):
            if classes is not None:
                masses = classes.masses[0] if centres is None else classes.masses[0][:0]
                sweep_classes(persons, needs, tables, _FIRST_TILE, n_tiles, key, mastery, classes.pi, masses)
            if regressions is not None:
                model, links = regressions.model, regressions.links
                sweep_regressions(persons, needs, tables, _FIRST_TILE, n_tiles, key, mastery, p, model, links)
            count_answers(persons, needs, _FIRST_TILE, n_tiles, counts[0])
            key = draw_all_items(items, shapes, counts, at[:n_eta], eta, key + 1)
            if classes is not None:
                _draw_classes(persons, classes, centres, draw, drawn, key)
                key += 1
            if regressions is not None:
                key = _draw_regressions(persons, regressions, draw, p, drawn, key)
            for h in range(n_eta):
                out[h] += eta[h]
            for g in range(n_groups):
                for c in range(size):
                    out[n_eta + g * size + c] += drawn[g, c]
        for h in range(len(out) * (n_draws > 1)):
            out[h] /= n_draws
        count_masters(persons, masters[i])
    return key
