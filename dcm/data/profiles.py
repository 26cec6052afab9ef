"""Attribute profiles, their labels, and the hierarchies that rule some of them out."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dcm.errors import InputError
from dcm.messages import listing, suggestion


def all_profiles(k: int) -> np.ndarray:
    """List all profiles of k attributes, in the order in which this library numbers its classes.

    Parameters
    ----------
    k : int
        The number of attributes.

    Returns
    -------
    ndarray of shape (2^k, k)
        Row c is class c, which has attribute i where bit i of c is set.

    Examples
    --------
    >>> all_profiles(2).tolist()
    [[0, 0], [1, 0], [0, 1], [1, 1]]
    """
    classes = np.arange(1 << k, dtype="<u4").view(np.uint8).reshape(-1, 4)
    return np.unpackbits(classes, axis=1, count=k, bitorder="little")


def profile_labels(profiles: np.ndarray) -> list[str]:
    """Give each profile the label by which tables show it.

    Parameters
    ----------
    profiles : ndarray of shape (n, K)
        Rows of 0 and 1.

    Returns
    -------
    list of str
        Each label has a digit for each attribute, with the first attribute first.

    Examples
    --------
    >>> profile_labels(all_profiles(2))
    ['00', '10', '01', '11']
    """
    digits = np.ascontiguousarray(profiles, dtype=np.uint32) + np.uint32(ord("0"))
    return digits.view(f"U{digits.shape[1]}").ravel().tolist()


def permitted(profiles: np.ndarray, prerequisites: np.ndarray) -> np.ndarray:
    """Mark the profiles that have every prerequisite of each of their attributes.

    Parameters
    ----------
    profiles : ndarray of shape (n, K)
        Rows of 0 and 1.
    prerequisites : ndarray of shape (K, K)
        It is true at [a, b] where attribute a is a prerequisite of b.

    Examples
    --------
    >>> permitted(all_profiles(2), np.array([[0, 1], [0, 0]])).tolist()
    [True, True, False, True]
    """
    allowed = np.ones(len(profiles), dtype=bool)
    for prerequisite, dependent in np.argwhere(prerequisites):
        allowed &= profiles[:, prerequisite] >= profiles[:, dependent]
    return allowed


def read_hierarchy(
    pairs: Iterable[Sequence[str]] | None, attributes: Sequence[str], aliases: Mapping[str, str] | None = None
) -> np.ndarray:
    """Turn pairs of the names of a prerequisite and a dependent attribute into a matrix, and refuse a cycle.

    The (K, K) result is true at [a, b] where a is a prerequisite of b, directly or through other attributes.
    `aliases` maps further names that the pairs may use to those in `attributes`.
    """
    prerequisites = np.zeros((len(attributes), len(attributes)), dtype=bool)
    for pair in () if pairs is None else pairs:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"hierarchy: expected pairs (prerequisite, dependent) of attribute names, not {pair!r}.")
        first, second = ((aliases or {}).get(name, name) for name in map(str, pair))
        for name in (first, second):
            if name not in attributes:
                raise InputError(f"hierarchy: Q has no attribute {name!r}. {suggestion(name, attributes)}")
        prerequisites[attributes.index(first), attributes.index(second)] = True
    if not prerequisites.any():
        return prerequisites
    for between in range(len(attributes)):
        prerequisites |= np.outer(prerequisites[:, between], prerequisites[between])
    if prerequisites.diagonal().any():
        cycle = listing(attributes[k] for k in np.flatnonzero(prerequisites.diagonal()).tolist())
        raise InputError(f"hierarchy: the pairs form a cycle, in which each of {cycle} is its own prerequisite.")
    return prerequisites
