"""Put item models that the user gives by the items' names into the order of Q's columns."""

from collections.abc import Mapping
from typing import Any

from dcm.api.fit_keywords import checked
from dcm.data import QMatrix
from dcm.data.cell_values import text
from dcm.data.coding import step_name
from dcm.errors import InputError
from dcm.estimators.base import Estimator
from dcm.messages import listing


def pop_named_models(keywords: dict[str, Any]) -> Any:
    """Take out a `model` that is a dict, a Series or a table, so that the rest can be checked before Q is read."""
    model = keywords.get("model")
    return keywords.pop("model") if isinstance(model, Mapping) or hasattr(model, "reindex") else None


def with_named_models(options: Estimator, named: Any, q: QMatrix) -> Estimator:
    """Give the options the models that `pop_named_models` took out, as a list in Q's order."""
    if named is None:
        return options
    return checked(options.model_dump(exclude_unset=True) | {"model": _in_order(named, q)})


def _in_order(model: Any, q: QMatrix) -> list[Any]:
    """List the models of a table, a dict or a Series. A Series whose index only numbers its rows is in Q's order."""
    if hasattr(model, "columns"):
        if not {"item", "model"} <= set(model.columns):
            raise InputError("model: a table needs the columns 'item' and 'model', as select_models() gives them.")
        items = (
            [step_name(text(row["item"]), text(row["step"])) for _, row in model.iterrows()]
            if "step" in model
            else model["item"]
        )
        return _by_name(list(items), list(model["model"]), q)
    if isinstance(model, Mapping):
        return _by_name(list(model), list(model.values()), q)
    if model.index.dtype.kind not in "iu" or set(map(str, model.index)) == set(q.coding.items):
        return _by_name(list(model.index), list(model), q)
    if not model.index.is_monotonic_increasing:
        raise InputError(
            "model: the rows of this Series have been reordered, and its index does not name the items. "
            "Give the whole table, with its columns 'item' and 'model', or a list in Q's order."
        )
    return list(model)


def _by_name(items: list[Any], models: list[Any], q: QMatrix) -> list[Any]:
    """List a model for each column of one occasion. That of a single step overrides that of its item."""
    named = dict(zip(map(text, items), models, strict=True))
    if len(named) < len(items):
        raise InputError("model: an item is named more than once.")
    coding = q.coding.once
    of_column = {coding.column_index[name]: model for name, model in named.items() if name in coding.column_index}
    found = {
        name: of_column.get(column, named.get(coding.items[coding.chains.chain_of[column]]))
        for column, name in enumerate(coding.column_names)
    }
    # The columns of options have models of their own, so any valid name will do for them.
    found |= {coding.column_names[column]: "gdina" for column in coding.option_columns}
    if absent := [row for row, model in found.items() if model is None]:
        raise InputError(f"model: there is none for {len(absent)} of Q's {len(found)} items: {listing(absent)}.")
    return list(found.values())
