"""The Q-matrix as the engines see it: which binary attributes each binary column of answers needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dcm.data.coding import MAX_LEVEL, Coding
from dcm.data.profiles import all_profiles, profile_labels
from dcm.errors import InputError
from dcm.messages import listing

if TYPE_CHECKING:
    import pandas as pd

MAX_ATTRIBUTES = 256
MAX_ATTRIBUTES_PER_ITEM = 12


def invalid_entry(entry: Any, levels: bool) -> str:
    """Say why a value is no entry of Q, in words that follow "found 2, but".

    Under `levels`, Q may hold the levels of attributes, and not only 0 and 1.
    """
    if levels:
        return f"a level is a whole number from 0 to {MAX_LEVEL}."
    is_level = entry in range(2, MAX_LEVEL + 1)
    return "Q holds only 0 and 1." + (" If it is the level of the attribute, give `levels`." if is_level else "")


class QMatrix:
    """A checked Q-matrix. `read_q` and `QMatrix.of` make one, and two with the same content are equal.

    Its items are binary columns and its attributes are binary. For most tests these are just the user's own items and
    attributes. Otherwise `coding` says how the two relate.

    Attributes
    ----------
    entries : ndarray of shape (J, K)
        A read-only matrix that has a 1 where an item needs an attribute.
    items, attributes : tuple of str
        The names of its rows and of its columns.
    coding : Coding
        The Q-matrix in the user's terms.

    Examples
    --------
    >>> q = QMatrix.of(np.array([[1, 0], [0, 1], [1, 1]]), attributes=["add", "carry"])
    >>> q.items, q.n_attributes
    (('I1', 'I2', 'I3'), 2)
    """

    def __init__(self, coding: Coding) -> None:
        self.coding, self.entries = coding, coding.column_entries
        self.items, self.attributes = coding.column_names, coding.binary_attributes
        self.n_items, self.n_attributes = self.entries.shape
        self.names_items = coding.names_items

    @staticmethod
    def of(
        entries: Any,
        items: Sequence[str] | None = None,
        attributes: Sequence[str] | None = None,
        source: str = "Q",
        **coding: Any,
    ) -> QMatrix:
        """Check a matrix, and make a Q-matrix of it.

        Parameters
        ----------
        entries : array of shape (rows, attributes)
            It has a 1 where the item of a row needs an attribute, and 0 elsewhere.
        items, attributes : sequence of str, optional
            The names of the rows and of the columns. By default they are I1, I2, ... and A1, A2, ...
        source : str
            What an error message calls the matrix.
        **coding
            The other keywords of `Coding.of`, such as `steps`, `occasions`, `levels` and `options`.

        Examples
        --------
        >>> QMatrix.of([[1], [1]], ["sum", "sum"], steps=[1, 2]).items
        ('sum step 1', 'sum step 2')
        """
        entries = np.asarray(entries)
        if entries.ndim != 2 or entries.size == 0:
            raise InputError(f"{source}: expected a row per item and a column per attribute, not {entries.shape}.")
        allowed = range(MAX_LEVEL + 1 if coding.get("levels") else 2)
        if np.count_nonzero(entries) != np.count_nonzero(entries == 1) and not np.isin(entries, allowed).all():
            j, k = np.argwhere(~np.isin(entries, allowed))[0]
            cause = invalid_entry(entries[j, k], bool(coding.get("levels")))
            raise InputError(f"{source}, row {j + 1}, column {k + 1}: found {entries[j, k]}, but {cause}")
        try:
            return QMatrix.from_coding(Coding.of(entries, items, attributes, **coding))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    @staticmethod
    @lru_cache(maxsize=64)
    def from_coding(coding: Coding) -> QMatrix:
        """Make the checked Q-matrix of a coding. Equal codings give the same object, and so share its cached fields."""
        n_rows, k = coding.entries.shape
        transposed = " Is Q transposed? It needs a row per item and a column per attribute." if k > n_rows else ""
        if k > MAX_ATTRIBUTES:
            raise InputError(f"there are {k} attributes, and the limit is {MAX_ATTRIBUTES}.{transposed}")
        if (n_binary := len(coding.binary_attributes)) > MAX_ATTRIBUTES:
            raise InputError(
                f"{coding.describe()} make {n_binary} attributes, more than the limit of {MAX_ATTRIBUTES}."
            )
        q = QMatrix(coding)
        for kind, names in (("item", q.items), ("attribute", q.attributes)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(f"more than one {kind} is named {listing(repeated)}.")
        sizes = q.entries.sum(axis=1)
        if empty := [q.items[j] for j in np.flatnonzero(sizes == 0)]:
            raise InputError(f"the row of item {listing(empty)} is all 0. Give each item an attribute, or remove it.")
        if unused := [coding.attributes[i] for i in np.flatnonzero(~coding.entries.any(axis=0))]:
            raise InputError(f"the column of attribute {listing(unused)} is all 0: no item measures it. Remove it.")
        if sizes.max() > MAX_ATTRIBUTES_PER_ITEM:
            raise InputError(
                f"item {q.items[sizes.argmax()]!r} needs {sizes.max()} attributes, "
                f"and the limit is {MAX_ATTRIBUTES_PER_ITEM} an item.{transposed}"
            )
        return q

    def changed(self, **parts: Any) -> QMatrix:
        """Give the Q-matrix in which these keywords of `QMatrix.of` are replaced."""
        return QMatrix.of(**self.coding.definition | parts)

    @cached_property
    def once(self) -> QMatrix:
        """The Q-matrix of a single occasion, whose items and attributes are the first ones of this Q-matrix."""
        return self if self.coding.once is self.coding else QMatrix.from_coding(self.coding.once)

    @cached_property
    def by_item(self) -> QMatrix:
        """The Q-matrix with one row for each of the user's items. It may pass the limit on an item's attributes."""
        return self.once if self.coding.by_item is self.coding.once else QMatrix(self.coding.by_item)

    @cached_property
    def required(self) -> tuple[np.ndarray, ...]:
        """The indices of the attributes that each item needs."""
        return tuple(np.flatnonzero(row) for row in self.entries)

    @cached_property
    def distinct_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The (R, K) different rows of `entries`, and the (J,) index of each item's row among them."""
        packed = np.ascontiguousarray(np.packbits(self.entries, axis=1))
        _, firsts, row_of = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        return self.entries[firsts], row_of

    @cached_property
    def offsets(self) -> np.ndarray:
        """The (J + 1,) bounds of the items in `eta`, the flat array of all success probabilities.

        An item that needs n attributes has 2^n latent groups, one for each way to have or to lack them. Those of item j
        stand at `offsets[j]:offsets[j + 1]`.
        """
        return np.concatenate([[0], np.cumsum(1 << self.entries.sum(axis=1, dtype=np.int64))])

    @cached_property
    def group_labels(self) -> tuple[str, ...]:
        """The label of every latent group, such as "01", in the order of `eta`."""
        labels = {k: profile_labels(all_profiles(k)) for k in set(map(len, self.required))}
        return tuple(label for required in self.required for label in labels[len(required)])

    def groups_of(self, profiles: np.ndarray) -> np.ndarray:
        """Give the (n, J) positions in `eta` of the latent groups to which (n, K) profiles belong."""
        groups = (profiles.astype(np.float32) @ self._place_values).astype(np.int64)
        groups += self.offsets[:-1]
        return groups

    @cached_property
    def _place_values(self) -> np.ndarray:
        # These are floats because only floats are multiplied by BLAS. Their sums are exact below 2^24.
        return (self.entries * 2.0 ** (self.entries.cumsum(axis=1, dtype=np.int64) - 1)).T.astype(np.float32)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QMatrix) and self.coding == other.coding

    def __hash__(self) -> int:
        return hash(self.coding)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(QMatrix.of, **self.coding.definition), ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.entries, dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        return f"QMatrix({self.n_items} items, attributes {listing(self.attributes)})"

    def to_frame(self) -> pd.DataFrame:
        """Give the Q-matrix in the user's terms, as a table that `dcm.fit` reads.

        Returns
        -------
        DataFrame
            It has a row for each item or step, and a column for each attribute.

        Examples
        --------
        >>> QMatrix.of([[1, 0], [1, 1]]).to_frame().loc["I2"].tolist()
        [1, 1]
        """
        return self.coding.to_frame()
