"""How well the chains of a (chains, iterations, parameters) trace have mixed."""

import numpy as np

SETTLED_R_HAT = 1.2


def r_hat(trace: np.ndarray) -> np.ndarray:
    """Split R-hat (Gelman et al., 2013) of each parameter of a (chains, iterations, parameters) trace."""
    half = trace.shape[1] // 2
    halves = trace[:, : 2 * half].reshape(2 * len(trace), half, -1)
    within = halves.var(axis=1, ddof=1).mean(axis=0) + 1e-12
    return np.sqrt((half - 1) / half + halves.mean(axis=1, dtype=float).var(axis=0, ddof=1) / within)


def effective_size(trace: np.ndarray) -> np.ndarray:
    """The number of independent draws that each parameter's are worth, by Geyer's initial monotone sequence."""
    chains, n, size = trace.shape
    result = np.empty(size)
    for start in range(0, size, 256):
        part = trace[:, :, start : start + 256].astype(float)
        means = part.mean(axis=1, keepdims=True)
        power = np.abs(np.fft.rfft(part - means, 2 * n, axis=1)) ** 2
        covariances = np.fft.irfft(power.mean(axis=0), axis=0)[: n - n % 2] / n
        between = means.var(axis=0, ddof=min(chains - 1, 1))
        correlations = (covariances + between + 1e-30) / (covariances[0] + between + 1e-30)
        pairs = np.minimum.accumulate(np.maximum(correlations[::2] + correlations[1::2], 0))
        result[start : start + 256] = chains * n / np.maximum(2 * pairs.sum(axis=0) - 1, 1)
    return result


def drift(trace: np.ndarray) -> float:
    """How far the halves of a trace differ, in standard deviations within a half: the RMS over the parameters."""
    half = len(trace) // 2
    if half < 2:
        return np.inf
    halves = trace[: 2 * half].reshape(2, half, -1)
    shift = np.diff(halves.mean(axis=1, dtype=float), axis=0) ** 2 / (halves.var(axis=1).mean(axis=0) + 1e-12)
    return float(np.sqrt(shift.mean()))
