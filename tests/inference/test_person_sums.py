"""The kernels behind the information matrix and M2, against plain NumPy."""

import numpy as np
import pytest

from dcm.inference.checks.m2 import _shared_persons
from dcm.kernels.numeric.information_sums import add_score_products


@pytest.mark.parametrize(("n", "n_items", "n_classes"), [(1, 2, 2), (32, 8, 8), (101, 13, 21)])
def test_score_products(n, n_items, n_classes):
    rng = np.random.default_rng(n)
    answers, eta = rng.integers(3, size=(n, n_items)).astype(np.uint8), rng.uniform(0.05, 0.95, 3 * n_items)
    positions = 3 * np.arange(n_items) + rng.integers(3, size=(n_classes, n_items))
    posterior = rng.random((n, n_classes))
    posterior[1::3, 8:] = 0
    expected, products = np.zeros((2, len(eta), len(eta)))
    for weights, at in zip(posterior.T, positions, strict=True):
        scores = (answers == 1) / eta[at] - (answers == 0) / (1 - eta[at])
        expected[np.ix_(at, at)] += np.tril((scores.T * weights) @ scores, -1)
    add_score_products(answers, np.pad(np.sqrt(posterior), ((0, 0), (0, -n_classes % 8))), positions, eta, products)
    np.testing.assert_allclose(products, expected, atol=1e-10)


@pytest.mark.parametrize("n", [1, 512, 5000])
def test_shared_persons(n):
    given = np.random.default_rng(n).random((n, 7)) < 0.7
    first, second = np.triu_indices(7)
    counted = (given[:, first] & given[:, second]).astype(float)
    np.testing.assert_array_equal(_shared_persons(given, first, second), counted.T @ counted)
