"""Checked responses and Q-matrices, and the `Coding` that turns the user's terms into binary columns.

Names load on first use, so that the command line can start without NumPy. The readers live in `dcm.io`, which builds on
this package. They are only offered here as well, for users, beside the values that they return.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dcm.data.cell_values import MISSING
    from dcm.data.profiles import all_profiles, permitted, profile_labels
    from dcm.data.qmatrix import MAX_ATTRIBUTES, MAX_ATTRIBUTES_PER_ITEM, QMatrix
    from dcm.data.responses import Responses

# A name is looked for in these modules, of which the quickest to load come first.
_MODULES = ("data.cell_values", "data.profiles", "data.qmatrix", "data.responses", "io.q_reader", "io.response_reader")
__all__ = [
    "BUILT_IN",
    "MAX_ATTRIBUTES",
    "MAX_ATTRIBUTES_PER_ITEM",
    "MISSING",
    "QMatrix",
    "Responses",
    "all_profiles",
    "permitted",
    "profile_labels",
    "read_data",
    "read_q",
    "read_responses",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'dcm.data' has no attribute {name!r}")
    modules = (import_module(f"dcm.{module}") for module in _MODULES)
    globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
    return globals()[name]
