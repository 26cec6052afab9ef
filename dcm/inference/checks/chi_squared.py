"""This module makes chi-squared tests of contrasts, and adjusts p-values for many tests.

A contrast d with the covariance V has the statistic T = dᵀ V⁻ d, whose df is the rank of V. Where V itself rests on
only `dof` degrees of freedom, as under a survey design, T (dof − df + 1) / (dof · df) follows F(df, dof − df + 1).
"""

import numpy as np
import scipy

from dcm.arguments import choice

ADJUSTMENTS = ("holm", "bh", "bonferroni", "none")
_FLAT = 1e-9  # Below this share of a variance, a direction counts as having none.


def inverse_root(matrix: np.ndarray, least: float) -> np.ndarray | None:
    """Return W for which W Wᵀ inverts the matrix, or None if the matrix is nearly singular.

    That is where some variable keeps a variance of less than `least`, given all the others.
    """
    if not len(matrix):
        return matrix
    root, failed = scipy.linalg.lapack.dpotrf(matrix)
    if failed:
        return None
    inverse = scipy.linalg.lapack.dtrtri(root, overwrite_c=True)[0]
    return inverse if np.einsum("ij,ij->i", inverse, inverse).max() * least < 1 else None


def principal_axes(matrix: np.ndarray, variances: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Split a positive semi-definite matrix into W, for which W Wᵀ is a generalised inverse, and its null space.

    The rank is judged relative to `variances`, which are by default the diagonal.
    """
    variances = matrix.diagonal() if variances is None else variances
    scale = np.divide(1, np.sqrt(np.abs(variances)), out=np.zeros(len(matrix)), where=variances > 0)
    scaled = matrix * scale * scale[:, None]
    inverse = inverse_root(scaled, 1e3 * _FLAT)
    if inverse is not None:
        return scale[:, None] * inverse, inverse[:, :0]
    values, vectors = np.linalg.eigh(scaled)
    kept = values > _FLAT
    flat = np.where(scale > 0, scale, 1)[:, None] * vectors[:, ~kept]
    return scale[:, None] * vectors[:, kept] / np.sqrt(values[kept]), flat / np.abs(flat).max(axis=0, initial=0)


def chi_squared(
    contrast: np.ndarray, covariance: np.ndarray, variances: np.ndarray | None = None, dof: float = np.inf
) -> tuple[float, int, float]:
    """Test whether `contrast` has the mean 0, and return the statistic, its degrees of freedom and the p-value."""
    standardised = contrast @ principal_axes(covariance, variances)[0]
    if not 0 < len(standardised) <= dof:
        return np.nan, 0, np.nan
    statistic = float(standardised @ standardised)
    return statistic, len(standardised), tail(statistic, len(standardised), dof)


def tail(statistic: float, df: int, dof: float) -> float:
    """Return the p-value of a chi-squared statistic, or Hotelling's where its covariance has a finite `dof`."""
    if dof == np.inf:
        return float(scipy.special.chdtrc(df, statistic))
    return float(scipy.special.fdtrc(df, dof - df + 1, statistic * (dof - df + 1) / (dof * max(df, 1))))


def adjust(p_values: np.ndarray, method: str = "holm") -> np.ndarray:
    """Adjust p-values for the number of tests. NaN marks a test that was not made, and stays NaN."""
    method = choice("adjustment", method, ADJUSTMENTS)
    count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:count]
    ascending = p_values[order]
    if method == "holm":
        ascending = np.maximum.accumulate(ascending * np.arange(count, 0, -1))
    elif method == "bh":
        ascending = np.minimum.accumulate((ascending * count / np.arange(1, count + 1))[::-1])[::-1]
    elif method == "bonferroni":
        ascending = ascending * count
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(ascending, 1)
    return adjusted
