"""Make first guesses at Q and at K, from rotated factors of the items' correlations.

    correlations ≈ Λ Λᵀ + a diagonal matrix

The loadings Λ (J, K) are principal axes. They are rotated obliquely toward a simple pattern, and an item starts with
the attributes on which its loading is at least 0.4 of its largest.
"""

import numpy as np

from dcm.data import MISSING, Responses
from dcm.engines.counted_persons import weights_of

_BLOCK = 1 << 22  # so many answers are read at once
_CUT = 0.4  # an item starts with an attribute whose loading is at least this share of its largest
_MOST_AT_START = 3


class Factors:
    """The correlations of a sample's items, and their factors.

    The diagonal, and the correlations of items that few persons answered together, are filled in from the factors.
    `together` (J, J) holds the summed weights of the persons who answered both of two items.
    """

    def __init__(self, responses: Responses) -> None:
        answers, weights = responses.answers, weights_of(responses).astype(np.float32)
        n_items, step = answers.shape[1], max(_BLOCK // answers.shape[1], 1)
        blocks = [slice(first, first + step) for first in range(0, len(answers), step)]
        right, given = (sum(weights[part] @ (answers[part] == y) for part in blocks) for y in (1, 0))
        given = given + right
        means = np.float32(right / np.maximum(given, 1e-9))
        products, self.together = np.zeros((2, n_items, n_items))
        for part in blocks:
            seen = (answers[part] != MISSING) * np.sqrt(weights[part, None])
            centred = (answers[part] - means) * seen
            products += centred.T @ centred
            self.together += seen.T @ seen
        spread = np.sqrt(np.maximum(means * (1 - means), 1e-9))
        self.correlations = products / np.maximum(self.together, 1e-9) / np.outer(spread, spread)
        self.typical = max(float(np.median(given)), 1.0)
        self._trust = np.minimum(self.together / self.typical, 1) * ~np.eye(n_items, dtype=bool)
        self._known = self._trust * self.correlations
        self._vectors = np.linalg.eigh(self._known)[1][:, ::-1]
        self._loadings: dict[int, np.ndarray] = {}

    def loadings(self, k: int) -> np.ndarray:
        """Return the (J, k) loadings on k principal axes, with the largest axis first."""
        if k not in self._loadings:
            vectors, filled = self._vectors[:, : k + 3], self._known + np.diag(np.abs(self._known).max(axis=1))
            for _ in range(15 if np.median(self._trust) > 0.9 else 60):
                basis = np.linalg.qr(filled @ vectors + vectors)[0]
                values, turn = np.linalg.eigh(basis.T @ filled @ basis)
                vectors = basis @ turn[:, ::-1]
                loadings = vectors[:, :k] * np.sqrt(np.maximum(values[::-1][:k], 1e-6))
                filled = self._known + (1 - self._trust) * np.clip(loadings @ loadings.T, -0.9, 0.9)
            self._loadings[k] = loadings
        return self._loadings[k]

    def count(self, most: int) -> int:
        """Return the fewest factors, up to `most`, that leave residual correlations like those of a random matrix."""
        low, high = 1, most
        while low < high:
            k = (low + high) // 2
            low, high = (k + 1, high) if self._leaves_a_factor(k) else (low, k)
        return low

    def _leaves_a_factor(self, k: int) -> bool:
        """Return whether the residuals after k factors have a larger eigenvalue than noise would give."""
        loadings = self.loadings(k)
        unique = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0.1))
        z = (self.correlations - loadings @ loadings.T) * np.sqrt(self.together) / np.outer(unique, unique)
        z *= self._trust > 0
        return bool(np.linalg.eigvalsh(z)[-1] > 2.1 * np.sqrt((self._trust > 0).sum(axis=1).mean()))

    def start(self, k: int, most: int, rng: np.random.Generator | None) -> np.ndarray:
        """Guess a (J, k) Q-matrix from rotated factor loadings, with no more than `most` attributes for an item.

        The rotation begins at varimax. With `rng` it begins at items that lie far apart, chosen partly at random.
        """
        loadings = self.loadings(k)
        lengths = np.linalg.norm(loadings, axis=1, keepdims=True) + 1e-9
        directions = loadings / lengths
        pattern = _varimax(directions) if rng is None else _on_corners(directions, lengths[:, 0], rng)
        for _ in range(10):  # oblique: regress on a sharpened target
            target = np.maximum(pattern, 1e-3) ** 3
            turn = np.linalg.lstsq(directions, target / np.linalg.norm(target, axis=1, keepdims=True))[0]
            pattern = directions @ (turn * np.sqrt(np.diag(np.linalg.pinv(turn.T @ turn))))
        ranks = np.argsort(np.argsort(-pattern, axis=1), axis=1)
        chosen = (pattern >= _CUT * pattern.max(axis=1, keepdims=True)) & (ranks < min(most, _MOST_AT_START))
        return (chosen | (ranks == 0)).astype(np.uint8)


def _varimax(directions: np.ndarray) -> np.ndarray:
    """Rotate loadings orthogonally, so that the variance of their squares is largest (Kaiser, 1958)."""
    pattern, before = directions, 0.0
    for _ in range(200):
        squares = pattern * pattern
        left, sizes, right = np.linalg.svd(directions.T @ (pattern * (squares - squares.mean(axis=0))))
        pattern = directions @ (left @ right)
        if sizes.sum() < before * (1 + 1e-5):
            break
        before = sizes.sum()
    return pattern * np.where(pattern.sum(axis=0) < 0, -1, 1)


def _on_corners(directions: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Express the loadings on axes that pass through items which probably measure a single attribute.

    Such items lie at the corners of the cone of all items, so each is picked far from the span of those picked before.
    """
    rest, corners = directions * np.minimum(lengths / np.median(lengths), 1)[:, None], []
    rest = rest / np.maximum(directions @ _unit(directions.sum(axis=0)), 0.2)[:, None]
    for _ in range(directions.shape[1]):
        corners.append(np.argmax(np.linalg.norm(rest, axis=1) * rng.uniform(0.6, 1, len(rest))))
        axis = _unit(rest[corners[-1]])
        rest = rest - np.outer(rest @ axis, axis)
    return directions @ np.linalg.pinv(directions[corners])


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) + 1e-12)
