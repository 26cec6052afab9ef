"""This module holds all items of a model together, with their starting values and their M-step.

Given r expected right answers out of n in a pool of latent groups, and a Beta(a, b) prior, the M-step sets

    η = (r + a - 1) / (n + a + b - 2)

Where that would break monotonicity, the item's pools are averaged by isotonic regression. Items whose probabilities
are not free take the step of `additive.py` instead.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dcm import kernels
from dcm.data import QMatrix
from dcm.errors import InputError
from dcm.model.items.additive import AdditiveItem, AdditiveStep
from dcm.model.items.constraints import Constraints
from dcm.model.items.distractor_prior import DistractorCells
from dcm.model.items.families import ITEM_MODELS, ItemModel
from dcm.model.items.lattice import lattice
from dcm.model.items.option_models import LEARNT, OptionModel
from dcm.model.items.priors import PriorRule, pseudo_counts


class Items:
    """This class holds each item's model, constraints and prior, but not the values of its success probabilities.

    Parameters
    ----------
    q : QMatrix
        It says which attributes each item needs.
    models : sequence of ItemModel
        The family of each item.
    prerequisites : ndarray of shape (K, K)
        It is true at [a, b] where attribute a is a prerequisite of b.
    monotone : bool
        Whether one more attribute must never lower the chance of success.
    bound : float
        All probabilities stay at least this far from 0 and 1.
    prior : sequence of PriorRule
        The Beta priors, of which later ones override earlier ones.
    fixed : ndarray like eta, optional
        The values at which items are held, with NaN for the other items.
    tied : sequence of sequences of str
        The sets of items that share their probabilities.
    learnt : bool
        Whether the samplers learn a common prior for the items that `prior` does not cover whole.

    Attributes
    ----------
    item_of, stand_in, possible, counted, height : ndarray like eta
        Each latent group's item, and the fields of `Lattice` with these names, joined over all items.
    sizes : ndarray of shape (J,)
        The number of parameters of each item.
    additive : list of int
        The items whose probabilities are tied together by a design.
    is_ordinary : ndarray of shape (J,)
        It is true for the items whose model is one of `ITEM_MODELS`, and false for those that describe options.
    pseudo_counts : ndarray of two rows like eta
        The right and the wrong answers that the priors add. Each distinct free probability gets them once.
    unstated : ndarray like eta
        It is true where `prior` is silent.
    learnt : ndarray of shape (J,)
        It is true for the items whose prior the samplers learn.
    """

    def __init__(
        self,
        q: QMatrix,
        models: Sequence[ItemModel],
        prerequisites: np.ndarray,
        monotone: bool = True,
        bound: float = 1e-4,
        prior: Sequence[PriorRule] = (),
        fixed: np.ndarray | None = None,
        tied: Sequence[Sequence[str]] = (),
        learnt: bool = False,
    ) -> None:
        self.q, self.monotone, self.bound, self.prior = q, monotone, bound, tuple(prior)
        self.item_of = np.repeat(np.arange(q.n_items), np.diff(q.offsets))
        lattices = [lattice(model, needed, prerequisites) for model, needed in zip(models, q.required, strict=True)]
        self.stand_in = q.offsets[self.item_of] + np.concatenate([item.stand_in for item in lattices])
        self.possible = self.stand_in == np.arange(len(self.stand_in))

        values = np.full(len(self.item_of), np.nan) if fixed is None else self.bounded(fixed)
        self.constraints, models = Constraints(q, values, tied), list(models)
        for j in np.flatnonzero(self.constraints.fixed).tolist():
            # Given values need not have the form of the item's model, and then only the saturated one can hold them.
            if not models[j].holds(lattices[j].groups, values[self._possible_places(j)]):
                models[j] = ITEM_MODELS["gdina"]
                lattices[j] = lattice(models[j], q.required[j], prerequisites)
        for j, leader in enumerate(self.constraints.leader.tolist()):
            if lattices[j] is not lattices[leader]:
                raise InputError(f"tied: {q.items[leader]} and {q.items[j]} differ in their model or prerequisites.")

        self.models, self._lattices = tuple(models), lattices
        self.counted = np.concatenate([item.counted for item in lattices])
        self.height = np.concatenate([item.height for item in lattices])
        self.sizes = np.array([item.n_parameters for item in lattices])
        self.n_parameters = int(self.sizes @ self.constraints.free)
        self.additive = [j for j, item in enumerate(lattices) if not item.pooled]
        self.is_ordinary = np.array([not isinstance(model, OptionModel) for model in models])
        self.is_ordinary &= ~q.coding.chains.is_distractor
        self._in_distractor = q.coding.chains.is_distractor[self.item_of]

        stated = pseudo_counts(prior, q, self.constraints.leader, self.item_of, self.height)
        stated[:, self._in_distractor] = np.nan  # Choosing a wrong option is no success.
        self.pseudo_counts = np.nan_to_num(stated) * (self.counted & self.constraints.free[self.item_of])
        self.unstated = np.isnan(stated[0])
        self.learnt = learnt & self.is_ordinary & np.logical_or.reduceat(self.unstated, q.offsets[:-1])

    def _possible_places(self, item: int) -> np.ndarray:
        """Give the indices, among all success probabilities, of an item's latent groups that the hierarchy permits."""
        start, stop = self.q.offsets[item : item + 2]
        return start + np.flatnonzero(self.possible[start:stop])

    @cached_property
    def groups(self) -> tuple[np.ndarray, ...]:
        """These are each item's permitted latent groups, as rows of 0 and 1 over the attributes that it needs."""
        return tuple(item.groups for item in self._lattices)

    @cached_property
    def designs(self) -> tuple[np.ndarray, ...]:
        """These are the items' design matrices, with a row per permitted latent group and a column per coefficient."""
        return tuple(model.design(groups) for model, groups in zip(self.models, self.groups, strict=True))

    @cached_property
    def pool_of(self) -> np.ndarray:
        """This array, laid out like eta, gives one number to those latent groups of an item that share a probability.

        Such a set is a pool. Each item's pools are numbered from 0 for the least able upward.
        """
        return np.concatenate([item.pool_of for item in self._lattices])

    @cached_property
    def cell_of(self) -> np.ndarray:
        """This array, laid out like eta, gives each latent group's index among all items' distinct probabilities."""
        return np.cumsum(self.counted)[self.q.offsets[self.item_of]] - 1 + self.pool_of

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        """Give a copy of the success probabilities `eta`, clipped to the bounds.

        A latent group that the hierarchy rules out gets the value of the group without its unsupported attributes.
        """
        return eta[self.stand_in].clip(self.bound, 1 - self.bound)

    def start(self, rng: np.random.Generator, spread: float = 0.25) -> np.ndarray:
        """Draw monotone starting success probabilities, in which guess and slip lie from 0.05 to 0.05 + `spread`."""
        guess, slip = 0.05 + spread * rng.random((2, self.q.n_items))
        return self.constraints.impose(guess[self.item_of] + (1 - slip - guess)[self.item_of] * self.height)

    def distractor_cells(self, columns: np.ndarray) -> DistractorCells | None:
        """Index the estimated probabilities of wrong options in the marked `columns`, or give None without any."""
        places = np.flatnonzero(self.counted & self._in_distractor & (columns & self.constraints.free)[self.item_of])
        own = self.item_of[places]
        return DistractorCells(places, own, self.q.coding.chains.chain_of[own]) if len(places) else None

    # The M-step

    @cached_property
    def _learnt_distractors(self) -> DistractorCells | None:
        """This indexes the wrong options' probabilities that EM shrinks together, or is None if there are none.

        Options that Q describes have few distinct probabilities, and need no such prior.
        """
        return self.distractor_cells(np.array([model.name == LEARNT for model in self.models]))

    @property
    def has_closed_form(self) -> bool:
        """This is true if one formula does the items' whole M-step, so that EM can run in one compiled loop."""
        return not self.additive and not self.constraints.any and self._learnt_distractors is None

    @cached_property
    def pools(self) -> Any:
        """This record tells the compiled M-step which probabilities are equal, and their order, priors and bound."""
        edges = [item.edges if self.monotone else item.edges[:0] for item in self._lattices]
        return kernels.mstep.closed_form.Pools(
            self.q.offsets,
            self.pool_of,
            np.array([item.n_parameters if item.pooled else 0 for item in self._lattices]),
            np.cumsum([0, *map(len, edges)]),
            np.ascontiguousarray(np.concatenate(edges)),
            self.pseudo_counts,
            self.bound,
        )

    def work_space(self) -> tuple[np.ndarray, np.ndarray]:
        """Allocate the scratch arrays of floats and of integers that the items' M-step, `maximise`, takes as `work`."""
        return np.empty(self._work_size), np.empty(self._work_size, dtype=np.int64)

    @cached_property
    def _work_size(self) -> int:
        return max(6 * len(item.stand_in) + 2 * len(item.edges) for item in self._lattices)

    def maximise(self, counts: np.ndarray, eta: np.ndarray, out: np.ndarray, work: tuple[np.ndarray, ...]) -> float:
        """Write the items' M-step from the success probabilities `eta` into `out`, and return the log prior at `eta`.

        `counts` begins with each latent group's expected right answers and then all its expected answers. It is
        overwritten.
        """
        if self.constraints.any:
            self.constraints.fold(counts, np.arange(2 * len(eta)).reshape(2, -1))
        log_prior = 0.0
        if (cells := self._learnt_distractors) is not None:
            right, total = counts[: len(eta)], counts[len(eta) : 2 * len(eta)]
            added, log_prior = cells.pull(right[cells.places], total[cells.places], eta[cells.places])
            right[cells.places] += added[0]
            total[cells.places] += added.sum(axis=0)
        log_prior += kernels.mstep.closed_form.maximise_pools(self.pools, counts, eta, out, *work)
        if self.additive:
            np.copyto(out, eta, where=self._in_additive_item)
            self._fit_additive(counts[: len(eta)], counts[len(eta) : 2 * len(eta)], out)
        if self.constraints.any:
            self.constraints.impose(out)
        return log_prior

    @cached_property
    def _in_additive_item(self) -> np.ndarray:
        return np.isin(self.item_of, self.additive)

    @cached_property
    def _additive_step(self) -> AdditiveStep:
        items = [AdditiveItem(self.models[j].link, self.designs[j], self._possible_places(j)) for j in self.additive]
        return AdditiveStep(items, self.monotone, self.bound)

    def _fit_additive(self, right: np.ndarray, total: np.ndarray, eta: np.ndarray) -> None:
        self._additive_step.maximise(right, total, eta)
        eta[:] = eta[self.stand_in]

    def project(self, eta: np.ndarray) -> None:
        """Make averaged success probabilities `eta` obey each item's model and constraints again, in place.

        A mean of draws breaks an additive model whose link is the logit or the log.
        """
        if self.additive:
            self._fit_additive(eta.copy(), np.ones(len(eta)), eta)
        self.constraints.impose(eta)

    # Questions about estimates

    def count_extreme(self, eta: np.ndarray) -> int:
        """Count the coefficients δ of the G-DINA form of `eta` that exceed 1 in size. Wrong options do not count."""
        return kernels.mstep.em_trajectory.count_extreme(self.q.offsets, np.where(self._in_distractor, 0.5, eta))

    def on_bound(self, eta: np.ndarray) -> np.ndarray:
        """Mark the probabilities in `eta` that were estimated and lie on a bound, or within 1e-6 of it."""
        return (np.minimum(eta, 1 - eta) <= self.bound + 1e-6) & ~self.constraints.fixed[self.item_of]

    def opposite(self, attribute: int) -> np.ndarray:
        """Give, for each latent group, the place in eta of the group that differs from it in this attribute alone.

        A group of an item that does not need the attribute gets its own place.
        """
        entries, starts = self.q.entries.astype(np.int64), self.q.offsets[self.item_of]
        bits = entries[:, attribute] << entries[:, :attribute].sum(axis=1)
        return starts + ((np.arange(len(starts)) - starts) ^ bits[self.item_of])

    @cached_property
    def contrasts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These are all pairs of an item's latent groups that differ in one attribute, except in wrong options.

        The arrays give that attribute, the place in eta of the group without it, and that of the group with it.
        """
        opposite = np.array([self.opposite(k) for k in range(self.q.n_attributes)])
        attribute, with_it = np.nonzero((opposite < np.arange(len(self.item_of))) & ~self._in_distractor)
        return attribute, opposite[attribute, with_it], with_it

    def is_symmetric(self, attribute: int) -> bool:
        """Tell whether the items could fit any answers just as well if an attribute's 0 and 1 changed places."""
        opposite, needing = self.opposite(attribute), self.q.entries[:, attribute] > 0
        same_pools = len(np.unique([self.cell_of, self.cell_of[opposite]], axis=1).T) == self.counted.sum()
        constraints = self.constraints
        held = constraints.fixed | (np.bincount(constraints.leader)[constraints.leader] > 1)
        return not self.monotone and same_pools and not held[needing].any()
