"""This module measures how well each attribute is classified, from the stored classifications and true profiles.

In one fit, let a be the share classified rightly, and m and c the shares of true and of classified masters.

    kappa = (a - e) / (1 - e), where e = m c + (1 - m)(1 - c) is the share that would be right by chance
"""

from typing import Any

import numpy as np
import pyarrow as pa

from dcm.study.measures.montecarlo import Means
from dcm.study.measures.truth import TruthReader

RATES = ("accuracy", "sensitivity", "specificity")
_MEASURES = (*RATES, "kappa")


def _unpacked(bits: bytes, like: np.ndarray) -> np.ndarray:
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=like.size).reshape(like.shape)


class AttributeAccuracy:
    """This collects one estimator's accuracy, sensitivity, specificity and kappa of each attribute."""

    def __init__(self) -> None:
        self._names: tuple[str, ...] = ()
        self._rates: Means | None = None

    def add(self, table: pa.Table, truths: TruthReader, names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Compare the classifications in a table of stored fits with the true profiles, and add up the accuracy.

        The results are the numbers of the replications that were compared, and each one's mean kappa. A data set with
        another number of attributes than the first is left out.
        """
        self._names = self._names or names
        k = len(self._names)
        pairs = zip(table["replication"].to_pylist(), table["classified"].to_pylist(), strict=True)
        calls = {number: packed for number, packed in pairs if packed is not None}
        at_own_cuts = dict(zip(table["replication"].to_pylist(), table["masters"].to_pylist(), strict=True))
        replications, sizes, counts = [], [], []
        for number, true in truths.profiles(list(calls)):
            if true.shape[1] == k:
                masters = true if at_own_cuts[number] is None else _unpacked(at_own_cuts[number], true)
                called = _unpacked(calls[number], true)
                replications.append(number)
                sizes.append([len(true)])
                # BLAS sums the columns much faster than NumPy does.
                counts.append(np.ones(len(true)) @ np.array([masters, called, masters & called], dtype=np.float64))
        if not counts:
            return np.zeros(0, int), np.zeros(0)
        n, (masters, called, passed) = np.array(sizes), np.moveaxis(np.array(counts), 1, 0)
        others = n - masters
        cleared = others - (called - passed)
        by_chance = (masters * called + others * (n - called)) / n**2
        accuracy = (passed + cleared) / n
        kappa = (accuracy - by_chance) / (1 - by_chance)
        self._rates = self._rates or Means(len(_MEASURES) * k)
        self._rates.add(np.array(replications), np.hstack([accuracy, passed / masters, cleared / others, kappa]))
        return np.array(replications), np.nansum(kappa, axis=1) / np.isfinite(kappa).sum(axis=1)

    def rows(self) -> dict[str, Any]:
        """Return each attribute's mean accuracy, sensitivity, specificity and kappa, with their Monte Carlo SEs."""
        if self._rates is None:
            return {}
        means, errors, counts = (
            each.reshape(len(_MEASURES), -1) for each in (self._rates.mean, self._rates.mcse, self._rates.count)
        )
        columns = {"attribute": self._names, "replications": counts[0]}
        for name, mean, mcse in zip(_MEASURES, means, errors, strict=True):
            columns |= {name: mean, f"{name}_mcse": mcse}
        return columns
