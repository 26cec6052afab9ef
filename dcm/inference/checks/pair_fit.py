"""This module compares observed with expected answers to single items and pairs, over the persons who gave them.

The tests are those of Chen, de la Torre & Zhang (2013), with exact expectations in place of simulated ones. For a
pair that n persons answered, with the correlation r and the expected shares p of its four patterns of answers,

    z_r      = (atanh r_observed − atanh r_expected) √(n − 3)
    z_log_or = (observed − expected log odds ratio) / √(Σ 1 / (n p)).

Where it depends on success which answers are missing, those who answered a pair are not like the population. The
posterior mean of (x_j − η_j)(x_l − η_l) is a score of the likelihood, and still has mean 0. So the expected table is
then the observed one with this residual taken out.
"""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from dcm.data import MISSING
from dcm.engines.posterior.interface import Posterior, TooManyClasses, in_parts
from dcm.errors import InputError
from dcm.inference.checks.chi_squared import adjust

FEWEST_PERSONS = 10  # A pair or an item needs this many persons for its fit to be judged.
MAX_LISTED_PAIRS = 2_000_000
_RESIDUAL_DRAWS = 16
_NOISE_PROFILES = 2000


def effective_size(size: np.ndarray, squared_weights: np.ndarray) -> np.ndarray:
    """Return Kish's effective sample size, from the sum of some weights and the sum of their squares."""
    return np.divide(size**2, squared_weights, out=np.zeros(size.shape), where=squared_weights > 0)


def count_pairs(fitted: Posterior, group: int, rows: slice = slice(None)) -> np.ndarray:
    """Return five (rows, J) sums over those of a group's persons who answered both items of a pair.

    The sums are of the weights, of their squares, and of the weights of those who are right on the row's item, on the
    column's item, and on both. The pair of an item with itself describes that item.
    """
    members, n_items = fitted.members[group], fitted.q.n_items
    sums = np.zeros((5, len(range(n_items)[rows]), n_items))
    kind = np.float32 if fitted.responses.weights is None else np.float64  # A block's counts are exact in either.
    for part in in_parts(len(members), n_items):
        answers, weights = fitted.responses.answers[members[part]], fitted.weights[members[part], None].astype(kind)
        right = (answers == 1).astype(kind)
        if answers.max() == MISSING:
            given = (answers != MISSING).astype(kind)
            row_given = given[:, rows] * weights
        else:  # Nothing is missing, so one column of ones stands for all items.
            given, row_given = np.ones((len(answers), 1), kind), weights
        row_right = right[:, rows] * weights
        factors = (row_given, given), (row_given * weights, given), (row_right, given), (row_given, right)
        for total, (left, other) in zip(sums, [*factors, (row_right, right)], strict=True):
            total += left.T @ other
    return sums


