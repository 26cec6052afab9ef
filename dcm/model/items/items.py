"""All of a model's items: their families, constraints and priors, their starts, and their M-step."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from dcm import kernels
from dcm.data import QMatrix
from dcm.errors import InputError
from dcm.model.items.additive import AdditiveItems
from dcm.model.items.families import ITEM_MODELS, ItemModel
from dcm.model.items.lattice import lattice
from dcm.model.items.priors import PriorRule, pseudo_counts
from dcm.model.parameters import Constraints


class Items:
    """Probabilities stay within [bound, 1 - bound]. `fixed` is like eta, with NaN for the items that are not.

    Under `learnt`, the samplers learn a prior for the items that `prior` does not cover whole.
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
        for j in np.flatnonzero(self.constraints.fixed).tolist():  # given values need not have the model's form
            if not models[j].holds(lattices[j].groups, values[self.possible & (self.item_of == j)]):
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
        self.additive = [j for j, item in enumerate(lattices) if not item.pooled]  # their design ties their groups
        stated = pseudo_counts(prior, q, self.constraints.leader, self.item_of, self.height)
        self.pseudo_counts = np.nan_to_num(stated) * (self.counted & self.constraints.free[self.item_of])
        self.unstated = np.isnan(stated[0])  # like eta: where `prior` is silent
        self.learnt = learnt & np.logical_or.reduceat(self.unstated, q.offsets[:-1])  # (J,)

    @property
    def has_closed_form(self) -> bool:
        """Whether `pools` alone gives the M-step."""
        return not self.additive and not self.constraints.any

    @cached_property
    def pools(self) -> Any:
        edges = [item.edges if self.monotone else item.edges[:0] for item in self._lattices]
        return kernels.mstep.closed_form.Pools(
            self.q.offsets,
            self.pool_of,
            np.array([item.n_parameters * item.pooled for item in self._lattices]),
            np.cumsum([0, *map(len, edges)]),
            np.ascontiguousarray(np.concatenate(edges)),
            self.pseudo_counts,
            self.bound,
        )

    @cached_property
    def groups(self) -> tuple[np.ndarray, ...]:
        """For each item, its (H, K_j) possible groups."""
        return tuple(item.groups for item in self._lattices)

    @cached_property
    def designs(self) -> tuple[np.ndarray, ...]:
        """For each item, the design matrix over its possible groups."""
        return tuple(model.design(groups) for model, groups in zip(self.models, self.groups, strict=True))

    @cached_property
    def pool_of(self) -> np.ndarray:
        """Like eta: each group's pool within its item, from low to high."""
        return np.concatenate([item.pool_of for item in self._lattices])

    @cached_property
    def cell_of(self) -> np.ndarray:
        """Like eta: each group's pool, counted over all items."""
        return np.cumsum(self.counted)[self.q.offsets[self.item_of]] - 1 + self.pool_of

    @cached_property
    def _additive(self) -> tuple[AdditiveItems, np.ndarray]:
        return AdditiveItems(self, self.additive), np.isin(self.item_of, self.additive)

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        """Given values, within the bounds and with impossible groups at their stand-ins."""
        return eta[self.stand_in].clip(self.bound, 1 - self.bound)

    def work_space(self) -> tuple[np.ndarray, np.ndarray]:
        return np.empty(self._work_size), np.empty(self._work_size, dtype=np.int64)

    @cached_property
    def _work_size(self) -> int:
        return max(6 * len(item.stand_in) + 2 * len(item.edges) for item in self._lattices)

    def start(self, rng: np.random.Generator, spread: float = 0.25) -> np.ndarray:
        """Random monotone probabilities, with guessing and slipping between 0.05 and 0.05 + spread."""
        guess, slip = 0.05 + spread * rng.random((2, self.q.n_items))
        return self.constraints.impose(guess[self.item_of] + (1 - slip - guess)[self.item_of] * self.height)

    def maximise(self, counts: np.ndarray, eta: np.ndarray, out: np.ndarray, work: tuple[np.ndarray, ...]) -> float:
        """Write the M-step into `out`, given an E-step's flat counts. Returns the log prior density at `eta`."""
        if self.constraints.any:
            self.constraints.fold(counts, np.arange(2 * len(eta)).reshape(2, -1))
        log_prior = kernels.mstep.closed_form.maximise_pools(self.pools, counts, eta, out, *work)
        if self.additive:
            np.copyto(out, eta, where=self._additive[1])
            self._fit_additive(counts[: len(eta)], counts[len(eta) : 2 * len(eta)], out)
        if self.constraints.any:
            self.constraints.impose(out)
        return log_prior

    def _fit_additive(self, right: np.ndarray, total: np.ndarray, eta: np.ndarray) -> None:
        self._additive[0].maximise(right, total, eta)
        eta[:] = eta[self.stand_in]

    def project(self, eta: np.ndarray) -> None:
        """Give a mean of draws the form of its items' models again, which under a curved link it has lost."""
        if self.additive:
            self._fit_additive(eta.copy(), np.ones(len(eta)), eta)
        self.constraints.impose(eta)

    def count_extreme(self, eta: np.ndarray) -> int:
        """How many identity-link parameters δ exceed 1 in size."""
        return kernels.mstep.em_trajectory.count_extreme(self.q.offsets, eta.copy())

    def on_bound(self, eta: np.ndarray) -> np.ndarray:
        """Like eta: which estimated probabilities lie on a bound, or within 1e-6 of it."""
        return (np.minimum(eta, 1 - eta) <= self.bound + 1e-6) & ~self.constraints.fixed[self.item_of]

    def opposite(self, attribute: int) -> np.ndarray:
        """Like eta: each group's place once an attribute's 0 and 1 change places."""
        entries, starts = self.q.entries.astype(np.int64), self.q.offsets[self.item_of]
        bits = entries[:, attribute] << entries[:, :attribute].sum(axis=1)
        return starts + ((np.arange(len(starts)) - starts) ^ bits[self.item_of])

    def is_symmetric(self, attribute: int) -> bool:
        """Whether the items allow the same answers with an attribute's 0 and 1 in each other's place."""
        opposite, needing = self.opposite(attribute), self.q.entries[:, attribute] > 0
        same_pools = len(np.unique([self.cell_of, self.cell_of[opposite]], axis=1).T) == self.counted.sum()
        constraints = self.constraints
        held = constraints.fixed | (np.bincount(constraints.leader)[constraints.leader] > 1)
        return not self.monotone and same_pools and not held[needing].any()
