"""This package holds Monte Carlo studies: their files and plans, their stored fits, and the measures of those."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dcm.study.user_code.call_r import call_r

__all__ = ["call_r"]


def __getattr__(name: str) -> Any:
    """Load `call_r` on first use, so that importing any part of this package does not load pandas."""
    if name not in __all__:
        raise AttributeError(f"module 'dcm.study' has no attribute {name!r}")
    return import_module("dcm.study.user_code.call_r").call_r
