"""This module differentiates drawn profiles' log probabilities by the coefficients of the attributes' regressions.

The coefficient of predictor x in the row of attribute k has the score (α_k - p_k) x, where p_k is that row's chance of
mastery. Two coefficients of one row have the curvature p_k (1 - p_k) x x′, and those of different rows have none.
"""

import numpy as np

from dcm.model.structure.regression_design import RegressionDesign
from dcm.model.structure.structure_scores import MOST_FEATURES, DrawnScores


class RegressionScores(DrawnScores):
    """This class differentiates a profile's log probability by the coefficients p of the attributes' regressions.

    Where the coefficients are too many, the slopes that are shrunk together count as known. The covariates' means are
    estimated too, so the deviations from them are added as further derivatives.
    """

    def __init__(self, family: RegressionDesign, p: np.ndarray) -> None:
        self._family, self._p = family, p
        free = np.flatnonzero(~family.is_slope | family.is_own | (family.size <= MOST_FEATURES))
        covariates = np.arange(family.attribute_columns.stop, family.uses.shape[1])
        super().__init__(
            len(free) + len(covariates), free, precision=np.pad(family.prior(p)[1][free], (0, len(covariates)))
        )
        # The covariates' deviations have a further row, whose residual is always 1.
        self.rows = np.append(family.rows[free], np.full(len(covariates), family.k))
        self.columns = np.append(family.predictors[free], covariates)
        self.centre = np.append(np.zeros(len(free)), family.support.shares @ family.support.points).astype(np.float32)

    def factors(
        self, profiles: np.ndarray, traits: np.ndarray, covariates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        ordered = profiles.take(self._family.order, axis=1)
        predictors, probabilities = self._family.regress(self._p, ordered, traits, covariates, np.float32)
        residuals = np.ones((len(ordered), self._family.k + 1), dtype=np.float32)
        residuals[:, :-1] = ordered - probabilities
        return residuals, predictors

    def curvature(self, left: np.ndarray, right: np.ndarray, weights: np.ndarray) -> np.ndarray:
        result, variances = np.zeros((self.size, self.size)), np.abs(left) * (1 - np.abs(left)) * weights[:, None]
        variances[:, -1] = weights
        for row in range(left.shape[1]):
            at = np.flatnonzero(self.rows == row)
            own = right[:, self.columns[at]] - self.centre[at]
            result[at[:, None], at] = (own.T * variances[:, row]) @ own
        return result
