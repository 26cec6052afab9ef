"""Some checks of a very large fit rest on a random sample of its persons. Their tables say so in `attrs`."""

import pandas as pd

SAMPLED_PERSONS = "sampled_persons"


def with_sample_size(table: pd.DataFrame, n_used: int, n_persons: int) -> pd.DataFrame:
    """Record in a table how many persons it rests on, if these are fewer than the fit's `n_persons`."""
    if n_used < n_persons:
        table.attrs[SAMPLED_PERSONS] = n_used
    return table
