"""Checked responses and Q-matrices, read from arrays, frames and files."""

from dcm.data.cells import MISSING
from dcm.data.profiles import all_profiles, permitted, profile_labels, read_hierarchy
from dcm.data.q_reader import BUILT_IN, read_q
from dcm.data.qmatrix import MAX_ATTRIBUTES, MAX_ATTRIBUTES_PER_ITEM, QMatrix
from dcm.data.responses import Responses, read_data, read_responses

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
