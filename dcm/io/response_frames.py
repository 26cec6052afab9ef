"""Turn responses back into the table from which they could be read again."""

from typing import Any

import numpy as np

from dcm.data.qmatrix import QMatrix
from dcm.data.responses import Responses


def as_frame(responses: Responses, q: QMatrix) -> Any:
    """Give a DataFrame with a column for each item and then the persons' data. Each occasion has its own rows."""
    import pandas as pd

    frame = q.coding.label_answers(np.asarray(responses.answers))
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
