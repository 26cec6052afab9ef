"""This module computes M2 where success decides which answers are missing, so that the observed shares are biased.

Each person's moments are completed: they are their posterior means, given the answers seen. Less the model's
expectations these are scores of the likelihood, and have mean 0 whenever answers are missing at random (Rubin 1976).
They are whitened as complete answers would be, and the parameters' scores are regressed out, which leaves a vector z
for each person. How much they vary depends on how items were given, which is not known. But

    |Σ z_n|² = Σ |z_n|² + Σ_{n≠m} z_n·z_m,

and the last sum has mean 0 and variance 2 Σ_{n≠m} (z_n·z_m)², however z is distributed (as in Chen & Qin 2010).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dcm.data import Responses
from dcm.engines.counted_persons import groups_of, weights_of
from dcm.engines.posterior.interface import Posterior
from dcm.engines.posterior.parameter_places import ParameterPlaces
from dcm.inference.checks.chi_squared import principal_axes
from dcm.inference.errors.person_scores import person_scores

_MOST_PERSONS, _MOST_CELLS = 2000, 1 << 25  # These limit the persons whose z are kept.
_SIMULATED_PERSONS, _SIMULATED_PER_PARAMETER = 4000, 20


class CompletedMoments:
    """This class computes the residuals of M2 with the missing answers replaced by their posterior means.

    `moments` holds each group's first and second items of its pairs. A single item is paired with itself.
    """

    def __init__(self, fitted: Posterior, moments: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self.fitted, self.moments, self._features = fitted, moments, fitted.features(hold_empty=True)
        self._places = ParameterPlaces(fitted.cells.n_parameters, [own.size for own in self._features])
        self._ends = np.cumsum([0, *(len(first) for first, _ in moments)]).tolist()
        count = min(_MOST_PERSONS, _MOST_CELLS // self._ends[-1], fitted.n_persons)
        self._kept = np.sort(fitted.problem.rng(9).permutation(fitted.n_persons)[:count])
        self._slopes, self._inflation = self._regression()

    def rows(self, group: int) -> slice:
        """Return the slice that one group's items and item pairs take among the residuals of M2 for all groups."""
        return slice(*self._ends[group : group + 2])

    def _deviations(self, responses: Responses) -> Iterator[tuple[np.ndarray, int, np.ndarray]]:
        """Yield blocks of persons, each with its group and with the persons' (moments, n) residuals for M2.

        A residual is the product of the answers to a pair of items, with its posterior mean where an answer is missing,
        less what the model expects.
        """
        fitted, classes, chains = self.fitted, self.fitted.classes(), self.fitted.q.coding.chains
        success = chains.score_moments(fitted.cells.eta[classes.cells])[0].T
        for persons, posterior in fitted.class_posteriors(responses):
            group = int(groups_of(responses)[persons[0]])
            (first, second), answers = self.moments[group], chains.scores(responses.answers[persons]).T[chains.chain_of]
            missing, single = np.isnan(answers), first == second
            singles = np.where(missing, success @ posterior, answers)
            completed = singles[first] * singles[second]
            completed[single] = singles[first[single]]
            size = max(_MOST_CELLS // 8 // len(posterior), 1)
            for part in (slice(start, start + size) for start in range(0, len(first), size)):
                products = success[first[part]] * np.where(single[part, None], 1, success[second[part]])
                np.copyto(completed[part], products @ posterior, where=missing[first[part]] & missing[second[part]])
                completed[part] -= (products @ classes.shares[group])[:, None]
            yield persons, group, completed

    def _with_scores(self, responses: Responses) -> Iterator[tuple[np.ndarray, int, np.ndarray, np.ndarray]]:
        """Yield blocks of persons with their group, their residuals for M2, and their log-likelihoods' gradients."""
        scored = person_scores(self.fitted, self._features, responses)
        for (persons, group, deviations), block in zip(self._deviations(responses), scored, strict=True):
            yield persons, group, deviations, block.scores

    def _regression(self) -> tuple[np.ndarray, float]:
        """Regress the residuals of M2 on the log-likelihood's gradients, among persons simulated from the model.

        The results are the slopes, and the factor by which their noise inflates the variance of what the regression
        leaves.
        """
        fitted, places = self.fitted, self._places
        wanted = max(_SIMULATED_PERSONS, _SIMULATED_PER_PARAMETER * places.size)
        copies = fitted.simulate(-(-wanted // fitted.n_persons))
        rows = fitted.problem.rng(10).permutation(copies.n_persons)[:wanted]
        simulated = replace(copies.take(rows), weights=None)
        outer, cross = np.zeros((places.size,) * 2), np.zeros((self._ends[-1], places.size))
        for _, group, deviations, scores in self._with_scores(simulated):
            places.add(outer, group, scores @ scores.T)
            cross[self.rows(group), places.of_group(group)] += deviations @ scores.T
        axes = principal_axes(outer)[0]
        return cross @ axes @ axes.T, 1 + axes.shape[1] / wanted

    def residuals(self) -> np.ndarray:
        """Return the weighted residuals of M2, not yet standardised, with a row for each item or pair in each group.

        The first column is the sum over everyone. Each further column is the term of one person in a random subsample,
        from which the variance is estimated.
        """
        fitted, weights = self.fitted, weights_of(self.fitted.responses)
        columns = np.zeros(fitted.n_persons, dtype=np.int64)
        columns[self._kept] = 1 + np.arange(len(self._kept))
        moments, scores = (np.zeros((size, 1 + len(self._kept))) for size in self._slopes.shape)
        for persons, group, *values in self._with_scores(fitted.responses):
            kept = columns[persons] > 0
            places = np.r_[self.rows(group)], self._places.of_group(group)
            for result, rows, own in zip((moments, scores), places, values, strict=True):
                result[rows, 0] += own @ weights[persons]
                result[np.ix_(rows, columns[persons[kept]])] = own[:, kept] * weights[persons[kept]]
        return moments - self._slopes @ scores

    def chi_squared(self, whitened: np.ndarray, df: int) -> float:
        """Return M2 on the scale of a chi-square with `df` degrees of freedom, from its standardised residuals.

        The first column of `whitened` is their sum over everyone. The others are single persons' terms, which give the
        statistic's mean and variance.
        """
        terms, n = whitened[:, 1:], self.fitted.n_persons
        count, products = terms.shape[1], terms.T @ terms / self._inflation
        lengths = products.diagonal()
        mean = n * lengths.mean()
        variance = 2 * (np.vdot(products, products) - lengths @ lengths) * n * (n - 1) / (count * (count - 1))
        variance += n * (n - count) / count * lengths.var()  # The mean comes from only some of the persons.
        # Cube roots of chi-squares are nearly normal (Wilson and Hilferty).
        own, wanted = variance / (9 * mean**2), 2 / (9 * df)
        z = (np.cbrt(whitened[:, 0] @ whitened[:, 0] / mean) - 1 + own) / np.sqrt(own)
        return float(df * max(1 - wanted + z * np.sqrt(wanted), 0) ** 3)
