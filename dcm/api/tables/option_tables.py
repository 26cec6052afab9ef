"""The table of the chances of items' options, and the note on keys that are likely wrong."""

import numpy as np
import pandas as pd
import scipy

from dcm.engines.solution import Solution
from dcm.errors import InputError
from dcm.inference.errors.sources import ErrorSource
from dcm.inference.errors.statistics import CellProbabilities
from dcm.inference.errors.uncertainty import NOT_ESTIMABLE, Uncertainty
from dcm.model.items.option_chances import likely_keys, option_chances, option_slopes
from dcm.model.model import Model

_MOST_KEYS_NAMED = 8


def option_probabilities(model: Model, solution: Solution, source: ErrorSource | None, level: float) -> pd.DataFrame:
    """Return a row per item, option and possible latent group. A `source` of errors adds errors and intervals."""
    q, items, eta = model.q, model.items, solution.parameters.eta
    if not q.coding.options:
        raise InputError("This model has no options. Fit with key= and options=True, or give Q a column `option`.")
    chances, places = option_chances(q, eta)
    table = q.coding.label_options(q.group_labels, q.offsets).assign(estimate=chances)
    if source is not None:
        in_cell = scipy.sparse.csr_array((np.ones(len(eta)), (np.arange(len(eta)), items.cell_of)))
        linear = source.of(CellProbabilities(model, solution), option_slopes(q, eta) @ in_cell)
        limits = Uncertainty.from_errors(chances, linear.se, linear.dof).probability_limits(level)
        table = table.assign(**limits._asdict(), note=np.where(np.isnan(limits.se), NOT_ESTIMABLE, ""))
    return table[items.possible[places]].reset_index(drop=True)


def key_notes(model: Model, eta: np.ndarray) -> list[str]:
    """Name each item that has a wrong option which behaves as the right one should."""
    found = likely_keys(model.q, eta)
    notes = [
        f"The key of {own.item!r} is likely wrong: it is {own.key!r}, but its option {own.option!r} gains more "
        "from mastery."
        for own in found[:_MOST_KEYS_NAMED]
    ]
    rest = len(found) - _MOST_KEYS_NAMED
    return [*notes, f"The keys of {rest} more items are likely wrong too."] if rest > 0 else notes
