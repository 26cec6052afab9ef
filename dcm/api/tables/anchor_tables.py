"""The table and the notes about a fit's fixed items."""

import numpy as np
import pandas as pd

from dcm.api.parts.fit_parts import FitParts
from dcm.assessment.linking.drift import AnchorTests
from dcm.messages import listing


def anchors(parts: FitParts) -> pd.DataFrame:
    """Give a row for each item of `fixed`, with its test of drift. The table is empty if no item was fixed."""
    coding = parts.q.once.coding
    tests = parts.facts.anchor_tests or AnchorTests.of_nothing(len(coding.items))
    is_held = parts.model.items.constraints.fixed[: parts.q.once.n_items]
    columns = {
        "item": coding.items,
        "shift": tests.shifts,
        "statistic": tests.statistics,
        "df": tests.df,
        "p_value": tests.p_values,
        "p_adjusted": tests.p_adjusted,
        "drifted": tests.drifted,
        "freed": tests.freed,
    }
    return pd.DataFrame(columns)[tests.freed | (np.bincount(coding.chains.chain_of, is_held) > 0)].reset_index(
        drop=True
    )


def drift_notes(parts: FitParts) -> list[str]:
    """Say which fixed items have drifted, and what was done about them."""
    table, notes = anchors(parts), []

    def named(rows: pd.DataFrame) -> str:
        changes = ", ".join(f"{shift:+.2f}" for shift in rows["shift"])
        sizes = f" (change in the chance of success: {changes})" if len(rows) <= 5 else ""
        verb = "has" if len(rows) == 1 else "have"
        return f"Of the {len(table)} fixed items, {listing(rows['item'])} {verb} drifted{sizes}"

    if table["freed"].any():
        rest = "No item links this fit to the given values" if table["freed"].all() else "The others keep their values"
        notes.append(f"{named(table[table['freed']])}, and had to be freed and estimated anew. {rest}; see anchors().")
    if len(held := table[table["drifted"] & ~table["freed"]]):
        remedy = "drift='free' estimates such items anew" if parts.options.drift == "keep" else "The link is not sound"
        notes.append(f"{named(held)}, but the values were kept, which biases the results. {remedy}; see anchors().")
    return notes
