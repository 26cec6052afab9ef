"""The tables about a model's Q: what its items need, and what the answers say of that."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dcm.api.parts.sample import FittedSample
from dcm.api.tables.sample_sizes import with_sample_size
from dcm.data import QMatrix
from dcm.data.coding import BETWEEN_NAMES
from dcm.discovery.prerequisites import Hierarchy
from dcm.inference.checks import pvaf


def with_attribute_names(table: pd.DataFrame, q: QMatrix) -> pd.DataFrame:
    """Add the column `attributes` to a table of item parameters, so that `fixed` can check it against another Q."""
    needs = zip(q.once.items, q.once.required, strict=True)
    names = {item: BETWEEN_NAMES.join(q.once.attributes[k] for k in needed) for item, needed in needs}
    return table.assign(attributes=[names.get(item, np.nan) for item in q.coding.name_columns(table)["item"].tolist()])


def pvaf_table(sample: FittedSample) -> pd.DataFrame:
    """Give a row for each item and q-vector tried, with the proportion of variance that it accounts for."""
    q, analysis = sample.model.q, sample.maximum.analysis
    table = q.coding.label_items(pvaf.candidate_table(q, analysis.candidates))
    return with_sample_size(table, analysis.counted.n_persons, analysis.posterior.n_persons)


def suggested_entries(sample: FittedSample, threshold: float | None) -> np.ndarray:
    """Give the most probable row of each item, or with a `threshold` the shortest row whose PVAF passes it."""
    if threshold is None:
        return sample.row_verdict.suggested
    return pvaf.suggested(sample.maximum.analysis.candidates, threshold)


def validation_table(sample: FittedSample, threshold: float | None) -> pd.DataFrame:
    """Give a row for each item, with its q-vector and the suggested one."""
    analysis = sample.maximum.analysis
    table = pvaf.suggestion_table(analysis.counted, analysis.candidates, suggested_entries(sample, threshold))
    table = sample.model.q.coding.label_items(sample.row_verdict.added_to(table) if threshold is None else table)
    n_used = sample.row_verdict.n_persons if threshold is None else analysis.counted.n_persons
    return with_sample_size(table, n_used, analysis.posterior.n_persons)


def without_verdicts(found: Hierarchy) -> Hierarchy:
    """Withdraw a learnt hierarchy's prerequisites, and call every pair undecided unless it was contradicted.

    This is for continuous skills, of which an easy one is mastered first without being a prerequisite.
    """
    return replace(
        found,
        pairs=[],
        tried=found.tried.assign(
            verdict=found.tried["verdict"].where(found.tried["verdict"] == "contradicted", "undecided")
        ),
    )
