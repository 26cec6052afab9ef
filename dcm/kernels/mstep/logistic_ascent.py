"""Improve the coefficients p of the attributes' regressions, given drawn profiles (Böhning and Lindsay, 1988).

    p ← p + (XᵀX / 4 + Λ)⁻¹ (gradient of the log-likelihood − Λ (p − μ))

X holds the predictors, and the normal prior has the means μ and the precisions Λ. XᵀX / 4 bounds the curvature of the
log-likelihood, so this step never overshoots.
"""

import numpy as np

from dcm.kernels.jit.decorators import empty, kernel, zeros
from dcm.kernels.mstep.logistic import Regressions
from dcm.kernels.numeric.cholesky import factorise, solve_lower, solve_upper


@kernel
def ascend(
    model: Regressions, p: np.ndarray, scores: np.ndarray, pairs: np.ndarray, prior: np.ndarray, out: np.ndarray
) -> None:
    """Write into `out` a Newton step from the attributes' regression coefficients `p` that never overshoots.

    `scores` holds the gradient, the K log-likelihoods, and the summed product of each two predictors that `pairs`
    lists. `prior` (2, P) holds the normal prior's means and precisions.
    """
    n_attributes, width = len(model.needs), pairs[-1, 0] + 1
    products, factor = zeros((width, width), np.float64), empty((width, width), np.float64)
    for i in range(len(pairs)):
        products[pairs[i, 0], pairs[i, 1]] = scores[len(p) + n_attributes + i]
    for k in range(n_attributes):
        first, last = model.offsets[k], model.offsets[k + 1]
        for i in range(first, last):
            for m in range(first, i + 1):
                factor[i - first, m - first] = products[model.predictors[i], model.predictors[m]] / 4
            factor[i - first, i - first] += prior[1, i]
            out[i] = scores[i] - prior[1, i] * (p[i] - prior[0, i])
        factorise(factor, last - first)
        solve_lower(factor, out[first:last])
        solve_upper(factor, out[first:last])
        for i in range(first, last):
            out[i] += p[i]
