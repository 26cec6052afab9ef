"""Learn which attributes are prerequisites of others, from one chain under a model with no hierarchy.

If a is a prerequisite of b, nobody has b without a. Correlation also makes such exceptions few, the more so where b is
much the rarer. So a pair must pass two checks, and neither needs a fit of its own.

1. The answers do not contradict it: little log-likelihood is lost by forbidding the exceptions.
2. Correlation does not explain it: the exceptions are clearly fewer than two attributes with these mastery rates
   would have, if they were correlated like the pairs that fail the first check.
"""

from dataclasses import dataclass
from math import log

import numpy as np
import pandas as pd
import scipy

from dcm.discovery.q_chain import for_chains
from dcm.engines.counted_persons import weights_of
from dcm.engines.problem import Problem
from dcm.engines.sampling.profile_chain import ProfileChain
from dcm.model.model import build_model

_BURN_IN, _DRAWS, _THIN = 200, 192, 2
# The loss that a pair may cost. Each doubtful exception adds to it, since misfit of the items is enough to cause those.
_LOSS_PER_LOG_N, _LOSS_PER_EXCEPTION = 0.65, 0.12
_CLEARLY_FEWER = 0.45  # a pair's exceptions must be below this share of those that correlation would give
_WORTH_A_LOOK = 0.6  # a pair is tested only if it has less than this share of the exceptions under independence
_CORRELATIONS = np.linspace(0, 0.925, 38)
_USUAL_CORRELATION, _USUAL_PAIRS = 0.3, 2  # toward which the estimate from few pairs is pulled, and how hard
_EM_STEPS = 30


@dataclass(frozen=True, repr=False)
class Hierarchy:
    """The prerequisites that `Fit.learn_hierarchy` found among the attributes, with the evidence for each pair.

    Attributes
    ----------
    pairs : list of (str, str)
        The direct pairs (prerequisite, dependent), as `dcm.fit` takes them under `hierarchy`.
    tried : DataFrame
        A row for every ordered pair of attributes, with these columns:

        - `exceptions`, `upper`: the share who have the dependent without the prerequisite, and its 95% upper limit.
        - `by_correlation`: what that share would be if the two were only correlated.
        - `loss`, `allowed`: the log-likelihood lost by forbidding exceptions (NaN if they are many), and its limit.
        - `verdict`: direct, implied (by other pairs), contradicted, undecided, or same (each needs the other).
    correlation : float
        The typical tetrachoric correlation of two attributes, which `by_correlation` assumes.

    Examples
    --------
    >>> import dcm
    >>> data = dcm.simulate("k3", n=1000, hierarchy=[("A1", "A2")], seed=1)
    >>> dcm.fit(data.responses, data.q, method="em").learn_hierarchy().pairs
    [('A1', 'A2')]
    """

    pairs: list[tuple[str, str]]
    tried: pd.DataFrame
    correlation: float

    @property
    def evidence(self) -> pd.DataFrame:
        """The table of test statistics for the direct prerequisites that were found, with a row for each pair."""
        return self.tried[self.tried["verdict"] == "direct"].drop(columns="verdict").reset_index(drop=True)

    def __repr__(self) -> str:
        return f"<Hierarchy: {', '.join(map(' → '.join, self.pairs)) or 'no prerequisites'}>"


def learn_hierarchy(fitted: Problem) -> Hierarchy:
    """Test for every ordered pair of attributes whether the first is a prerequisite of the second.

    This uses the problem's Q and item models, and treats its groups of persons as one.
    """
    q, responses = fitted.model.q, for_chains(fitted.responses)
    weights, families = weights_of(responses), tuple(family.name for family in fitted.model.items.models)
    model = build_model(q, families, "pairwise", n_persons=len(weights), learnt=True)
    words, both = _draws(Problem(model, responses, fitted.seed, fitted.threads), weights)
    drawn = np.maximum(np.diagonal(both, axis1=1, axis2=2)[:, None, :] - both, 0)
    exceptions, upper, rates = drawn.mean(axis=0), np.quantile(drawn, 0.95, axis=0), both.mean(axis=0).diagonal()
    others, loss = ~np.eye(q.n_attributes, dtype=bool), np.full(exceptions.shape, np.nan)
    few = (exceptions < _WORTH_A_LOOK * np.outer(1 - rates, rates)) | (exceptions * weights.sum() < 10)
    for a, b in np.argwhere(few & others):
        loss[a, b] = _loss(words[a], words[b], weights)
    allowed = _LOSS_PER_LOG_N * log(max(weights.sum(), 2)) + _LOSS_PER_EXCEPTION * weights.sum() * exceptions
    possible = loss <= allowed
    correlation = _typical_correlation(rates, exceptions, others & ~possible & ~possible.T)
    by_correlation = _exceptions_at(rates, correlation)
    passes = possible & (exceptions < _CLEARLY_FEWER * by_correlation) & (upper < by_correlation)
    same = passes & passes.T
    closure = _closure(passes & ~same, loss)
    direct = closure & ~(closure @ closure)
    verdicts = np.select([direct, closure, same, possible], ["direct", "implied", "same", "undecided"], "contradicted")
    names = np.array(q.attributes, dtype=object)
    columns = {"prerequisite": names[:, None], "dependent": names, "exceptions": exceptions, "upper": upper}
    columns |= {"by_correlation": by_correlation, "loss": loss, "allowed": allowed, "verdict": verdicts}
    tried = pd.DataFrame({name: np.broadcast_to(own, others.shape)[others] for name, own in columns.items()})
    return Hierarchy([(names[a], names[b]) for a, b in np.argwhere(direct)], tried, correlation)


