"""Measure how well Markov chains have mixed, from a trace with shape (chains, iterations, parameters).

Three measures compare the halves of the chains. With C chains whose halves have n draws, let m be the mean of a half,
W the mean variance within a half, and B the variance of the 2C means m. For each parameter,

    R-hat               = √((n − 1) / n + B / W)               (Gelman et al., 2013)
    Monte Carlo error   = √(B / 2C)                            (of the mean of all draws)
    drift               = mean over chains of (m of the first half − m of the second)

The effective sample size instead sums the autocorrelations ρ_t, as far as they stand out of the noise (Geyer, 1992):

    effective size      = number of draws / (1 + 2 Σ_t ρ_t)
"""

import numpy as np

SETTLED_R_HAT = 1.2
_SETTLED_DRIFT = 1.0  # this is counted in standard deviations within a half
_PARAMETERS_AT_ONCE = 256


class SplitChains:
    """The two halves of each chain of a trace. Each method returns an array with a value for each parameter."""

    def __init__(self, trace: np.ndarray) -> None:
        self._halves = np.array_split(trace, 2, axis=1)
        self._means = np.stack([half.mean(axis=1, dtype=float) for half in self._halves], axis=1)

    def within_variance(self, ddof: int) -> np.ndarray:
        """Return W, kept just above 0 so that it can divide."""
        variances = np.stack([half.var(axis=1, ddof=ddof) for half in self._halves], axis=1)
        return variances.mean(axis=(0, 1)) + 1e-12

    def between_variance(self) -> np.ndarray:
        """Return B, the variance of the halves' means."""
        return self._means.var(axis=(0, 1), ddof=1)

    def monte_carlo_error(self) -> np.ndarray:
        """Return the standard error of the mean of all draws, taking the halves as independent."""
        return np.sqrt(self.between_variance() / (2 * len(self._means)))

    def drift(self) -> np.ndarray:
        """Return the difference between the first and the second halves, averaged over the chains."""
        return (self._means[:, 0] - self._means[:, 1]).mean(axis=0)


def r_hat(trace: np.ndarray) -> np.ndarray:
    """Return the split R-hat of each parameter, which is near 1 where all halves of all chains agree."""
    n = trace.shape[1] // 2
    split = SplitChains(trace[:, : 2 * n])
    return np.sqrt((n - 1) / n + split.between_variance() / split.within_variance(ddof=1))


def has_settled(trace: np.ndarray) -> bool:
    """Return whether the drift is below one standard deviation, as a root mean square over the parameters."""
    n = trace.shape[1] // 2
    if n < 2:
        return False
    split = SplitChains(trace[:, : 2 * n])
    return bool(np.mean(split.drift() ** 2 / split.within_variance(ddof=0)) < _SETTLED_DRIFT**2)


def effective_size(trace: np.ndarray) -> np.ndarray:
    """Return how many independent draws those of each parameter are worth, by Geyer's initial monotone sequence."""
    chains, n, size = trace.shape
    result = np.empty(size)
    for start in range(0, size, _PARAMETERS_AT_ONCE):
        columns = slice(start, start + _PARAMETERS_AT_ONCE)
        part = trace[:, :, columns].astype(float)
        means = part.mean(axis=1, keepdims=True)
        power = np.abs(np.fft.rfft(part - means, 2 * n, axis=1)) ** 2
        covariances = np.fft.irfft(power.mean(axis=0), axis=0)[: n - n % 2] / n
        between = means.var(axis=0, ddof=min(chains - 1, 1))
        correlations = (covariances + between + 1e-30) / (covariances[0] + between + 1e-30)
        pairs = np.minimum.accumulate(np.maximum(correlations[::2] + correlations[1::2], 0))
        result[columns] = chains * n / np.maximum(2 * pairs.sum(axis=0) - 1, 1)
    return result
