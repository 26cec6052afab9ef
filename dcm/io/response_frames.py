"""Responses as the table from which they could be read again."""

from typing import Any

import numpy as np

from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses


def as_frame(responses: Responses, q: QMatrix) -> Any:
    """A column of scores for each item, then what is known of the persons. Each occasion has its own rows."""
    import pandas as pd

    scores = q.coding.chains.scores(np.asarray(responses.answers)).reshape(
        responses.n_persons * q.coding.n_occasions, -1
    )
    frame = pd.DataFrame(scores, columns=list(q.coding.items)).astype("Int8" if np.isnan(scores).any() else int)
    about: dict[str, Any] = {"id": responses.ids}
    if q.coding.occasions and responses.ids is None:
        about["id"] = np.arange(1, responses.n_persons + 1)
    about["group"] = None if responses.groups is None else np.take(responses.group_names, responses.groups)
    about |= {"weight": responses.weights, "cluster": responses.clusters, "stratum": responses.strata}
    covariates = () if responses.covariates is None else responses.covariates.T
    for (column, category), values in zip(responses.covariate_terms, covariates, strict=True):
        about[column] = np.where(values, category, about.get(column, "")) if category else values
    columns = {name: np.repeat(values, q.coding.n_occasions) for name, values in about.items() if values is not None}
    if q.coding.occasions:
        columns["time"] = np.tile(q.coding.occasions, responses.n_persons)
    return pd.concat([frame, pd.DataFrame(columns)], axis=1)
