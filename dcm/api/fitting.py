"""`dcm.fit` and `dcm.fit_rules`: check the input, build the model, and hand it to an estimator. Also `dcm.load`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np

from dcm.api.fit_keywords import checked
from dcm.api.fit_result import Fit, fit_of
from dcm.api.models_by_item import pop_named_models, with_named_models
from dcm.api.parts.estimates import Estimates
from dcm.api.parts.sample import FittedSample
from dcm.api.saving import model_file
from dcm.api.status_line import status_line
from dcm.assessment.linking.drift import AnchorTests
from dcm.cluster import mapper
from dcm.degrees.choice import Request, degrees_of
from dcm.degrees.rivals import BINARY, Rivals
from dcm.engines.counted_persons import counted
from dcm.engines.exact.stopping_rules import CRITERIA
from dcm.engines.problem import Problem
from dcm.engines.runner import Runner
from dcm.engines.solution import Solution
from dcm.engines.survey_design import design_of
from dcm.engines.threads import available_cores, stopwatch
from dcm.errors import InputError
from dcm.estimators.base import Estimator, Size
from dcm.estimators.em_base import EmEstimator
from dcm.io.reading_keywords import pop_reading
from dcm.io.response_reader import read_data
from dcm.model.covariates import Covariates

_TASKS_AT_ONCE = 8  # on a cluster whose size is not known
_MOST_REFITS = 4  # in search of the fixed items that have drifted


def fit(
    responses: Any,
    q: Any,
    *,
    threads: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Fit:
    """Fit a diagnostic classification model.

    Parameters
    ----------
    responses : path, data frame or array
        The answers, with a row for each person and a column for each item, or with a row for each answer.
    q : path, data frame, array or str
        Which attributes each item needs, or the name of a built-in Q such as "k3".
    threads : int, optional
        How many cores a large fit may use. The default is all. Neither this nor the next two change any result.
    workers : int, optional
        Spread starts, chains and the refits under replicate weights over this many new processes.
    client : Dask client or scheduler file, optional
        Spread them over this cluster instead.
    progress : bool, optional
        Whether to show a status line. By default a long fit shows one on a terminal or in a notebook.
    **keywords
        How to read the data, which model to fit, and by which method.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> dcm.fit(data.responses, data.q, model="dina", method="em")
    <Fit by em: 300 persons, 40 items, 3 attributes, converged>
    """
    is_spread = workers is not None or client is not None
    clock = stopwatch(None if is_spread else threads)
    began, posed = clock(), PosedProblem(responses, q, keywords, threads)
    with _runner_for(workers, client, progress) as runner:
        sample = posed.solve(runner)
        sample.solution.seconds = clock() - began
        if is_spread:  # otherwise the refits wait until an error is asked for
            sample.errors.refit_replicates(runner.spread)
    return fit_of(sample)


def fit_rules(
    responses: Any,
    q: Any,
    *,
    criteria: Sequence[str] = tuple(CRITERIA),
    tolerances: Sequence[float] = (1e-4, 1e-6, 1e-8),
    threads: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> dict[tuple[str, float], Fit]:
    """Give the fit that `dcm.fit` would make under each stopping rule of EM, by criterion and tolerance.

    All rules share one run of EM. A fit's `seconds` is the time that this run took to reach it.

    Parameters
    ----------
    responses, q : path, data frame or array
        The answers and the Q-matrix, as for `dcm.fit`.
    criteria : list of str
        Any of "dp", "ip", "ll", "rl" and "comp". The default is all five.
    tolerances : list of float
        Each criterion is tried at each of these.
    threads, workers, client, progress : optional
        Where the work is done and whether it is shown, as for `dcm.fit`.
    **keywords
        The other keywords of `dcm.fit`. The `method` is "em", which is the default here, or "mcdm".

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> fits = dcm.fit_rules(data.responses, data.q, criteria=["ll"], tolerances=[1e-2, 1e-8])
    >>> fits["ll", 1e-2].iterations < fits["ll", 1e-8].iterations
    True
    """
    rules = {}
    for criterion, tolerance in product(criteria, tolerances):
        with_this_rule: Any = checked({"method": "em", "criterion": criterion, "tolerance": tolerance})
        rules[criterion, tolerance] = with_this_rule.rule
    if not rules:
        raise InputError("Give at least one criterion and one tolerance.")
    posed = PosedProblem(responses, q, {"method": "em"} | keywords, threads)
    if not isinstance(options := posed.options, EmEstimator):
        raise InputError(f"Stopping rules can be compared for method em or mcdm, not {options.method}.")
    with _runner_for(workers, client, progress) as runner:
        if drift := (posed.solve(runner).estimates.drift if options.drift == "free" else None):
            posed = posed.freeing(drift.freed)
            options = options.changed(fixed=posed.options.fixed)
        solutions = options.run_rules(posed.problem, list(dict.fromkeys(rules.values())), runner)
    return {
        key: fit_of(posed.solved_by(solutions[rule], options.changed(**rule._asdict()), drift))
        for key, rule in rules.items()
    }


def load(path: str | Path) -> Fit:
    """Read a model that `save` or `dcm fit` wrote, in this or any earlier release. Loading never runs code.

    Parameters
    ----------
    path : str or Path
        The file. If it was saved with `persons=True`, the result can do all that the original fit could.

    Examples
    --------
    >>> import tempfile, dcm
    >>> data = dcm.simulate("k3", n=300, seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     dcm.fit(data.responses, data.q, method="em").save(f"{folder}/model.dcm")
    ...     model = dcm.load(f"{folder}/model.dcm")
    >>> model.score(data.responses).shape
    (300, 3)
    """
    return Fit(model_file.read(Path(path)))


class PosedProblem:
    """The checked options and data of one call, ready for an estimator. Options are checked before data are read."""

    def __init__(self, responses: Any, q: Any, keywords: dict[str, Any], threads: int | None) -> None:
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        reading, models_by_name = pop_reading(keywords), pop_named_models(keywords)
        given = checked(keywords)
        self.automatic = tuple(name for name in ("method", "attributes") if getattr(given, name) == "auto")
        self.everyone, q = read_data(responses, q, **reading)
        sample = counted(self.everyone)
        options = with_named_models(given, models_by_name, q).resolved(Size.of(q, sample))
        design_of(sample)  # this refuses, before any work, a design that can give no errors
        # The errors and the rows of Q that come with given values bear on no estimate, and stay out of the options.
        bare = {name: own.bare() for name in ("fixed", "start") if (own := getattr(options, name))}
        self.options = options.changed(**bare) if bare else options
        self._bank = options.fixed and options.fixed.model_copy(update={"labels": (), "population": ()})
        model = self.options.model_for(q, sample.n_persons, sample.group_names, Covariates.of(sample))
        model = replace(model, group_codes=sample.group_codes) if sample.group_codes else model
        latent, cuts = vars(self.options).get("latent", BINARY), vars(self.options).get("cuts")
        self._request = (
            None if latent == BINARY and cuts is None else Request.of(model, latent, cuts, self.options.fixed)
        )
        self.problem = Problem(model, sample, self.options.seed, threads or available_cores(), self.options.start)

    def freeing(self, freed: np.ndarray) -> Self:
        """Give the same problem, in which those of the user's items that the mask marks are no longer fixed."""
        if not freed.any() or (fixed := self.options.fixed) is None:
            return self
        other, model = copy(self), self.problem.model
        is_freed = freed[model.q.once.coding.chains.chain_of]
        held = tuple(own for column, own in fixed.by_column(model.q, "fixed").items() if not is_freed[column])
        other.options = self.options.changed(fixed=fixed.model_copy(update={"items": held}) if held else None)
        other.problem = replace(self.problem, model=other.options.model_like(model, self.problem.responses.n_persons))
        if self._request is not None:
            other._request = self._request._replace(anchors=np.where(is_freed[:, None], np.nan, self._request.anchors))
        return other

    def solve(self, runner: Runner) -> FittedSample:
        """Run the estimator. Under drift="free", free the fixed items that have drifted, and run it again.

        The tests for drift are exact only near the truth. So they are repeated at each new fit, until they choose no
        new set of items.
        """
        sample = self._solved_once(runner)
        if self.options.drift == "keep" or sample.link is None:
            return sample
        link, freed, tried = sample.link, np.zeros_like(sample.link.drifted), set[bytes]()
        for _ in range(_MOST_REFITS):
            tried.add(freed.tobytes())
            # Where the choice goes in a circle, the larger set wins, since freeing a sound item does the less harm.
            if link.drifted.tobytes() in tried and link.drifted.sum() <= freed.sum():
                break
            freed = link.drifted
            sample = self.freeing(freed)._solved_once(runner)
            assert sample.link is not None
            link = sample.link
        sample.estimates.drift = link.tests(freed)
        return sample

    def _solved_once(self, runner: Runner) -> FittedSample:
        sample = self.solved_by(self.options.run(self.problem, runner), self.options)
        if self._request is None:
            return sample
        rivals = Rivals(self.problem, sample.solution.points(sample.model))
        degrees = degrees_of(self.problem, self._request, rivals)
        if degrees is not None and not degrees.converged:
            sample.solution.converged = False
            sample.solution.notes.append(
                "The chains for the skills' degrees had not settled, so another seed may differ."
            )
        return FittedSample(replace(sample.estimates, degrees=degrees), self.everyone, self.problem, rivals)

    def solved_by(self, solution: Solution, options: Estimator, drift: AnchorTests | None = None) -> FittedSample:
        """Combine an estimator's solution with this problem's model and persons into a `FittedSample`.

        Any attribute whose mastery came out as lowering success has its 0 and 1 exchanged. `drift` holds the tests of
        the fixed items, if any were made.
        """
        model = self.problem.model
        estimates = Estimates(model, solution.upright(model), options, self.automatic, drift=drift, bank=self._bank)
        return FittedSample(estimates, self.everyone, self.problem)

    def sample_under(self, estimates: Estimates) -> FittedSample:
        """Join stored estimates of this problem to its persons, as a fit would have left them.

        Any fixed items that the estimates record as freed for drift are freed here too.
        """
        posed = self if estimates.drift is None else self.freeing(estimates.drift.freed)
        estimates = replace(estimates, model=posed.problem.model, options=posed.options, bank=self._bank)
        return FittedSample(estimates, self.everyone, posed.problem)


@contextmanager
def _runner_for(workers: int | None, client: Any, progress: bool | None) -> Iterator[Runner]:
    with mapper(workers, client) as spread, status_line(progress) as tick:
        yield Runner(spread, workers or (1 if client is None else _TASKS_AT_ONCE), tick)
