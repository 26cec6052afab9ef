"""Checked responses and Q-matrices, read from arrays, frames and files."""

from dcm.data.profiles import all_profiles, permitted, profile_labels, read_hierarchy
from dcm.data.qmatrix import BUILT_IN, MAX_ATTRIBUTES, MAX_ATTRIBUTES_PER_ITEM, QMatrix, read_q
from dcm.data.responses import MISSING, Responses, read_data, read_responses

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
    "read_hierarchy",
    "read_q",
    "read_responses",
]
