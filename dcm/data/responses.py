"""Checked answers, with each person's id, weight, group, place in the survey's design and covariates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dcm.data.cell_values import MISSING
from dcm.data.sparse_log import Answers, Log, if_sparse, of_persons
from dcm.messages import numbered


@dataclass(frozen=True, eq=False)
class Responses:
    """The answers of N persons, and what else is known of them. `read_data` checks them; the constructor does not.

    Attributes
    ----------
    answers : uint8 array of shape (N, J), or Log
        Each is 0, 1 or MISSING. The array is in C order, and its columns are in the order of Q's items.
    ids : ndarray of shape (N,), optional
        The user's name for each person.
    weights : ndarray of shape (N,), optional
        The sampling weights, scaled to mean 1.
    groups : int64 array of shape (N,), optional
        Each person's index into `group_names`.
    group_codes : tuple of str
        The groups' codes, where `group_names` holds labels of SPSS or Stata.
    unused_columns : tuple of str
        The columns of the source that were not read.
    items : tuple of str, optional
        The names of the columns of `answers`, if the source had any.
    notes : tuple of str
        What the reader decided that the user should know.
    rows : int64 array of shape (N,), optional
        Each person's row below the header, counted from 1. It is given only if some row was skipped.
    clusters, strata : int64 array of shape (N,), optional
        Each person's place in the survey's design. The same number in another stratum is another cluster.
    replicates : float32 array of shape (N, R), optional
        The factors by which each replicate multiplies the weights.
    replicate_factor : float
        A variance is this times the sum of the replicates' squared differences from the estimate.
    covariates : ndarray of shape (N, terms), optional
        The value of each of `covariate_terms`. A term is a column's name with a category, or with empty text if the
        column holds numbers.

    Examples
    --------
    >>> np.asarray(Responses(np.array([[1, 0, MISSING]], dtype=np.uint8))).tolist()
    [[1.0, 0.0, nan]]
    """

    answers: Answers
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    group_names: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    items: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    rows: np.ndarray | None = None
    group_codes: tuple[str, ...] = ()
    clusters: np.ndarray | None = None
    strata: np.ndarray | None = None
    replicates: np.ndarray | None = None
    replicate_factor: float = 1.0
    covariates: np.ndarray | None = None
    covariate_terms: tuple[tuple[str, str], ...] = ()

    def take(self, rows: np.ndarray) -> Responses:
        """Give the responses of the persons at these indices, which may repeat, without their ids and row numbers."""
        by_person = (name for name, own in vars(self).items() if isinstance(own, np.ndarray) and name != "answers")
        kept: Any = {name: getattr(self, name)[rows] for name in by_person}
        return replace(self, **kept | {"answers": of_persons(self.answers, rows), "ids": None, "rows": None})

    @cached_property
    def log(self) -> Log | None:
        """The answers as a list of those that were given, or None if they are too many for that to be quicker."""
        return if_sparse(self.answers)

    @property
    def n_persons(self) -> int:
        """The number of persons, whether or not they gave any answer."""
        return len(self.answers)

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of persons and of binary columns."""
        return self.answers.shape

    def __len__(self) -> int:
        return len(self.answers)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """Give the answers as floats, with NaN where one is missing."""
        return np.array([0, 1, np.nan]).take(np.asarray(self.answers)).astype(dtype, copy=False)

    def to_frame(self) -> Any:
        """Give the answers as a pandas DataFrame.

        Returns
        -------
        DataFrame
            It has a row for each person, indexed by id. The items' columns are followed by `group` and `weight`, if
            the persons have these.

        Examples
        --------
        >>> Responses(np.array([[1, 0]], dtype=np.uint8)).to_frame().to_dict("records")
        [{'I1': 1, 'I2': 0}]
        """
        import pandas as pd

        index = None if self.ids is None else pd.Index(self.ids, name="id")
        frame = pd.DataFrame(np.asarray(self), index, list(self.items or numbered("I", self.shape[1])))
        frame = frame.astype("Int8" if (self.answers == MISSING).any() else int)
        if self.groups is not None:
            frame.insert(frame.shape[1], "group", np.take(self.group_names, self.groups), allow_duplicates=True)
        if self.weights is not None:
            frame.insert(frame.shape[1], "weight", self.weights, allow_duplicates=True)
        return frame
