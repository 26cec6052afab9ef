"""The nonparametric bootstrap: persons are drawn with replacement within their groups, and keep their weights.

In a sample of clusters, these are drawn within their strata.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dcm.arguments import fraction
from dcm.cluster import mapper
from dcm.engines.counted_persons import members_by_group, reweighted, subset
from dcm.engines.problem import Problem
from dcm.engines.solution import Solution
from dcm.engines.survey_design import design_of
from dcm.errors import InputError
from dcm.inference.errors.item_estimates import NOT_ESTIMABLE
from dcm.inference.errors.replicate_refits import Refit, refit

if TYPE_CHECKING:
    from dcm.api.fit_result import Fit
    from dcm.estimators.base import Estimator

MAX_REPLICATIONS = 100_000
_BATCH = 10


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The fit's two tables, each with `se` and the percentile limits `lower` and `upper`."""

    success_probabilities: pd.DataFrame
    mastery_rates: pd.DataFrame
    eta: np.ndarray  # (replications, like eta), for statistics of one's own
    converged: np.ndarray  # (replications,); the others count too


def _replicate(options: Estimator, problem: Problem, solution: Solution, seed: int, numbers: range) -> list[Refit]:
    results, responses, design = [], problem.responses, design_of(problem.responses)
    for number in numbers:
        rng = np.random.default_rng([seed, number])
        if design is None:
            drawn = subset(
                responses, np.concatenate([rng.choice(own, len(own)) for own in members_by_group(responses)])
            )
        else:
            drawn = reweighted(responses, design.resampled(rng))
        results.append(refit(options, problem, solution, drawn))
    return results


def bootstrap(fit: Fit, replications: int, seed: int, level: float, workers: int | None, client: Any) -> Bootstrap:
    tail = (1 - fraction("level", level)) / 2
    if not 2 <= replications <= MAX_REPLICATIONS:
        raise InputError(f"replications must be from 2 to {MAX_REPLICATIONS:,}, not {replications!r}.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    batches = [range(replications)[start : start + _BATCH] for start in range(0, replications, _BATCH)]
    with mapper(workers, client) as spread:
        replicate = partial(_replicate, fit.options, fit.problem, fit.solution, seed)
        results = [result for batch in spread(replicate, batches) for result in batch]
    eta, rates, converged = map(
        np.array, zip(*((r.parameters.eta, r.rates.ravel(), r.converged) for r in results), strict=True)
    )

    def with_spread(table: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
        lower, upper = np.quantile(draws, [tail, 1 - tail], axis=0)
        return table.assign(se=draws.std(axis=0, ddof=1), lower=lower, upper=upper)

    # What the data do not determine stays at its start in every refit, which would look like certainty.
    possible = fit.model.items.possible
    items = with_spread(fit.success_probabilities(), np.where(fit.estimable, eta, np.nan)[:, possible])
    items["note"] = np.select(
        [items["se"].isna(), items["se"] < 1e-6], [NOT_ESTIMABLE, "on a bound in every refit"], ""
    )
    return Bootstrap(
        items, with_spread(fit.mastery_rates(), np.where(fit.measured.ravel(), rates, np.nan)), eta, converged
    )
