"""Solve small positive definite systems A x = b in place, where calling LAPACK would cost more than the work.

A = L Lᵀ,    x = L⁻ᵀ (L⁻¹ b)
"""

import numpy as np

from dcm.kernels.jit.decorators import step


@step
def factorise(matrix: np.ndarray, n: int) -> None:
    """Replace the lower triangle of the leading n × n block by its Cholesky factor L."""
    for i in range(n):
        for j in range(i + 1):
            rest = matrix[i, j]
            for m in range(j):
                rest -= matrix[i, m] * matrix[j, m]
            matrix[i, j] = np.sqrt(max(rest, 1e-12)) if i == j else rest / matrix[j, j]


@step
def solve_lower(factor: np.ndarray, vector: np.ndarray) -> None:
    """Replace the vector v by L⁻¹ v, where L is the lower triangle of `factor`."""
    for i in range(len(vector)):
        for m in range(i):
            vector[i] -= factor[i, m] * vector[m]
        vector[i] /= factor[i, i]


@step
def solve_upper(factor: np.ndarray, vector: np.ndarray) -> None:
    """Replace the vector v by L⁻ᵀ v, where L is the lower triangle of `factor`."""
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= factor[i, i]
        for m in range(i):
            vector[m] -= factor[i, m] * vector[i]
