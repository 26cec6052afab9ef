"""Get kernels ready before they are needed, so that a study times no compiling and a first command uses every core."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from subprocess import DEVNULL, Popen

import numpy as np

from dcm.cluster import ONE_THREAD
from dcm.data import QMatrix, Responses
from dcm.engines.problem import Problem
from dcm.engines.threads import available_cores
from dcm.estimators.base import Estimator
from dcm.estimators.size import Size
from dcm.kernels.jit.cache import ON_FIRST_COMPILING, is_empty
from dcm.startup import spare_collections


def _tiny() -> tuple[Responses, QMatrix]:
    """Return a sample and a Q-matrix that are just large enough to be fitted."""
    q = QMatrix.of(np.vstack([np.eye(2, dtype=int), np.ones((1, 2), dtype=int)]))
    return Responses(np.random.default_rng(0).integers(2, size=(16, 3), dtype=np.uint8)), q


def warm_up(options: Estimator, size: Size) -> None:
    """Compile or load the kernels that a fit of this size needs, by making a tiny one."""
    responses, q = _tiny()
    chosen = options.resolved(size).changed(hierarchy=(), fixed=None, tied=(), prior=None)
    for name in {chosen.model} if isinstance(chosen.model, str) else set(chosen.model):
        tiny = chosen.changed(model=name)
        problem = Problem(tiny.model_for(q, len(responses), ()), responses)
        tiny.warm_up(problem)
        problem.model.items.count_extreme(problem.start(0).eta)
    if getattr(chosen, "latent", "binary") != "binary":
        _warm_up_degrees()


@cache
def _warm_up_degrees() -> None:
    """Compile or load the kernels that calibrate and score skills in degrees."""
    from dcm.degrees.calibration import calibrate
    from dcm.degrees.chain import Sample
    from dcm.degrees.scoring import Examinees, score
    from dcm.degrees.skill_model import SkillTest
    from dcm.degrees.standards import Standard

    responses, q = _tiny()
    sample = Sample.of(SkillTest.of(q), responses, np.zeros((len(responses), 0)))
    score(calibrate(sample, Standard.open(q.attributes), 0, 1).model, Examinees(responses.answers), 0, 1)


def _warm_up_maximum() -> None:
    """Compile or load the kernels of EM, which supplies the log-likelihood of a report."""
    from dcm.api.fit_keywords import checked

    warm_up(checked({"method": "em"}), Size(2, 1000, 3))


@cache
def warm_up_discovery() -> None:
    """Compile or load the kernels that validate and learn a Q-matrix."""
    from dcm.discovery.q_validation import validate

    validate(*_tiny(), seed=0, threads=1)


_FOR_A_REPORT: dict[str, Callable[[], None]] = {
    "degrees": _warm_up_degrees,
    "maximum": _warm_up_maximum,
    "discovery": warm_up_discovery,
}


@contextmanager
def compiling_ahead(threads: int | None) -> Iterator[None]:
    """If the fit within this block has to compile its kernels, let other processes compile its report's meanwhile."""

    @cache
    def start() -> None:
        for name in _FOR_A_REPORT if (threads or available_cores()) > 1 else ():
            command = [sys.executable, "-P", "-m", __name__, name]
            child = Popen(command, stdin=DEVNULL, stderr=DEVNULL, env=os.environ | ONE_THREAD)
            stack.callback(stack.enter_context(child).kill)

    with ExitStack() as stack:
        ON_FIRST_COMPILING.append(start)
        stack.callback(ON_FIRST_COMPILING.remove, start)
        if is_empty():  # then they need not wait until the fit has loaded its libraries
            start()
        yield


if __name__ == "__main__":
    spare_collections()
    _FOR_A_REPORT[sys.argv[1]]()