def _two_by_two(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> np.ndarray:
    """Return the shares of the answers 11, 10, 01 and 00, from the shares right on each item and on both."""
    return np.maximum([both, first - both, second - both, 1 - first - second + both], 0)


def _correlation(cells: np.ndarray) -> np.ndarray:
    a, b, c, d = cells
    spread = (a + b) * (c + d) * (a + c) * (b + d)
    return (a * d - b * c) / np.sqrt(np.where(spread > 1e-14, spread, np.nan))


def _log_odds_ratio(cells: np.ndarray) -> np.ndarray:
    return np.log(cells[0] * cells[3] / (cells[1] * cells[2]))


def _measures(persons: np.ndarray, observed: np.ndarray, expected: np.ndarray) -> dict[str, np.ndarray]:
    """Return the observed and expected correlations and log odds ratios of item pairs, with z statistics for the gaps.

    `observed` and `expected` each hold the shares right on the first item, on the second, and on both.
    """
    observed, expected = _two_by_two(*observed), _two_by_two(*expected)
    n = np.where(persons >= FEWEST_PERSONS, persons, np.nan)
    observed_r, expected_r = _correlation(observed), _correlation(expected)
    # A perfect correlation, or an empty cell of the 2 × 2 table, is moved by half a person so that its statistic is
    # finite.
    fisher = [np.arctanh(np.clip(r, 0.5 / n - 1, 1 - 0.5 / n)) for r in (observed_r, expected_r)]
    n[np.isnan(observed_r)] = np.nan
    observed, expected = np.maximum(observed, 0.5 / n), np.maximum(expected, 0.5 / n)
    observed_log_or, expected_log_or = _log_odds_ratio(observed), _log_odds_ratio(expected)
    return {
        "persons": persons,
        "observed_r": observed_r,
        "expected_r": expected_r,
        "z_r": (fisher[0] - fisher[1]) * np.sqrt(n - 3),
        "observed_log_or": observed_log_or,
        "expected_log_or": expected_log_or,
        "z_log_or": (observed_log_or - expected_log_or) / np.sqrt((1 / expected).sum(axis=0) / n),
    }


class PairFit:
    """This class compares the observed with the expected association of every pair of items.

    For each item it keeps the `persons`, the `observed_p` and `expected_p` of a right answer, how many of its pairs are
    judged (`n_judged`), and its `worst` partner with their `worst_z`.
    """

    def __init__(self, fitted: Posterior, design_effect: float = 1.0) -> None:
        self.design_effect = design_effect
        self._fitted, n_items = fitted, fitted.q.n_items
        self.persons, self.observed_p, self.expected_p, self.worst_z = np.full((4, n_items), np.nan)
        self.n_judged, self.worst = np.zeros((2, n_items), dtype=np.int64)
        self.listed: list[dict[str, np.ndarray]] = []  # These hold the statistics of the answered pairs, if few enough.
        self.n_answered, squares = 0, 0.0
        for rows in in_parts(n_items, n_items):
            persons, observed, expected, noise = self._shares(rows)
            items = np.arange(n_items)[rows]
            own = np.arange(len(items)), items
            self.persons[rows], self.observed_p[rows] = persons[own], observed[0][own]
            self.expected_p[rows], persons[own] = expected[0][own], 0
            columns = _measures(persons, observed, expected)
            columns |= {name: columns[name] / np.sqrt(design_effect + persons * noise) for name in ("z_r", "z_log_or")}
            judged = ~np.isnan(z := columns["z_r"])
            self.n_judged[rows], self.worst[rows] = judged.sum(axis=1), np.where(judged, np.abs(z), -1).argmax(axis=1)
            self.worst_z[rows] = z[own[0], self.worst[rows]]
            squares += ((columns["observed_r"] - columns["expected_r"])[judged] ** 2).sum()
            at = np.nonzero((persons > 0) & (items[:, None] < np.arange(n_items)))
            self.n_answered += len(at[0])
            if self.n_answered <= MAX_LISTED_PAIRS:
                self.listed.append({"item": items[at[0]], "other": at[1]} | {k: v[at] for k, v in columns.items()})
        self.srmsr = float(np.sqrt(squares / self.n_judged.sum())) if self.n_judged.any() else np.nan

    def _shares(self, rows: slice) -> tuple[np.ndarray, ...]:
        """Return the effective sample sizes and the observed and expected shares right, for pairs of items.

        Each item in `rows` is paired with every item. The shares are those right on the first, the second and both. The
        last result is the variance that a simulated population gives the expected correlation.
        """
        fitted = self._fitted
        by_residuals = fitted.missingness.follows_success or fitted.q.coding.chains.any_long
        counts: Any = 0.0
        implied: Any = 0.0
        noise: Any = 0.0
        for group in range(len(fitted.members)):
            own = count_pairs(fitted, group, rows)
            counts += own
            if not by_residuals:
                implied += own[0] * self._implied(group, rows)
                noise += own[0] ** 2 * self._noise(group, rows) if fitted.population_is_simulated else 0.0
        size = np.where(counts[0] > 0, counts[0], np.nan)
        observed = counts[2:] / size
        expected = _without(observed, self._residuals(rows) / size) if by_residuals else implied / size
        return effective_size(counts[0], counts[1]), observed, expected, noise / size**2

    def _implied(self, group: int, rows: slice) -> np.ndarray:
        """Return the shares right on the first item, the second and both that the model implies for a group."""
        (profiles, shares), n_items = self._fitted.population(group), self._fitted.q.n_items
        singles: Any = 0.0
        both: Any = 0.0
        for part in in_parts(len(shares), n_items):
            success = self._fitted.success_of(profiles[part])
            singles += shares[part] @ success
            both += (success[:, rows].T * shares[part]) @ success
        return np.array(np.broadcast_arrays(singles[rows, None], singles, both))

    def _noise(self, group: int, rows: slice) -> np.ndarray:
        """Return roughly the Monte Carlo variance of the correlations that a group's simulated population implies.

        Beside very many real persons it is no longer small, and would pass for misfit.
        """
        profiles = self._fitted.population(group).rows
        success = self._fitted.success_of(profiles[:: -(-len(profiles) // _NOISE_PROFILES)])
        means = success.mean(axis=0)
        scores = (success - means) / np.sqrt(means * (1 - means))
        products, squares = (own[:, rows].T @ own / len(own) for own in (scores, scores**2))
        return np.asarray((squares - products**2) / len(profiles))

    @cached_property
    def _draws(self) -> np.ndarray:
        return self._fitted.drawn_profiles(_RESIDUAL_DRAWS)

    def _residuals(self, rows: slice) -> np.ndarray:
        """Return three weighted sums over persons for each pair of an item in `rows` with any item.

        They sum the posterior means of the first item's residual, of the second's, and of their product. A residual is
        the answer less its success probability.
        """
        fitted, n_items = self._fitted, self._fitted.q.n_items
        sums = np.zeros((3, len(range(n_items)[rows]), n_items))
        for part in in_parts(fitted.n_persons, n_items):
            answers, weights = fitted.responses.answers[part], fitted.weights[part, None] / _RESIDUAL_DRAWS
            given, total = (answers != MISSING).astype(float), np.zeros(answers.shape)
            for profiles in self._draws[:, part]:
                residuals = (answers - fitted.success_of(profiles)) * given
                sums[2] += (residuals[:, rows] * weights).T @ residuals
                total += residuals
            sums[0] += (total[:, rows] * weights).T @ given
            sums[1] += (given[:, rows] * weights).T @ total
        return sums


def _without(observed: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the expected shares right on each item of a pair and on both, from the `observed` ones and their misfit.

    A residual is an answer less its success probability. `residuals` holds the posterior means of the first item's, of
    the second's, and of their product. The first two are subtracted from the items' means, and the third from their
    covariance.
    """
    first, second = (observed[:2] - residuals[:2]).clip(0, 1)
    return np.array([first, second, first * second + observed[2] - observed[0] * observed[1] - residuals[2]])


def _two_sided(z: np.ndarray) -> np.ndarray:
    return 2 * scipy.special.ndtr(-np.abs(z))


def pair_table(items: tuple[str, ...], pairs: PairFit, adjustment: str) -> pd.DataFrame:
    """Return a table of fit with a row for each answered pair of items. Its p-values test the correlations."""
    if pairs.n_answered > MAX_LISTED_PAIRS:
        raise InputError(
            f"There are {pairs.n_answered:,} pairs of items, and at most {MAX_LISTED_PAIRS:,} are listed. "
            "item_fit() gives each item's worst pair."
        )
    table = {name: np.concatenate([part[name] for part in pairs.listed]) for name in pairs.listed[0]}
    names, p_values = np.array(items, dtype=object), _two_sided(table["z_r"])
    notes = np.array(["", "the answers to one item do not vary", "too few persons"], dtype=object)
    return pd.DataFrame(
        table
        | {"item": names[table["item"]], "other": names[table["other"]]}
        | {"p_value": p_values, "p_adjusted": adjust(p_values, adjustment)}
        | {"note": notes[np.isnan(p_values) * (1 + (table["persons"] < FEWEST_PERSONS))]}
    )


def item_table(fitted: Posterior, pairs: PairFit, adjustment: str) -> pd.DataFrame:
    """Return a table of fit with a row per item, which is judged by the worst-fitting pair of items that includes it.

    `p_value` allows for the number of the item's pairs, and `p_adjusted` also for the number of items.
    """
    names = np.array(fitted.q.items, dtype=object)
    tested, worst, z = pairs.n_judged, pairs.worst, pairs.worst_z
    p_values = np.minimum(_two_sided(z) * tested, 1)
    table = {"item": names, "persons": pairs.persons, "observed": pairs.observed_p}
    table["expected"] = pairs.expected_p
    with suppress(TooManyClasses):
        table["rmsd"] = _class_residuals(fitted)
    notes = np.select(
        [tested > 0, table["persons"] < FEWEST_PERSONS, np.abs(pairs.observed_p - 0.5) > 0.5 - 1e-12],
        ["", "too few answers", "the answers do not vary"],
        "no pair with this item can be judged",
    )
    table |= {"worst_pair": np.where(tested > 0, names[worst], ""), "z": z, "p_value": p_values}
    return pd.DataFrame(table | {"p_adjusted": adjust(p_values, adjustment), "note": notes})


def _class_residuals(fitted: Posterior) -> np.ndarray:
    """Return each item's root mean squared gap, over the classes, between the share of right answers and η."""
    profiles, _, right, total = fitted.profile_counts()
    residuals = right - total * fitted.eta[fitted.q.groups_of(profiles)]
    squares = np.divide(residuals**2, total, out=np.zeros(total.shape), where=total > 0).sum(axis=0)
    answers = total.sum(axis=0)
    return np.sqrt(squares / np.where(answers > 0, answers, np.nan))
