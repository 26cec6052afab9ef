"""Get a fit's kernels ready ahead of it, so that a study times no compiling."""

from typing import Any

import numpy as np

from dcm.data import QMatrix
from dcm.estimators.em import Run
from dcm.fitting.estimate import fit
from dcm.fitting.options import FitOptions, used_by


def warm_up(options: FitOptions, k: int, n: int) -> None:
    """Compile or load the kernels that a fit of this size needs, by making a tiny one."""
    chosen = options.resolved(k, n)
    q = QMatrix.of(np.vstack([np.eye(2, dtype=int), np.ones((1, 2), dtype=int)]))
    answers = np.random.default_rng(0).integers(2, size=(16, 3))
    small: dict[str, Any] = chosen.model_dump() | {
        "hierarchy": (),
        "max_iterations": 4,
        "burn_in": 0,
        "kept": 4,
        "restarts": 0,
    }
    for model in {chosen.model} if isinstance(chosen.model, str) else set(chosen.model):
        small |= {"model": model, "starts": 1}
        tiny = fit(answers, q, **used_by(chosen.method, small))
    tiny.mastery_array, tiny.n_extreme  # noqa: B018
    if not tiny.sampled and tiny.model.attributes.free_classes:
        # Large data take the same steps one by one, from Python.
        run = Run(tiny.model, tiny.problem.likelihood, tiny.parameters, chosen.accelerate)
        run.iterate_in_python(np.zeros((1, 4)), 1)
