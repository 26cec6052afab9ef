"""The M-step of items whose probabilities are tied by main effects: A-CDM, LLM and R-RUM."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dcm import kernels

if TYPE_CHECKING:
    from dcm.model.items.items import Items


class AdditiveItems:
    """Some of a model's items, laid out for the kernel."""

    def __init__(self, items: Items, indices: Sequence[int]) -> None:
        widest = max(items.designs[j].shape[1] for j in indices)
        rows, positions, layout, end = [], [], [], 0
        for j in indices:
            design, start = items.designs[j], items.q.offsets[j]
            groups, width = design.shape
            own = np.vstack([design, np.eye(width)[1:]]) if items.monotone else design
            rows.append(np.pad(own, ((0, 0), (0, widest - width))))
            possible = start + np.flatnonzero(items.possible[start : items.q.offsets[j + 1]])
            positions.append(np.resize(possible, len(own)))
            layout.append(
                (
                    end,
                    end + groups,
                    end + len(own),
                    width,
                    kernels.mstep.main_effects.LINK_CODES[items.models[j].link.name],
                )
            )
            end += len(own)
        self._problem = np.vstack(rows), np.concatenate(positions), np.array(layout), float(items.bound)

    def maximise(self, right: np.ndarray, total: np.ndarray, eta: np.ndarray) -> None:
        """Update the possible groups of `eta` in place. The counts include any prior's."""
        kernels.mstep.main_effects.maximise_additive(*self._problem, right, total, eta)
