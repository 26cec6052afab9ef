"""This module adjusts the errors of a posterior's statistics where persons were sampled in clusters or strata.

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

Where a model is only roughly true, a mastery rate varies more between samples than its posterior says, and slow chains
understate that posterior too. The prior hardly bears on such a value, so in a sample of clusters V is also its floor.
"""

from collections.abc import Iterable

import numpy as np

from dcm.engines.survey_design import SamplingDesign

# A posterior is not taken as normal if its SD and the information's SE differ by more than this factor.
_MOST_DISAGREEMENT = 2.0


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


def errors_by_information(
    sd: np.ndarray, one_by_one: np.ndarray, under_design: np.ndarray, is_floor: bool
) -> np.ndarray:
    """Rescale a statistic's posterior SDs `sd` for a survey design. A value far from normal gets NaN.

    The factor is `under_design` / `one_by_one`, which are its errors from an information matrix with and without the
    design. With `is_floor`, no result is smaller than `under_design`.
    """
    is_normal = (one_by_one < sd * _MOST_DISAGREEMENT) & (sd < one_by_one * _MOST_DISAGREEMENT)
    stretched = np.divide(sd * under_design, one_by_one, out=np.where(sd > 0, np.nan, 0.0), where=is_normal)
    return np.where(is_normal & is_floor, np.maximum(stretched, under_design), stretched)
