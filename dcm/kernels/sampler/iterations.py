"""Join the draws of a sampler in one compiled call, since for a small sample calling them costs more than they do.

Every draw takes a key for its random numbers. These kernels take the first key, give each draw the next integer, and
return the first key that they have not used. An argument that is None leaves its draws out of the compiled code.
"""

from typing import Any, NamedTuple

import numpy as np

from dcm.kernels.jit.decorators import empty, kernel
from dcm.kernels.mstep.closed_form import Pools
from dcm.kernels.sampler.class_sampler import count_classes, draw_classes, sweep
from dcm.kernels.sampler.class_shrinkage import draw_classes as draw_shrunk_classes
from dcm.kernels.sampler.flips import Needs, Persons, count_answers, write_tables
from dcm.kernels.sampler.item_draws import Order, draw_items
from dcm.kernels.sampler.item_priors import draw_priors
from dcm.kernels.sampler.item_shapes import draw_shapes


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


@kernel
def draw_path(
    persons: Persons,
    needs: Needs,
    tables: np.ndarray,
    counts: np.ndarray,
    mastery: np.ndarray,
    items: ItemState,
    shapes: Any,
    classes: ClassState,
    centres: Any,
    path: np.ndarray,
    key: int,
) -> int:
    """Run the sampler, filling each row of `path` but the first with the parameters drawn from the row before.

    This serves saturated attribute distributions, in one thread. `centres` holds their learnt Dirichlet prior, or is
    None for a flat one. The next unused random key is returned.
    """
    (pi, masses), n_eta, n_attributes = (classes.pi, classes.masses[0]), needs.offsets[-1], len(needs.first) - 1
    n_tiles, n_classes = len(persons.groups), 1 << n_attributes
    first_tile = np.int64(0)  # a plain 0 would be a type of its own, for which each callee would be compiled again
    drawn = empty((len(pi), n_classes), np.float64)
    for i in range(len(path) - 1):
        at, out = path[i], path[i + 1]
        write_tables(needs.offsets, at[:n_eta], tables)
        for g in range(len(pi)):
            for c in range(n_classes):
                pi[g, c] = at[n_eta + g * n_classes + c]
        sweep(persons, needs, tables, first_tile, n_tiles, key, mastery, pi, masses if centres is None else masses[:0])
        count_answers(persons, needs, first_tile, n_tiles, counts[0])
        key = draw_all_items(items, shapes, counts, at[:n_eta], out[:n_eta], key + 1)
        if centres is None:
            draw_classes(classes.masses, classes.permitted, drawn, key)
        else:
            count_classes(persons, n_attributes, first_tile, n_tiles, masses)
            first_move = classes.first_move + i * classes.n_moves
            draw_shrunk_classes(centres, classes.masses, first_move, classes.n_moves, drawn, key)
        key += 1
        for g in range(len(pi)):
            for c in range(n_classes):
                out[n_eta + g * n_classes + c] = drawn[g, c]
    return key
