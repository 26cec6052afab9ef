"""The tables about what the attributes are: whether they come in degrees, and whether they add to a total score."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.degrees.choice import Degrees
from dcm.degrees.item_shifts import ShiftTests
from dcm.degrees.person_results import Scorer
from dcm.degrees.population import DrawsOfSkills, group_values
from dcm.degrees.rivals import BINARY, CONTINUOUS, ONE_ABILITY, Rivals, examinees_of
from dcm.degrees.skill_model import GUESS, LOCATION, SLOPE, STRICTNESS, TOP
from dcm.engines.counted_persons import groups_of, weights_of
from dcm.engines.problem import Problem
from dcm.engines.survey_design import SamplingDesign
from dcm.inference.checks.chi_squared import adjust
from dcm.inference.errors.population_statistics import GroupValues
from dcm.inference.errors.uncertainty import Uncertainty
from dcm.model.model import Model

_GAIN_NOISE = 0.0007  # A gain varies about so much between seeds, even where the persons' own error is smaller.
_CLEAR = 2.0  # standard errors
_INFLUENCE_DRAWS = 16


def compare_latent(rivals: Rivals) -> pd.DataFrame:
    """Give the table of `Fit.compare_latent`: the log loss of binary attributes, continuous skills and one ability.

    Each row also has the gap to the best of the three, with its standard error.
    """
    losses = {account: rivals.mean_loss(account) for account in (BINARY, CONTINUOUS, ONE_ABILITY)}
    best = min(losses, key=losses.__getitem__)
    table = pd.DataFrame({"model": list(losses), "loss": list(losses.values())})
    return table.assign(gap=table["loss"] - losses[best], se=[rivals.gap(best, account).se[0] for account in losses])


def added_value(rivals: Rivals, latent: str) -> pd.DataFrame:
    """Give a row for each attribute: how much better than one ability the diagnosis predicts the answers to its items.

    Only its purest items count, which are those with the fewest other attributes.
    """
    q = rivals.problem.model.q
    sizes = np.where(q.entries, q.entries.sum(axis=1, keepdims=True), np.inf)
    purest = sizes == sizes.min(axis=0)
    gain, se = rivals.gap(latent, ONE_ABILITY, purest.astype(float))
    se = np.hypot(se, _GAIN_NOISE)
    note = np.where(np.isnan(gain), "its purest items have no answers to predict", "")
    columns = {"attribute": q.attributes, "items": purest.sum(axis=0), "gain": gain, "se": se}
    return pd.DataFrame(columns | {"adds": gain > _CLEAR * se, "note": note})


def standards(model: Model, degrees: Degrees) -> pd.DataFrame:
    """Give a row for each attribute, with the share right (cut) and the skill (threshold) at which mastery begins."""
    thresholds = degrees.model.thresholds.mean(axis=0)
    return pd.DataFrame({"attribute": model.q.attributes, "cut": degrees.cuts, "threshold": thresholds})


def item_curves(model: Model, degrees: Degrees) -> pd.DataFrame:
    """Give a row for each item under continuous skills, with its mean guess, top, slope, location and strictness."""
    draws = degrees.model.items[:, degrees.model.test.item_of]
    guess, top, strictness = (scipy.special.expit(draws[..., i]).mean(axis=0) for i in (GUESS, TOP, STRICTNESS))
    columns = {"item": model.q.items, "guess": guess, "top": top, "slope": np.exp(draws[..., SLOPE]).mean(axis=0)}
    columns["location"] = draws[..., LOCATION].mean(axis=0)
    columns["strictness"] = np.where(model.q.entries.sum(axis=1) > 1, strictness, np.nan)
    return model.q.coding.label_items(pd.DataFrame(columns))


def dif(model: Model, tests: ShiftTests, adjustment: str) -> pd.DataFrame:
    """Give the table of `Fit.dif` under continuous skills, from tests of each item's difficulty between groups."""
    defined, names = tests.df > 0, np.array(model.groups, dtype=object)
    table = pd.DataFrame(
        {
            "item": model.q.items[: len(defined)],
            "statistic": tests.statistics,
            "df": tests.df,
            "p_value": tests.p_values,
            "p_adjusted": adjust(tests.p_values, adjustment),
            "flagged": tests.flagged,
            "effect": np.where(defined, np.ptp(tests.advantages, axis=1), np.nan),
            "favours": np.where(defined, names[tests.advantages.argmax(axis=1)], ""),
            "note": np.where(defined, "", "too few answers in a group"),
        }
    )
    return model.q.coding.label_items(table)


def by_own_group(values: np.ndarray, groups: np.ndarray, n_groups: int) -> Any:
    """Spread (N, m) values over a sparse (N, groups × m) array, where each person fills their group's columns."""
    n, m = values.shape
    columns = (groups[:, None] * m + np.arange(m)).ravel()
    return scipy.sparse.csr_array((values.ravel(), columns, np.arange(n + 1) * m), (n, n_groups * m))


def population_statistic(
    kind: type[GroupValues], problem: Problem, degrees: Degrees, design: SamplingDesign | None
) -> Uncertainty:
    """Give every group's transitions between occasions or effects of covariates, as `kind` says, with their errors.

    They come from the model of continuous skills in `degrees`.
    """
    model, responses = problem.model, problem.responses
    pooled, draws = group_values(kind, model, degrees.model)
    found = Uncertainty.from_draws(draws, np.concatenate([own.values for own in pooled]))
    if design is None:
        return found

    def influences() -> Any:
        scorer, groups = Scorer(degrees.model, problem.seed, problem.threads), groups_of(responses)
        drawn = scorer.drawn_profiles(examinees_of(model, responses), _INFLUENCE_DRAWS).view(np.uint8)
        values, covariates = np.zeros((len(groups), len(pooled[0].values))), model.covariates_of(responses)
        for group, own in enumerate(pooled):
            rows = groups == group
            values[rows] = np.mean([own.influence(profiles[rows], covariates[rows]) for profiles in drawn], axis=0)
        return by_own_group(values * weights_of(responses)[:, None], groups, model.n_groups)

    dof = design.group_dof.repeat(len(pooled[0].values))
    return DrawsOfSkills(design, influences).stretched(found.with_dof(dof))
