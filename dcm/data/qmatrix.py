"""The Q-matrix: which attributes each item needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from dcm.data.profiles import all_profiles, profile_labels
from dcm.errors import InputError
from dcm.messages import listing, numbered

MAX_ATTRIBUTES = 256
MAX_ATTRIBUTES_PER_ITEM = 12


@dataclass(frozen=True, eq=False, repr=False)
class QMatrix:
    """A checked Q-matrix, equal and hashable by content. `read_q` and `QMatrix.of` make one.

    Its rows are answers that are right or wrong. So under partial credit each step has a row, as "I1 step 2". With
    occasions, each has rows and attributes of its own, as "I1 at post" and "A1 at post".
    """

    entries: np.ndarray  # uint8 (J, K), read-only
    items: tuple[str, ...]
    attributes: tuple[str, ...]
    names_items: bool = True  # false where the item names are ours, so that columns are matched by position
    steps: tuple[int, ...] = ()  # of each row of one occasion, if any item has several
    occasions: tuple[str, ...] = ()
    plain_names: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # of one occasion's rows' items, and attributes

    @staticmethod
    def of(
        entries: np.ndarray,
        items: Sequence[str] | None = None,
        attributes: Sequence[str] | None = None,
        source: str = "Q",
        steps: Sequence[int] = (),
        occasions: Sequence[str] = (),
    ) -> QMatrix:
        """Check one occasion's matrix of 0 and 1, whose `items` repeat where they have several `steps`.

        Equal contents give the same object, so its lazy fields are computed once.
        """
        if entries.ndim != 2 or entries.size == 0:
            raise InputError(f"{source}: expected a row per item and a column per attribute, not {entries.shape}.")
        needed = entries == 1
        if np.count_nonzero(entries) != np.count_nonzero(needed):
            j, k = np.argwhere(~needed & (entries != 0))[0]
            raise InputError(f"{source}, row {j + 1}, column {k + 1}: found {entries[j, k]}, but Q holds only 0 and 1.")
        attributes = numbered("A", entries.shape[1]) if attributes is None else tuple(attributes)
        try:
            names, parts = None if items is None else tuple(items), tuple(steps) * (max(steps, default=1) > 1)
            return _checked(needed.tobytes(), needed.shape, names, attributes, parts, tuple(occasions))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @property
    def n_items(self) -> int:
        return len(self.items)

    @property
    def n_attributes(self) -> int:
        return len(self.attributes)

    @property
    def n_occasions(self) -> int:
        return len(self.occasions) or 1

    @property
    def definition(self) -> dict[str, Any]:
        """The keywords of `of` that give this Q."""
        items, attributes = self.plain_names
        return {
            "entries": self.entries[: len(items), : len(attributes)],
            "items": items if self.names_items else None,
            "attributes": attributes,
            "steps": self.steps,
            "occasions": self.occasions,
        }

    def changed(self, **parts: Any) -> QMatrix:
        """With other keywords of `of`."""
        return QMatrix.of(**self.definition | parts)

    @cached_property
    def once(self) -> QMatrix:
        """The Q of one occasion."""
        return self.changed(occasions=()) if self.occasions else self

    @cached_property
    def step_of(self) -> np.ndarray:
        """Each row's step, from 1."""
        return np.resize(self.steps or 1, self.n_items)

    @cached_property
    def first_step(self) -> np.ndarray:
        """For each row, that of its item's first step."""
        return np.arange(self.n_items) - self.step_of + 1

    @cached_property
    def n_steps(self) -> np.ndarray:
        """The highest score of each item of `by_item`."""
        return np.diff(np.flatnonzero(np.append(self.once.step_of, 1) == 1))

    @cached_property
    def by_item(self) -> QMatrix:
        """A row for each column of a user's table, with the attributes of all its steps. It is not checked."""
        if not self.steps:
            return self.once
        firsts, (items, attributes) = np.flatnonzero(self.once.step_of == 1), self.plain_names
        names, entries = tuple(items[row] for row in firsts), np.maximum.reduceat(self.once.entries, firsts)
        return QMatrix(entries, names, attributes, plain_names=(names, attributes))

    @cached_property
    def required(self) -> tuple[np.ndarray, ...]:
        """For each item, the indices of its attributes."""
        return tuple(np.flatnonzero(row) for row in self.entries)

    @cached_property
    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The (R, K) rows that occur, and which of them each item has."""
        packed = np.ascontiguousarray(np.packbits(self.entries, axis=1))
        _, firsts, row_of = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        return self.entries[firsts], row_of

    @cached_property
    def offsets(self) -> np.ndarray:
        """Item j's latent groups are at offsets[j]:offsets[j + 1] of a flat array such as eta."""
        return np.concatenate([[0], np.cumsum(1 << self.entries.sum(axis=1, dtype=np.int64))])

    @cached_property
    def group_labels(self) -> tuple[str, ...]:
        """The label of every latent group, flat like eta."""
        labels = {k: profile_labels(all_profiles(k)) for k in set(map(len, self.required))}
        return tuple(label for required in self.required for label in labels[len(required)])

    def groups_of(self, profiles: np.ndarray) -> np.ndarray:
        """For (n, K) profiles, the (n, J) positions in eta of their latent groups."""
        groups = (profiles.astype(np.float32) @ self._place_values).astype(np.int64)
        groups += self.offsets[:-1]
        return groups

    @cached_property
    def _place_values(self) -> np.ndarray:
        # Floats, because only they get BLAS; sums below 2^24 are exact.
        return (self.entries * 2.0 ** (self.entries.cumsum(axis=1, dtype=np.int64) - 1)).T.astype(np.float32)

    @cached_property
    def _content(self) -> tuple[object, ...]:
        return self.entries.tobytes(), self.items, self.attributes, self.names_items, self.steps, self.occasions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QMatrix) and self._content == other._content

    def __hash__(self) -> int:
        return hash(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(QMatrix.of, **self.definition), ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.entries, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"QMatrix({self.n_items} items, attributes {listing(self.attributes)})"

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row per item or step and a column per attribute, as `dcm.fit` takes it."""
        import pandas as pd

        items, attributes = self.plain_names
        frame = pd.DataFrame(self.once.entries.astype(int), pd.Index(items, name="item"), list(attributes))
        if self.steps:
            frame.insert(0, "step", self.steps, allow_duplicates=True)
        return frame


def _step_names(items: tuple[str, ...], steps: tuple[int, ...]) -> tuple[str, ...]:
    counts = Counter(items)
    if steps != tuple(step for count in counts.values() for step in range(1, count + 1)):
        raise InputError("each item's steps must stand together, and count from 1.")
    return tuple(f"{item} step {step}" if counts[item] > 1 else item for item, step in zip(items, steps, strict=True))


@lru_cache(maxsize=64)
def _checked(
    content: bytes,
    shape: tuple[int, int],
    items: tuple[str, ...] | None,
    attributes: tuple[str, ...],
    steps: tuple[int, ...],
    occasions: tuple[str, ...],
) -> QMatrix:
    n_items, k = shape
    transposed = " Is Q transposed? It needs a row per item and a column per attribute." if k > n_items else ""
    if k > MAX_ATTRIBUTES:
        raise InputError(f"there are {k} attributes, and the limit is {MAX_ATTRIBUTES}.{transposed}")
    if k * len(occasions) > MAX_ATTRIBUTES:
        raise InputError(f"{k} attributes at {len(occasions)} occasions are more than the limit of {MAX_ATTRIBUTES}.")
    entries, plain = (
        np.frombuffer(content, dtype=np.uint8).reshape(shape),
        (items or numbered("I", n_items), attributes),
    )
    rows = _step_names(plain[0], steps) if steps else plain[0]
    if occasions:
        entries = np.kron(np.eye(len(occasions), dtype=np.uint8), entries)
        entries.flags.writeable = False
        rows, attributes = (tuple(f"{name} at {t}" for t in occasions for name in own) for own in (rows, attributes))
    q = QMatrix(entries, rows, attributes, items is not None, steps, occasions, plain)
    for kind, names in (("item", q.items), ("attribute", q.attributes)):
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"more than one {kind} is named {listing(repeated)}.")
    sizes = q.entries.sum(axis=1)
    if empty := [q.items[j] for j in np.flatnonzero(sizes == 0)]:
        raise InputError(f"the row of item {listing(empty)} is all 0. Give each item an attribute, or remove it.")
    if unused := [q.attributes[i] for i in np.flatnonzero(~q.entries.any(axis=0))]:
        raise InputError(f"the column of attribute {listing(unused)} is all 0: no item measures it. Remove it.")
    if sizes.max() > MAX_ATTRIBUTES_PER_ITEM:
        raise InputError(
            f"item {q.items[sizes.argmax()]!r} needs {sizes.max()} attributes, "
            f"and the limit is {MAX_ATTRIBUTES_PER_ITEM} an item.{transposed}"
        )
    return q
