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
    """What `read_responses` gives. The constructor itself checks nothing."""

    answers: Answers  # uint8 (N, J), C order, in Q's item order: 0, 1 or MISSING; a Log from a sparse long table
    ids: np.ndarray | None = None
    weights: np.ndarray | None = None  # float64 (N,), mean 1
    groups: np.ndarray | None = None  # int64 (N,), indices into group_names
    group_names: tuple[str, ...] = ()
    unused_columns: tuple[str, ...] = ()
    items: tuple[str, ...] | None = None  # the names of the answers' columns, where the source had any
    notes: tuple[str, ...] = ()  # what the reader decided that the user should know
    rows: np.ndarray | None = None  # int64 (N,), each person's row below the header, from 1, if any row was skipped
    group_codes: tuple[str, ...] = ()  # like group_names, where those are SPSS's or Stata's labels of these
    clusters: np.ndarray | None = None  # int64 (N,); the same number in another stratum is another cluster
    strata: np.ndarray | None = None  # int64 (N,)
    replicates: np.ndarray | None = None  # float32 (N, R), by which each replicate multiplies the weights
    replicate_factor: float = 1.0  # a variance is this times the sum of the replicates' squared differences
    covariates: np.ndarray | None = None  # float64 (N, terms)
    covariate_terms: tuple[tuple[str, str], ...] = ()  # a column's name, and a category or else nothing

    def take(self, rows: np.ndarray) -> Responses:
        """These persons, who may repeat, without what tells who they are."""
        by_person = (name for name, own in vars(self).items() if isinstance(own, np.ndarray) and name != "answers")
        kept: Any = {name: getattr(self, name)[rows] for name in by_person}
        return replace(self, **kept | {"answers": of_persons(self.answers, rows), "ids": None, "rows": None})

    @cached_property
    def log(self) -> Log | None:
        """The answers as a list, if they are sparse."""
        return if_sparse(self.answers)

    @property
    def n_persons(self) -> int:
        return len(self.answers)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.answers.shape

    def __len__(self) -> int:
        return len(self.answers)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The answers as floats, with NaN where one is missing."""
        return np.array([0, 1, np.nan]).take(np.asarray(self.answers)).astype(dtype, copy=False)

    def to_frame(self) -> Any:
        """A pandas DataFrame of the answers, indexed by id, with columns `group` and `weight` where there are any."""
        import pandas as pd

        index = None if self.ids is None else pd.Index(self.ids, name="id")
        frame = pd.DataFrame(np.asarray(self), index, list(self.items or numbered("I", self.shape[1])))
        frame = frame.astype("Int8" if (self.answers == MISSING).any() else int)
        if self.groups is not None:
            frame.insert(frame.shape[1], "group", np.take(self.group_names, self.groups), allow_duplicates=True)
        if self.weights is not None:
            frame.insert(frame.shape[1], "weight", self.weights, allow_duplicates=True)
        return frame
