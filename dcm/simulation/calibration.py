"""This module reads the parts of a truth that a scenario takes from a saved fit or from tables."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dcm.data import QMatrix
from dcm.limits import MAX_ENUMERATED_ATTRIBUTES
from dcm.simulation import wrong_options
from dcm.simulation.curves import FittedCurves
from dcm.simulation.keywords import CLASSES, ITEM_LOGITS, ITEM_PROBABILITIES, TRAITS, Keywords, require

# Each keyword for a table fills one field of `GivenTruth`.
TABLES = {"item_table": "eta", "class_table": "pi", "correlation_table": "correlations", "dif_table": "shifts"}
_REPLACED_BY = {
    "item_table": {"from_fit", *ITEM_PROBABILITIES, *ITEM_LOGITS},
    "class_table": TRAITS | CLASSES,
    "correlation_table": {"correlation", "between", "blocks", "higher_order", "class_table", *CLASSES},
    "dif_table": {"dif", "dif_items"},
}


@dataclass(frozen=True, eq=False)
class GivenTruth:
    """This holds the true parameters that a simulation takes from a saved fit or from the user's tables.

    What is None here comes from the simulation's other keywords.
    """

    eta: np.ndarray | None = None
    pi: np.ndarray | None = None  # This has a row for each group, and a column for each class.
    models: tuple[str, ...] = ()
    correlations: np.ndarray | None = None  # This is the K × K matrix of the traits.
    distractors: np.ndarray | None = None  # These are the chances of the wrong options' columns.
    shifts: np.ndarray | None = None  # These hold each item's DIF.
    curves: FittedCurves | None = None  # These are the items of a fit whose skills are continuous.


def located(source: Any, folder: Path) -> Any:
    """Give the path of a file that is named relative to `folder`. Built-in names and objects stay as they are."""
    is_file = isinstance(source, str | Path) and (Path(source).suffix or (folder / source).is_file())
    return folder / source if is_file else source


def tables_of(keywords: Keywords) -> list[str]:
    """Give the names of the keywords that hold a table."""
    return [name for name in TABLES if getattr(keywords, name) is not None]


def read_fit(keywords: Keywords, folder: Path) -> tuple[QMatrix, GivenTruth]:
    """Give the Q and the true values of `from_fit`. Any keyword about attributes replaces its class probabilities.

    A fit's continuous skills stay continuous, unless a keyword asks for binary attributes or describes them.
    """
    from dcm.api.fitted_model import parts_of
    from dcm.api.fitting import load

    clash = keywords.written({"q", "model", *ITEM_PROBABILITIES, *ITEM_LOGITS})
    require(not clash, f"from_fit gives Q and the items, so {clash} cannot be set too")
    source = located(keywords.from_fit, folder)
    fit: Any = load(source) if isinstance(source, str | Path) else source
    require(hasattr(fit, "eta"), "from_fit must be a fit, or the file of a saved one")
    coding, pi = fit.q.coding, None
    require(not (coding.steps or coding.occasions), "from_fit takes a fit without partial credit or occasions")
    is_described = keywords.written({*TRAITS, *CLASSES, "hierarchy", "class_table", "correlation_table"})
    wants_binary = keywords.in_use({"options", "gain", "loss"}) or (
        keywords.written({"latent"}) and not keywords.is_continuous
    )
    if (degrees := parts_of(fit).estimates.degrees) is not None and not (is_described or wants_binary):
        curves = FittedCurves.of(degrees.model)
        return fit.q, GivenTruth(correlations=curves.correlations, curves=curves)
    require(
        not keywords.is_continuous,
        "from_fit gives continuous skills only if that fit has them, and nothing else describes them",
    )
    if not is_described:
        require(
            fit.pi is not None and len(fit.pi) in (1, keywords.groups),
            "from_fit: that fit has no class probabilities, or has them for another number of groups; "
            "set groups, or describe the attributes, for example by correlation",
        )
        pi = np.broadcast_to(fit.pi, (keywords.groups, fit.pi.shape[1]))
    items, is_wrong = fit.model.items, wrong_options.in_distractor(fit.q)
    models = tuple(items.models[j].name if items.is_ordinary[j] else "gdina" for j in coding.chains.starts)
    chances = fit.eta[is_wrong] if coding.options else None
    return fit.q, GivenTruth(fit.eta[~is_wrong], pi, models, distractors=chances)


def with_tables(calibration: GivenTruth, keywords: Keywords, q: QMatrix, folder: Path) -> GivenTruth:
    """Add the values of the keywords' tables, whose rows name the items and attributes of `q`."""
    from dcm.simulation import tables  # This loads the readers of files, which most scenarios do without.

    for name in tables_of(keywords):
        clash = keywords.written(_REPLACED_BY[name])
        require(not clash, f"{name} takes the place of {clash}, so give only one")
    prerequisites, found = q.coding.prerequisites(keywords.hierarchy), dict[str, Any]()
    if keywords.item_table is not None:
        models = np.resize(keywords.model_names, q.n_items).tolist()
        found["eta"] = tables.read_items(located(keywords.item_table, folder), q, models, prerequisites)
    if (given := keywords.class_table) is not None:
        require(keywords.k <= MAX_ENUMERATED_ATTRIBUTES, f"class_table takes up to K = {MAX_ENUMERATED_ATTRIBUTES}")
        sources = given if isinstance(given, list | tuple) else [given]
        require(len(sources) in (1, keywords.groups), "class_table needs one table, or one for each of the groups")
        pi = [tables.read_classes(located(source, folder), q, prerequisites) for source in sources]
        found["pi"] = np.broadcast_to(pi, (keywords.groups, 2**keywords.k))
    if keywords.correlation_table is not None:
        found["correlations"] = tables.read_correlations(located(keywords.correlation_table, folder), q)
    if keywords.dif_table is not None:
        found["shifts"] = tables.read_shifts(located(keywords.dif_table, folder), q, keywords.dif_limit)
    return replace(calibration, **found)
