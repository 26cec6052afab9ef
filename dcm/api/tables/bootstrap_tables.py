"""The tables of a bootstrap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dcm.api.error_sources import ErrorSources
from dcm.api.tables.attribute_distribution import PopulationView, mastery_rates
from dcm.api.tables.item_parameters import intervals
from dcm.api.tables.labels import by_latent_group
from dcm.arguments import fraction
from dcm.inference.errors.uncertainty import NOT_ESTIMABLE

_NO_SPREAD = 1e-6


@dataclass(frozen=True, eq=False)
class Bootstrap:
    """The result of `fit.bootstrap()`. Both tables have `se` and the percentile limits `lower` and `upper`."""

    success_probabilities: pd.DataFrame
    mastery_rates: pd.DataFrame
    eta: np.ndarray  # (replications, like eta): every refit's success probabilities, for statistics of one's own
    converged: np.ndarray  # (replications,): The refits that did not converge count too.


def bootstrap(
    groups: PopulationView,
    errors: ErrorSources,
    estimable: np.ndarray,
    replications: int,
    seed: int,
    level: float,
    workers: int | None,
    client: Any,
) -> Bootstrap:
    """Refit to resampled persons, and tabulate the spread. `estimable` masks eta where it rests on answers."""
    level, model = fraction("level", level), groups.model
    source = errors.bootstrap(replications, seed, workers, client)
    # What the data do not determine stays at its start in every refit, which would look like certainty.
    se, lower, upper = np.where(estimable, intervals(model, groups.solution, source, level), np.nan)
    causes = model.items.constraints.fixed[model.items.item_of], np.isnan(se), se < _NO_SPREAD
    notes = np.select(causes, ["fixed", NOT_ESTIMABLE, "on a bound in every refit"], "")
    columns = {"estimate": groups.solution.parameters.eta, "se": se, "lower": lower, "upper": upper, "note": notes}
    rate_limits = source.of(groups.rates()).only(groups.measured.ravel()).limits(level, (0, 1))
    return Bootstrap(
        model.q.coding.label_items(by_latent_group(model, columns)),
        groups.blanked(mastery_rates(groups).assign(**rate_limits._asdict())),
        np.array([refit.parameters.eta for refit in source.refits]),
        np.array([refit.converged for refit in source.refits]),
    )
