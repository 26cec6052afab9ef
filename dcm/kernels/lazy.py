"""Load a package's files on first use, so that checking options and planning a study never wait for numba."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def submodules_of(package: str) -> Callable[[str], Any]:
    """Return a module-level `__getattr__` that imports the package's file of that name."""

    def load(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{package}.{name}")

    return load
