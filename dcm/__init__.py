"""Diagnostic classification models, and Monte Carlo studies of their estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dcm.errors import InputError

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit
    from dcm.api.fit_stub import fit
    from dcm.api.fitted_model import FittedModel
    from dcm.api.fitting import fit_rules, load
    from dcm.api.model_comparison import compare
    from dcm.api.published_model import from_table
    from dcm.api.q_learning import learn_q
    from dcm.api.rule_comparison import compare_rules
    from dcm.api.trends import trend
    from dcm.engines.solution import Solution
    from dcm.estimators.base import Estimator
    from dcm.simulation import simulate
    from dcm.study.results import load_results
    from dcm.study.run.local_run import run_study

_HOMES = {
    "Estimator": "dcm.estimators.base",
    "Fit": "dcm.api.fit_result",
    "FittedModel": "dcm.api.fitted_model",
    "Solution": "dcm.engines.solution",
    "compare": "dcm.api.model_comparison",
    "compare_rules": "dcm.api.rule_comparison",
    "fit": "dcm.api.fit_signature",
    "fit_rules": "dcm.api.fitting",
    "from_table": "dcm.api.published_model",
    "learn_q": "dcm.api.q_learning",
    "load": "dcm.api.fitting",
    "load_results": "dcm.study.results",
    "run_study": "dcm.study.run.local_run",
    "simulate": "dcm.simulation",
    "trend": "dcm.api.trends",
}
__all__ = [
    "Estimator",
    "Fit",
    "FittedModel",
    "InputError",
    "Solution",
    "compare",
    "compare_rules",
    "fit",
    "fit_rules",
    "from_table",
    "learn_q",
    "load",
    "load_results",
    "run_study",
    "simulate",
    "trend",
]


def __getattr__(name: str) -> Any:
    """Load a public name when it is first used, so that importing dcm costs no time."""
    if name == "__version__":
        return import_module("importlib.metadata").version("dcm")
    if name not in _HOMES:
        raise AttributeError(f"module 'dcm' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
