"""`LearntQ`, the result of `dcm.learn_q`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dcm.api import reporting
from dcm.api.fit_result import Fit
from dcm.api.fitting import fit
from dcm.data import QMatrix, Responses
from dcm.discovery.prerequisites import Hierarchy


@dataclass(frozen=True, repr=False, eq=False)
class LearntQ:
    """A Q-matrix that was learnt from answers, with the evidence for it.

    Attributes
    ----------
    q : QMatrix
        The learnt Q, in a form that `dcm.fit` takes.
    probabilities : data frame
        For each item and attribute, the posterior probability that the item needs the attribute.
    rows : data frame
        A row for each item, with its `q` and the `probability` of that whole row.
    evidence : data frame
        A row for each number of attributes tried. `score` is the log-probability of the answers, each predicted from
        all others. `behind` is its distance from the best score, and `se` the error of that distance. `pooled` says
        how many of the `starts` did well enough to be used.
    expert : data frame or None
        The expert's entries in the layout of `probabilities`, with the matched attributes first.
    doubts : list of str
        Sentences on why the answers do not determine Q.
    notes : list of str
        Those sentences, and whatever else a reader should know.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate([[1, 0], [0, 1]] * 5, n=400, seed=1)
    >>> dcm.learn_q(data.responses, k=2).probabilities.shape
    (10, 2)
    """

    q: QMatrix
    probabilities: pd.DataFrame
    rows: pd.DataFrame
    evidence: pd.DataFrame
    expert: pd.DataFrame | None
    doubts: list[str]
    notes: list[str]
    responses: Responses
    fit_keywords: dict[str, Any]

    def __repr__(self) -> str:
        size = f"{self.q.n_items} items, {self.k} attributes"
        return f"<LearntQ: {size}, {'determined' if self.determined else 'NOT determined'} by the answers>"

    @property
    def k(self) -> int:
        """The number of attributes."""
        return self.q.n_attributes

    @property
    def determined(self) -> bool:
        """Whether the answers determine Q. If they do not, `doubts` says why."""
        return not self.doubts

    @cached_property
    def fit(self) -> Fit:
        """The fit under the learnt Q, made when first asked for. Its errors and tests take that Q as known."""
        return fit(self.responses, self.q, **self.fit_keywords)

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The prerequisites among the learnt attributes."""
        return self.fit.learn_hierarchy()

    def summary(self) -> str:
        """Describe the result as text: its size, how sure it is, and its notes.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate([[1, 0], [0, 1]] * 5, n=400, seed=1)
        >>> dcm.learn_q(data.responses, k=2).summary().splitlines()[0]
        'Learnt Q for 10 items and 2 attributes from 400 persons.'
        """
        sure = self.rows["probability"].mean()
        lines = [
            f"Learnt Q for {self.q.n_items} items and {self.k} attributes from {self.responses.n_persons:,} persons."
        ]
        if len(self.evidence) > 1:
            lines.append(f"K was chosen among {', '.join(map(str, self.evidence['k']))}.")
        lines.append(
            f"The mean probability of a row is {sure:.2f}." if self.determined else "The answers do NOT determine Q."
        )
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def report(self, path: str | Path, title: str = "Learnt Q-matrix") -> None:
        """Write Q, the evidence for it and the hierarchy as one HTML page that works offline. It holds no person.

        Parameters
        ----------
        path : str or Path
            Where to write it. No file but an earlier report is replaced.
        title : str
            The page's heading.

        Examples
        --------
        >>> import dcm
        >>> data = dcm.simulate([[1, 0], [0, 1]] * 5, n=400, seed=1)
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     dcm.learn_q(data.responses, k=2, method="em").report(f"{folder}/report.html")
        """
        reporting.write_page(path, "learning_page", self, title)
