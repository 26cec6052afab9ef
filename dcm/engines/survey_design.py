"""A survey design: the variance of a sum over persons, and the weights of replicates.

Clusters are taken as drawn with replacement within their strata, so a sum varies as its clusters' totals do around
their stratum's mean (Binder, 1983). A stratum of one cluster is compared with the mean of all, which errs upward.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import scipy

from dcm.data import Responses
from dcm.engines.counted_persons import members_by_group
from dcm.errors import InputError


class SamplingDesign(ABC):
    """`totals` (rows, m) is what a design keeps of m sums while the persons are added to them."""

    kind: str
    n_rows: int
    dof: int  # degrees of freedom of a variance
    units: np.ndarray  # (N,) persons of one unit were sampled together

    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    @abstractmethod
    def add(self, totals: np.ndarray, persons: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
        """Add some persons' weighted (n, columns) values."""

    @abstractmethod
    def deviations(self, totals: np.ndarray) -> np.ndarray:
        """D, such that Dᵀ D is the covariance of the sums."""

    @abstractmethod
    def resampled(self, rng: np.random.Generator) -> np.ndarray:
        """(N,) factors of the weights in one bootstrap sample."""

    @abstractmethod
    def describe(self) -> str: ...

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Of the sums of all persons' weighted (N, m) values."""
        totals = np.zeros((self.n_rows, values.shape[1]))
        self.add(totals, np.arange(len(values)), values, np.arange(values.shape[1]))
        return (self.deviations(totals) ** 2).sum(axis=0)

    @cached_property
    def group_dof(self) -> np.ndarray:
        """(G,) the same for what is a group's own. It is 0 for a group that lies within one unit."""
        counts = [len(np.unique(self.units[members])) for members in members_by_group(self.responses)]
        return np.minimum(np.array(counts) - 1, self.dof)


class Clusters(SamplingDesign):
    kind = "clusters"

    def __init__(self, responses: Responses) -> None:
        super().__init__(responses)
        n = responses.n_persons
        strata = np.zeros(n, dtype=np.int64) if responses.strata is None else responses.strata
        clusters = np.arange(n) if responses.clusters is None else responses.clusters
        _, firsts, self.units = np.unique(
            strata * (clusters.max() + 1) + clusters, return_index=True, return_inverse=True
        )
        _, self._stratum, self._sizes = np.unique(strata[firsts], return_inverse=True, return_counts=True)
        self.n_rows, self.dof = len(firsts), len(firsts) - len(self._sizes)
        if not self.dof:
            raise InputError(
                "cluster: errors rest on how clusters differ within a stratum, so some stratum must have two or more."
                if responses.strata is not None
                else "cluster: everyone is in one cluster, and errors rest on how clusters differ. Leave it out."
            )

    def add(self, totals: np.ndarray, persons: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
        units, unit_of = np.unique(self.units[persons], return_inverse=True)
        members = scipy.sparse.csr_array((np.ones(len(persons)), (unit_of, np.arange(len(persons)))))
        totals[units[:, None], columns] += members @ values

    def deviations(self, totals: np.ndarray) -> np.ndarray:
        sizes = self._sizes[:, None]
        means = np.add.reduceat(totals, self._sizes.cumsum() - self._sizes) / sizes
        means[self._sizes == 1] = totals.mean(axis=0)
        return (totals - means[self._stratum]) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[self._stratum]

    def resampled(self, rng: np.random.Generator) -> np.ndarray:
        """One cluster fewer than each stratum has (Rao and Wu, 1988). A lone cluster is doubled or left out."""
        factors = [
            rng.multinomial(size - 1, np.full(size, 1 / size)) * size / (size - 1)
            if size > 1
            else 2 * rng.integers(2, size=1)
            for size in self._sizes.tolist()
        ]
        return np.concatenate(factors)[self.units]

    def describe(self) -> str:
        strata, lone = f"{len(self._sizes):,} strata", int((self._sizes == 1).sum())
        parts = [f"{self.n_rows:,} clusters"] * (self.responses.clusters is not None) + [strata] * (
            len(self._sizes) > 1
        )
        return (" in ".join(parts) or "one stratum") + f" ({lone:,} of them with only one, which widens errors)" * bool(
            lone
        )


class Replicates(SamplingDesign):
    kind = "replicates"

    def __init__(self, responses: Responses, factors: np.ndarray) -> None:
        super().__init__(responses)
        self.factors, self.scale = factors, responses.replicate_factor**0.5
        sides = np.ascontiguousarray(np.sign(np.round(factors - 1, 1)).astype(np.int8))
        self.units = np.unique(sides.view(f"V{sides.shape[1]}").ravel(), return_inverse=True)[1]
        self.n_rows, self.dof = factors.shape[1], max(min(factors.shape[1], int(self.units.max())), 1)

    def add(self, totals: np.ndarray, persons: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
        totals[:, columns] += (self.factors[persons] - 1.0).T @ values

    def deviations(self, totals: np.ndarray) -> np.ndarray:
        return totals * self.scale

    def resampled(self, rng: np.random.Generator) -> np.ndarray:
        raise InputError(
            "Replicate weights do not say which persons to resample together, and the errors already come from them. "
            "For a bootstrap, fit with `cluster` and `strata`."
        )

    def describe(self) -> str:
        return f"{self.n_rows:,} sets of replicate weights"


def design_of(responses: Responses) -> SamplingDesign | None:
    if responses.replicates is not None:
        return Replicates(responses, responses.replicates)
    return None if responses.clusters is None and responses.strata is None else Clusters(responses)
