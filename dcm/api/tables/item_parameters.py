"""The tables of a model's item parameters. Given a `source` of errors, each also has standard errors and a note."""

import numpy as np
import pandas as pd

from dcm.api.tables.labels import by_latent_group
from dcm.engines.solution import Solution
from dcm.inference.errors.item_estimates import coefficients_of
from dcm.inference.errors.sources import ErrorSource
from dcm.inference.errors.statistics import CellProbabilities
from dcm.inference.errors.uncertainty import NOT_ESTIMABLE, USUAL_LEVEL, ConfidenceLimits, Uncertainty
from dcm.model.items.cells import Cells
from dcm.model.model import Model


def intervals(model: Model, solution: Solution, source: ErrorSource, level: float) -> ConfidenceLimits:
    """Return the errors and intervals of the success probabilities, as arrays like eta.

    They are NaN where a hierarchy rules a latent group out, or where the data do not determine its probability.
    """
    limits = source.of(CellProbabilities(model, solution)).probability_limits(level, source.cell_sizes())
    return ConfidenceLimits(*map(Cells(model.items, solution.parameters.eta).by_group, limits))


def success_probabilities(model: Model, solution: Solution, source: ErrorSource | None, level: float) -> pd.DataFrame:
    """Return the table of success probabilities, with a row per item and possible latent group.

    Given a `source` of errors, it also has standard errors and intervals at this `level`.
    """
    items, columns = model.items, {"estimate": solution.parameters.eta}
    if source is not None:
        columns |= intervals(model, solution, source, level)._asdict()
        causes = items.constraints.fixed[items.item_of], np.isnan(columns["se"]), items.on_bound(columns["estimate"])
        columns["note"] = np.select(causes, ["fixed", NOT_ESTIMABLE, "on a bound"], "")
    return model.q.coding.label_items(by_latent_group(model, columns))


def coefficients(
    model: Model, solution: Solution, link: str | None, source: ErrorSource | None, level: float
) -> pd.DataFrame:
    """Return a row per item and term, under each item's own link or else under the one that is named."""
    labels, estimate, slopes = coefficients_of(Cells(model.items, solution.parameters.eta), link)
    table = pd.DataFrame(labels).assign(estimate=estimate)
    if source is not None:
        linear = source.of(CellProbabilities(model, solution), slopes)
        limits = Uncertainty.from_errors(estimate, linear.se, linear.dof).limits(level)
        table = table.assign(**limits._asdict(), note=np.where(np.isnan(limits.se), NOT_ESTIMABLE, ""))
    return model.q.coding.label_items(table)


def guess_slip(model: Model, solution: Solution, source: ErrorSource | None) -> pd.DataFrame:
    """Return a row per item, with the chance of success with none of its attributes, and of failure with all."""
    eta, none, every = solution.parameters.eta, model.q.offsets[:-1], model.q.offsets[1:] - 1
    table = {"item": model.q.items, "guess": eta[none], "slip": 1 - eta[every]}
    table["discrimination"] = eta[every] - eta[none]
    if source is not None:
        se = intervals(model, solution, source, USUAL_LEVEL).se
        note = np.where(np.isnan(se[none] + se[every]), NOT_ESTIMABLE, "")
        table |= {"guess_se": se[none], "slip_se": se[every], "note": note}
    return model.q.coding.label_items(pd.DataFrame(table))
