"""The errors of a posterior's statistics where persons were sampled in clusters or strata.

A posterior takes the persons as sampled one by one. With ψ_n the influence of person n's weight on a statistic, let

    V₁ = Σ (w_n ψ_n)²                 be the variance that sampling one by one gives, and
    V  = the design's variance of Σ w_n ψ_n.

The posterior variance is then multiplied by a design effect that is 1 where V = V₁. So clusters of one person change
nothing, and the part of the uncertainty that rests on the prior is not lost. The influences have two sources.

- The draws give them for any model and statistic g, as ψ_n = Cov(g, person n's log-likelihood). This is the Bayesian
  infinitesimal jackknife of Giordano and Broderick. Chance covariances add alike to V and V₁, so the effect is taken as
  1 + (V − V₁) / Var(g). It is noisy unless the effective draws far outnumber the parameters.
- An information matrix gives them without noise, and the effect is V / V₁. This holds only where the posterior is
  roughly normal, which shows in V₁ being near Var(g).
"""

from collections.abc import Iterable

import numpy as np

from dcm.engines.sampling.convergence import effective_size
from dcm.engines.survey_design import SamplingDesign

_MOST_DISAGREEMENT = 2.0  # the factor between two standard errors, beyond which a posterior is not taken as normal
_FEW_DRAWS = 100  # effective ones, which leave a standard deviation unsure by 7%
_MOST_CORRECTION = 1.2  # the factor by which the information may correct the standard deviation of few draws


def jackknife_effects(
    draws: np.ndarray,
    logliks: Iterable[tuple[np.ndarray, np.ndarray]],
    weights: np.ndarray,
    design: SamplingDesign,
) -> np.ndarray:
    """Return the (m,) factors by which a design multiplies the posterior variances of a statistic.

    Parameters
    ----------
    draws
        The statistic's (draws, m) values.
    logliks
        Blocks that hold each person once: their (n,) indices, and their (n, draws) log-likelihoods at the same draws.
        These must be marginal, with the persons' own latent values summed or integrated out.
    weights
        The (N,) powers to which the posterior raises the persons' likelihoods.
    design
        The survey's design, from `survey_design.design_of`.
    """
    centred, columns = (draws - draws.mean(axis=0)) / len(draws), np.arange(draws.shape[1])
    totals, one_by_one = np.zeros((design.n_rows, len(columns))), np.zeros(len(columns))
    for persons, own in logliks:
        influences = weights[persons, None] * ((own - own.mean(axis=1, keepdims=True)) @ centred)
        design.add(totals, persons, influences, columns)
        one_by_one += (influences**2).sum(axis=0)
    gain, variances = (design.deviations(totals) ** 2).sum(axis=0) - one_by_one, draws.var(axis=0)
    # A loss is measured against the larger of the two variances, so that the effect stays above 0.
    base = np.where(gain < 0, np.maximum(variances, one_by_one), variances)
    return 1 + np.divide(gain, base, out=np.zeros(len(gain)), where=base > 1e-20)


def errors_by_information(chains: np.ndarray, one_by_one: np.ndarray, under_design: np.ndarray) -> np.ndarray:
    """Return a statistic's (m,) errors under a design, or NaN where its posterior is too far from normal.

    `chains` holds its (chains, draws, m) values. The other two are its errors from an information matrix.
    """
    sd = chains.std(axis=(0, 1), ddof=1)
    errors, compared = np.where(sd > 0, np.nan, 0.0), np.flatnonzero((sd > 0) & (one_by_one > 0))
    gaps, sizes = np.log(one_by_one[compared] / sd[compared]), effective_size(chains[:, :, compared])
    # Where the gap may be the Monte Carlo error of a slow chain, the information is the better guide.
    is_noise = (sizes < _FEW_DRAWS) & (np.abs(gaps) < 3 / np.sqrt(2 * sizes))
    corrections = np.where(is_noise, np.exp(gaps).clip(1 / _MOST_CORRECTION, _MOST_CORRECTION), 1)
    found = sd[compared] * corrections * under_design[compared] / one_by_one[compared]
    errors[compared] = np.where(np.abs(gaps) < np.log(_MOST_DISAGREEMENT), found, np.nan)
    return errors
