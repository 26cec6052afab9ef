"""The notes that say what was left out to protect single persons."""

from collections.abc import Iterable

import numpy as np

from dcm.limits import SMALLEST_GROUP
from dcm.messages import listing

_HOW_TO_KEEP = "persons=True, or --persons, keeps them."


def withheld_note(withheld: np.ndarray) -> str:
    """Return the note that says how many groups are too small to be shown. `withheld` marks those groups."""
    count = int(withheld.sum())
    groups = "1 group" if count == 1 else f"{count:,} groups"
    return (
        f"The results of {groups} with fewer than {SMALLEST_GROUP} persons are left out, since they would show single "
        f"persons. {_HOW_TO_KEEP}"
    )


def merged_note(terms: Iterable[str]) -> str:
    """Return the note that says which effects of covariates are left out, since too few persons lie behind them."""
    return (
        f"The effects of {listing(terms)} are left out where they rest on fewer than {SMALLEST_GROUP} persons, who "
        f"then count with the commonest category. {_HOW_TO_KEEP}"
    )
