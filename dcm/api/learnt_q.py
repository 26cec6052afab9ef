"""What `dcm.learn_q` gives."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from dcm.api.fit_result import Fit
from dcm.api.fitting import fit
from dcm.data import QMatrix, Responses
from dcm.writing import check_replaceable, is_report, write_text

if TYPE_CHECKING:
    from dcm.discovery.prerequisites import Hierarchy


@dataclass(frozen=True, repr=False, eq=False)
class LearntQ:
    """A Q learnt from answers. `dcm.fit` takes its `q`.

    probabilities   items × attributes: the posterior probability that each entry is 1
    rows            a row per item: `item`, `q`, and the `probability` of that whole row
    evidence        a row per K tried. `score` is the log-probability of the answers, each predicted from all others,
                    `behind` its distance from the best, and `se` the error of that. `pooled` of the `starts` did well
    expert          like `probabilities`: the expert's entries, with the matched attributes first; or None
    doubts          sentences on why the answers do not determine Q; `determined` is whether there are none
    notes           those, and what else a reader should know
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
        return self.q.n_attributes

    @property
    def determined(self) -> bool:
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
        sure = self.rows["probability"].mean()
        lines = [
            f"Learnt Q for {self.q.n_items} items and {self.k} attributes from {self.responses.n_persons:,} persons.",
            f"K was chosen among {', '.join(map(str, self.evidence['k']))}." * (len(self.evidence) > 1),
            f"The mean probability of a row is {sure:.2f}." if self.determined else "The answers do NOT determine Q.",
        ]
        return "\n".join([*filter(None, lines), *(f"Note: {note}" for note in self.notes)])

    def report(self, path: str | Path, title: str = "Learnt Q-matrix") -> None:
        """Write Q, the evidence for K and the hierarchy as one HTML page that works offline. It holds no person."""
        from dcm.report.learning import learning_page

        check_replaceable(Path(path), is_report)
        write_text(Path(path), learning_page(self, title).html())
