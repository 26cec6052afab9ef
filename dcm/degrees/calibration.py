"""Fit the model of skills in degrees: run the chains, put their draws on one scale, and set the standards."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from dcm.degrees.chain import STEPS_A_ROUND, Sample, SkillChain
from dcm.degrees.left_out import LeftOut
from dcm.degrees.skill_model import LOCATION, SLOPE, SkillModel
from dcm.degrees.standards import Standard
from dcm.engines.sampling.markov_chain import evenly_spaced
from dcm.engines.threads import run_shards
from dcm.limits import SMALLEST_GROUP

_CHAINS = 2
_MOST_DOUBLINGS = 3
_MOST_DRAWS, _FEWEST_DRAWS, _DRAWN_VALUES = 128, 32, 2e7
# The share who answer at random trades off against the rates, and so takes hundreds of rounds to find its level.
_MANY_AT_RANDOM, _SOME_PERSONS, _DOUBLINGS_IF_SLOW = 0.035, 15, 2
_DISAGREEMENT = 0.45  # The chains' halves may differ by this many posterior SDs.
_BACKGROUND_FACTORS = 3


class Effort(NamedTuple):
    """This says how long the chains run. An unsettled run is doubled up to `affordable` answers × all steps."""

    burn_in: int = 24
    first_rounds: int = 64
    affordable: float = 3e9


_AFTER_A_START = Effort(8, 16)


class _Draw(NamedTuple):
    items: np.ndarray
    coefficients: np.ndarray
    offsets: np.ndarray
    random_answers: np.ndarray
    skills: np.ndarray  # (N, K) float16
    attentive: np.ndarray  # (N,) bool


class Calibrated(NamedTuple):
    """Fitting the model of continuous skills gives these results.

    `cuts` are the shares of right answers at which mastery begins, and `rates` are draws of each group's mastery rates.
    `losses` has the leave-one-out log loss of each answer, and is empty if the chains started from a given model.
    `at_random` counts the persons who more likely than not answered at random, and `iterations` the steps of each
    chain.
    """

    model: SkillModel
    cuts: np.ndarray  # (K,)
    rates: np.ndarray  # (D, G, K)
    losses: np.ndarray
    at_random: int
    converged: bool
    iterations: int


def calibrate(
    sample: Sample,
    standard: Standard,
    seed: int,
    threads: int,
    start: SkillModel | None = None,
    effort: Effort | None = None,
) -> Calibrated:
    """Fit the model of continuous skills to a sample by MCMC, and set its thresholds of mastery by the `standard`.

    The chains run in spells that double, until the halves of the last agree or the work would be too much. Very large
    samples `start` from the model of a subsample. Their posterior is so narrow that a short run suffices.
    """
    burn_in, first_rounds, affordable = effort or (Effort() if start is None else _AFTER_A_START)
    answers = sample.answers
    chains = [SkillChain(sample, number, np.random.default_rng((seed, 10, number)), start) for number in range(_CHAINS)]
    size = answers.test.entries.shape[1] * answers.n + 20 * answers.test.n_items
    n_draws = int(np.clip(_DRAWN_VALUES / size, _FEWEST_DRAWS, _MOST_DRAWS)) // _CHAINS
    draws: list[list[_Draw]] = [[] for _ in chains]
    left_out = [LeftOut() for _ in chains]

    def run(number: int, _: int) -> Iterator[int]:
        chain, draws[number], left_out[number] = chains[number], [], LeftOut()
        yield from chain.steps(max(burn_in - chain.iterations, 0))
        kept = evenly_spaced(length, min(n_draws, length))
        for i in chain.steps(length):
            if start is None:
                left_out[number].add(chain.walk.chances())
            if i in kept:
                draws[number].append(_record(chain))
            yield i

    for doubling in range(_MOST_DOUBLINGS + 1):
        length = first_rounds << doubling
        run_shards(run, _CHAINS, threads)
        pooled = _Draw(*map(np.array, zip(*(draw for own in draws for draw in own), strict=True)))
        model, skills = _on_one_scale(sample, pooled)
        converged = _disagreement(model) < _DISAGREEMENT
        share = model.random_answers[:, 0].mean()
        is_slow = share > _MANY_AT_RANDOM and share * answers.n > _SOME_PERSONS
        if (
            converged and (doubling >= _DOUBLINGS_IF_SLOW or not is_slow)
        ) or 2 * length * STEPS_A_ROUND * _CHAINS * len(answers.lists.codes) > affordable:
            break
    cuts, thresholds = standard.set_for(model, _shares_of_persons(sample) * pooled.attentive.mean(axis=0))
    profiles = skills > thresholds[:, None].astype(np.float16)
    rates = _rates(sample, profiles, pooled.attentive, np.random.default_rng((seed, 12)))
    losses = LeftOut.pooled(left_out)[answers.given] if start is None else np.zeros(0)
    at_random = int(np.count_nonzero(pooled.attentive.mean(axis=0) < 0.5))
    iterations = chains[0].iterations * STEPS_A_ROUND
    return Calibrated(
        replace(model, thresholds=thresholds).in_single_precision(),
        cuts,
        rates,
        losses,
        at_random,
        converged,
        iterations,
    )


def _record(chain: SkillChain) -> _Draw:
    walk = chain.walk
    skills, attentive = walk.answers.restored(walk.skills.astype(np.float16)), walk.answers.restored(walk.attentive > 0)
    items, coefficients, offsets = (values.copy() for values in walk.unknowns[1:])
    return _Draw(items, coefficients, offsets, chain.random_answers, skills, attentive)


def _on_one_scale(sample: Sample, draws: _Draw) -> tuple[SkillModel, np.ndarray]:
    """Put all draws on one scale, and return the model, still without thresholds, and the persons' (D, N, K) skills.

    The answers cannot tell a scale from a shifted or stretched one, nor factors from rotated ones. So each draw is
    moved to where the skills have mean 0 and SD 1 on average, unless anchors hold it, and is turned like the first.
    """
    items, coefficients, offsets, random_answers, skills, _ = draws
    n_known = 1 + sample.covariates.shape[1]
    left, _, right = np.linalg.svd(coefficients[..., n_known:-1].transpose(0, 2, 1) @ coefficients[0, :, n_known:-1])
    coefficients[..., n_known:-1] = coefficients[..., n_known:-1] @ left @ right
    coefficients[..., -1] = np.abs(coefficients[..., -1])
    shares = _shares_of_persons(sample)
    if sample.n_groups:  # Tiny groups have no offsets, so the chain's intercepts lean toward their members.
        of_groups = np.bincount(sample.groups, shares, sample.n_groups)
        coefficients[..., 0] += (common := of_groups @ offsets)
        offsets = np.where(of_groups[:, None] > 0, offsets - common[:, None], 0)
    centres = coefficients[..., 0] + coefficients[..., 1:n_known] @ (shares @ sample.covariates)
    if np.isnan(sample.anchors).all():
        origins = centres.mean(axis=1, keepdims=True)
        units = np.sqrt((coefficients[..., n_known:] ** 2).sum(axis=2).mean(axis=1, keepdims=True))
        coefficients[..., 0] -= origins
        coefficients, offsets, centres = (
            coefficients / units[..., None],
            offsets / units[..., None],
            (centres - origins) / units,
        )
        items[..., LOCATION], items[..., SLOPE] = (
            (items[..., LOCATION] - origins) / units,
            items[..., SLOPE] + np.log(units),
        )
        skills -= origins[..., None].astype(np.float16)
        skills /= units[..., None].astype(np.float16)
    background = _explained_loadings(sample, shares, coefficients[..., 1:n_known].mean(axis=0), offsets.mean(axis=0))
    test, unset = sample.answers.test, np.zeros_like(centres)
    return SkillModel(
        test, items, coefficients, offsets, sample.coding, centres, background, random_answers, unset
    ), skills


def _shares_of_persons(sample: Sample) -> np.ndarray:
    """Return each person's weight in the figures that describe the whole population. The weights sum to 1.

    Members of tiny groups get 0, or their results could be had by subtracting those of the other groups.
    """
    counts = sample.weights * (np.bincount(sample.groups) >= SMALLEST_GROUP)[sample.groups]
    counts = counts if counts.any() else sample.weights
    return counts / counts.sum()


def _explained_loadings(sample: Sample, shares: np.ndarray, effects: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return (K, E) factor loadings that reproduce most of the skills' covariance due to groups and covariates."""
    if not sample.n_groups and not effects.size:
        return np.zeros((len(effects), 0))
    means = sample.covariates @ effects.T + (offsets[sample.groups] if sample.n_groups else 0)
    centred = means - shares @ means
    variances, directions = np.linalg.eigh(centred.T * shares @ centred)
    return (directions * np.sqrt(variances.clip(0)))[:, -_BACKGROUND_FACTORS:]


def _disagreement(model: SkillModel) -> float:
    """Measure in posterior SDs how far the chains' halves differ on the items' chances at three skill levels."""
    levels = np.array([-1.0, 0, 1])[:, None]
    skills = model.centres[:, None] + levels * model.spreads[:, None]
    chances = np.array([model.chances(draw, skills[draw]) for draw in range(model.n_draws)])
    halves = np.array([half.mean(axis=0) for half in np.array_split(chances, 2 * _CHAINS)])
    return float(np.sqrt(np.mean(halves.var(axis=0, ddof=1) / (chances.var(axis=0) + 1e-12))))


def _rates(sample: Sample, profiles: np.ndarray, attentive: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the groups' (D, G, K) mastery rates, given each draw's masters among those who did not answer at random."""
    n = len(sample.groups)
    members = scipy.sparse.csr_array((sample.weights, (sample.groups, np.arange(n))), (sample.n_groups or 1, n))
    rates = []
    for own, counted in zip(profiles, attentive, strict=True):
        masters, sizes = members @ (own & counted[:, None]), members @ counted[:, None]
        rates.append(rng.beta(masters + 0.5, np.maximum(sizes - masters, 0) + 0.5))
    return np.array(rates)