def _draws(problem: Problem, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw the persons' profiles by MCMC, and return the draws and each two attributes' joint mastery rates.

    The draws are packed as bits into an array (K, N, words). The rates have the shape (draws, K, K).
    """
    chain, k = ProfileChain(problem), problem.model.q.n_attributes
    chain.run(_BURN_IN)
    bits, both = np.zeros((_DRAWS // 8, len(weights), k), dtype=np.uint8), np.empty((_DRAWS, k, k))
    shares = (weights / weights.sum()).astype(np.float32)
    for i in range(_DRAWS):
        chain.run(_THIN)
        profiles = chain.sampler.profiles()
        bits[i // 8] |= profiles * np.uint8(1 << i % 8)
        both[i] = (profiles.T * shares) @ profiles.astype(np.float32)
    return np.ascontiguousarray(bits.transpose(2, 1, 0)).view(np.uint64), both


def _loss(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    """Estimate the log-likelihood that is lost by forbidding attribute b without a, from each person's draws of both.

    Only the shares of the two attributes' four patterns are estimated anew.
    """
    counts = np.array([sum(np.bitwise_count(cell).T.astype(float)) for cell in (~a & b, ~a & ~b, a & ~b, a & b)])
    shares = counts @ weights / weights.sum() / _DRAWS + 1e-9
    likelihoods = counts / shares[:, None] + 1  # with one more draw, so that nobody is impossible

    def maximum(likelihoods: np.ndarray, shares: np.ndarray) -> float:
        for _ in range(_EM_STEPS):
            shares = shares * (likelihoods @ (weights / (shares @ likelihoods))) / weights.sum()
        return float(weights @ np.log(shares @ likelihoods))

    return max(maximum(likelihoods, shares) - maximum(likelihoods[1:], shares[1:]), 0.0)


def _exceptions_at(rates: np.ndarray, correlation: float) -> np.ndarray:
    """Return at [a, b] the share who have attribute b but not a, if correlation alone links the two.

    Mastery is taken as a threshold on normal traits, of which every two have this correlation.
    """
    common = np.linspace(-6, 6, 121)
    density = np.exp(-(common**2) / 2)
    levels = scipy.special.ndtri(np.clip(rates, 1e-6, 1 - 1e-6))[:, None]
    mastery = scipy.special.ndtr((levels + np.sqrt(correlation) * common) / np.sqrt(1 - correlation))
    return (1 - mastery) * (density / density.sum()) @ mastery.T


def _typical_correlation(rates: np.ndarray, exceptions: np.ndarray, among: np.ndarray) -> float:
    """Estimate one tetrachoric correlation for the pairs of attributes that the mask `among` marks.

    It is the one that best explains `exceptions`, the share of persons who have attribute b but not a, at [a, b].
    """
    if not among.any():
        return _USUAL_CORRELATION
    misses = [abs(np.median((_exceptions_at(rates, r) - exceptions)[among])) for r in _CORRELATIONS]
    pairs = among.sum() / 2
    return float(
        (pairs * _CORRELATIONS[np.argmin(misses)] + _USUAL_PAIRS * _USUAL_CORRELATION) / (pairs + _USUAL_PAIRS)
    )


def _closure(passes: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Return a (K, K) mask of the prerequisites that passed their test, and of all that follow by transitivity.

    Where prerequisites form a cycle, the one that costs the most log-likelihood (`loss`) is left out.
    """
    reaches = np.eye(len(passes), dtype=bool)
    for a, b in np.argwhere(passes)[np.argsort(loss[passes], kind="stable")]:
        if not reaches[b, a]:
            reaches |= np.outer(reaches[:, a], reaches[b])
    return reaches & ~np.eye(len(passes), dtype=bool)
