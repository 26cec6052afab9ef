"""A survey design: the variance of a sum over persons, and its degrees of freedom.

Clusters are taken as drawn with replacement within their strata (Binder, 1983). With t_hc the total of cluster c in
stratum h, which has n_h clusters, and t_r the total under replicate r's weights, the variance of the sum t is

    clusters      Σ_h n_h / (n_h − 1) Σ_c (t_hc − mean of t_h)²       with clusters − strata degrees of freedom
    replicates    factor · Σ_r (t_r − t)²                             with the rank of the replicate weights − 1

A stratum of one cluster is compared with the mean of all, which errs upward. As in R's survey package, a group's
degrees of freedom are counted in the same way among its own persons.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import scipy

from dcm.data import Responses
from dcm.engines.counted_persons import members_by_group
from dcm.errors import InputError

_RANK_TOLERANCE = 1e-5  # Replicate weights are stored with few digits.


class SamplingDesign(ABC):
    """How the persons were sampled.

    To find the covariance of m sums, start with zeros of the shape (`n_rows`, m), `add` all persons to these totals,
    and ask for their `deviations`.
    """

    kind: str
    n_rows: int
    units: np.ndarray  # (N,): Persons with the same number were sampled together.

    def __init__(self, responses: Responses) -> None:
        self.responses = responses

    @abstractmethod
    def add(self, totals: np.ndarray, persons: np.ndarray, values: np.ndarray, columns: np.ndarray) -> None:
        """Add these `persons`' weighted values, with a row for each person, to the running `totals`, in place.

        `totals` has a row for each cluster or replicate, and `columns` says to which of its columns the values belong.
        """

    @abstractmethod
    def deviations(self, totals: np.ndarray) -> np.ndarray:
        """Return the matrix D for which Dᵀ D is the covariance of the sums."""

    @abstractmethod
    def resampled(self, rng: np.random.Generator) -> np.ndarray:
        """Return the (N,) factors by which one bootstrap sample multiplies the weights."""

    @abstractmethod
    def describe(self) -> str:
        """Name the design in a few words, such as "150 clusters in 75 strata"."""

    @abstractmethod
    def _dof_among(self, persons: np.ndarray) -> int:
        """Return the degrees of freedom of a variance that rests on these persons alone."""

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Return the variance of each column's sum, for all persons' weighted (N, m) values."""
        totals = np.zeros((self.n_rows, values.shape[1]))
        self.add(totals, np.arange(len(values)), values, np.arange(values.shape[1]))
        return (self.deviations(totals) ** 2).sum(axis=0)

    @cached_property
    def has_clusters(self) -> bool:
        """This is true if the sampling units hold two or more persons on average."""
        return 2 * (int(self.units.max()) + 1) <= len(self.units)

    @cached_property
    def dof(self) -> int:
        """The degrees of freedom of a variance that rests on all persons."""
        return max(self._dof_among(np.arange(self.responses.n_persons)), 1)

    @cached_property
    def group_dof(self) -> np.ndarray:
        """Each group's own degrees of freedom. A group that lies within one unit has 0, and so has no errors.

        Where each of a group's units is alone in its stratum, the group gets one fewer than it has units.
        """
        found = []
        for members in members_by_group(self.responses):
            most = min(len(np.unique(self.units[members])) - 1, self.dof)
            found.append(min(self._dof_among(members) or most, most) if most > 0 else 0)
        return np.array(found)


class Clusters(SamplingDesign):
    """Clusters within strata. Without clusters each person is one, and without strata there is one stratum."""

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
        self.n_rows = len(firsts)
        if self.n_rows == len(self._sizes):
            raise InputError(
                "cluster: errors rest on how clusters differ within a stratum, so some stratum must have two or more."
                if responses.strata is not None
                else "cluster: everyone is in one cluster, and errors rest on how clusters differ. Leave it out."
            )

    def _dof_among(self, persons: np.ndarray) -> int:
        units = np.unique(self.units[persons])
        return len(units) - len(np.unique(self._stratum[units]))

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
        """Draw one cluster fewer than each stratum has (Rao and Wu, 1988). Double a lone cluster, or drop it."""
        factors = [
            rng.multinomial(size - 1, np.full(size, 1 / size)) * size / (size - 1)
            if size > 1
            else 2 * rng.integers(2, size=1)
            for size in self._sizes.tolist()
        ]
        return np.concatenate(factors)[self.units]

    def describe(self) -> str:
        parts = [] if self.responses.clusters is None else [f"{self.n_rows:,} clusters"]
        if len(self._sizes) > 1:
            parts.append(f"{len(self._sizes):,} strata")
        text, lone = " in ".join(parts) or "one stratum", int((self._sizes == 1).sum())
        return f"{text} ({lone:,} of them with only one, which widens errors)" if lone else text


class Replicates(SamplingDesign):
    """Replicate weights, given as the (N, replicates) `factors` by which they multiply the persons' weights."""

    kind = "replicates"

    def __init__(self, responses: Responses, factors: np.ndarray) -> None:
        super().__init__(responses)
        self.factors, self.scale = factors, responses.replicate_factor**0.5
        sides = np.ascontiguousarray(np.sign(np.round(factors - 1, 1)).astype(np.int8))
        self.units = np.unique(sides.view(f"V{sides.shape[1]}").ravel(), return_inverse=True)[1]
        self.n_rows = factors.shape[1]

    def _dof_among(self, persons: np.ndarray) -> int:
        examples = persons[np.unique(self.units[persons], return_index=True)[1]]
        return int(np.linalg.matrix_rank(self.factors[examples].astype(float), rtol=_RANK_TOLERANCE)) - 1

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
    """Return the persons' design, or None if they were sampled one by one."""
    if responses.replicates is not None:
        return Replicates(responses, responses.replicates)
    return None if responses.clusters is None and responses.strata is None else Clusters(responses)
