"""Find estimators by name: this package's files, other packages' entry points, and any subclass of `Estimator`."""

import pkgutil
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from dcm.errors import InputError
from dcm.estimators.base import ESTIMATORS, Estimator
from dcm.messages import suggestion
from dcm.model.options import plain

DEFAULTS = ("bayes", "search")  # `auto` is the first of these that has every option given
ENTRY_POINTS = "dcm.estimators"


@cache
def _load_own() -> None:
    """Import every module of this package, which registers its estimator."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


@cache
def _load_others() -> None:
    """Import the modules that other installed packages name as entry points."""
    for point in entry_points(group=ENTRY_POINTS):
        point.load()


def estimators() -> dict[str, type[Estimator]]:
    """Return the class of every estimator that is available, sorted by name."""
    _load_own()
    _load_others()
    return dict(sorted(ESTIMATORS.items()))


def named(method: str) -> type[Estimator]:
    """Return the class of the estimator with this name, or raise an InputError that suggests a similar one."""
    _load_own()
    name = plain(str(method))
    if name not in ESTIMATORS and name not in estimators():
        raise InputError(f"method: there is no method {method!r}. {suggestion(str(method), ['auto', *estimators()])}")
    return ESTIMATORS[name]
