"""These score tests ask whether an item's location differs between groups, which is differential item functioning.

A person's score for an item value is the posterior mean of the derivative of their log-likelihood. The tests are
Neyman's C(α): from the location's scores they regress out the scores of all that was estimated beside it, which are the
skills' means, the item's own values, and the locations of the items that have been flagged already.
"""

from typing import NamedTuple

import numpy as np
import scipy

from dcm.degrees import priors
from dcm.degrees.person_results import Scorer
from dcm.degrees.scoring import Examinees, Scoring, in_blocks
from dcm.degrees.skill_model import GUESS, LOCATION, SLOPE, TOP
from dcm.engines.survey_design import SamplingDesign
from dcm.inference.checks.chi_squared import adjust, chi_squared

MOST_CELLS = 2e7  # Samples with more persons × items than this are thinned.
_VALUES = (LOCATION, SLOPE, GUESS, TOP)
_PRIOR_PRECISIONS = np.array([0, *(priors.POOLS[name].spread ** -2 for name in ("slope", "guess", "top"))])
_NUDGE = 0.02
_FEWEST_ANSWERS = 10
_ROUNDS = 8


class ShiftScores(NamedTuple):
    """These are the derivatives of each person's log-likelihood, on which the tests of item shifts rest.

    `items` has those by each item's location, slope, guess and top, and `means` those by the skills' means. `answered`
    counts each person's answers to each item. `sensitivities` say how fast an item's chance of success falls as its
    location rises.
    """

    items: np.ndarray  # (N, items, 4)
    means: np.ndarray  # (N, K)
    answered: np.ndarray  # (N, items)
    sensitivities: np.ndarray  # (items,)


class ShiftTests(NamedTuple):
    """These are the results of testing each item for a difference in difficulty between groups.

    `advantages` say by how much each group's chance of success on each item exceeds what the model expects.
    """

    statistics: np.ndarray
    df: np.ndarray
    p_values: np.ndarray
    flagged: np.ndarray
    advantages: np.ndarray  # (items, groups)


def person_scores(scorer: Scorer, examinees: Examinees) -> ShiftScores:
    test = scorer.model.test

    def work(scoring: Scoring, _: np.ndarray) -> tuple[np.ndarray, ...]:
        walk, answers, count = scoring.walk, scoring.answers, 0
        by_answer, by_skill = (
            np.zeros((len(_VALUES), len(answers.lists.codes)), np.float32),
            np.zeros(walk.skills.shape),
        )
        for _draw in scoring.states():
            is_attentive, count = walk.attentive.take(answers.lists.persons), count + 1
            by_skill += walk.forces.on_skills.reshape(by_skill.shape) * walk.attentive
            for sums, value in zip(by_answer, _VALUES, strict=True):
                nudged = walk.chances_with(walk.unknowns.items + _NUDGE * (np.arange(5) == value))
                sums += (nudged / walk.forces.chances - 1) * is_attentive
        cells = answers.persons * test.n_items + test.item_of[answers.columns]
        scores, is_right = by_answer[:, answers.given] / (_NUDGE * count), answers.lists.codes[answers.given]
        tables = [np.bincount(cells, own, answers.n * test.n_items) for own in (*scores, None, -scores[0] * is_right)]
        return np.stack(tables, axis=1).reshape(answers.n, test.n_items, -1), answers.restored(by_skill / count)

    parts = in_blocks(scorer.model, examinees, scorer.seed, scorer.threads, work)
    tables, means = map(np.concatenate, zip(*parts, strict=True))
    answered = tables[..., -2]
    return ShiftScores(tables[..., :-2], means, answered, tables[..., -1].sum(axis=0) / answered.sum(axis=0).clip(1))


def _given_others(scores: ShiftScores, weights: np.ndarray, item: int, freed: np.ndarray) -> np.ndarray:
    """Return the (N, 4) derivatives of the persons' log-likelihoods by one item's values, adjusted for other estimates.

    What is taken out is their regression on the derivatives by the skills' means and by the other `freed` items'
    locations.
    """
    others = np.column_stack([scores.means, scores.items[:, freed & (np.arange(len(freed)) != item), 0]])
    weighted = others.T * weights
    return scores.items[:, item] - others @ scipy.linalg.lstsq(weighted @ others, weighted @ scores.items[:, item])[0]


def between_groups(
    scores: ShiftScores,
    weights: np.ndarray,
    groups: np.ndarray,
    design: SamplingDesign | None,
    adjustment: str,
    alpha: float,
) -> ShiftTests:
    """Test each item for a difference in difficulty between the groups. Persons in a negative group are not compared.

    The tests are repeated with the flagged items' locations set free, until the flags settle.
    """
    n, n_items, n_groups = *scores.answered.shape, groups.max() + 1
    members = scipy.sparse.csr_array(((groups >= 0) * 1.0, (groups.clip(0), np.arange(n))), (n_groups, n))
    is_tested = members @ scores.answered >= _FEWEST_ANSWERS
    results, advantages = np.zeros((n_items, 3)), np.zeros((n_items, n_groups))
    flagged = np.zeros(n_items, dtype=bool)
    for _ in range(_ROUNDS):
        for item in range(n_items):
            own, tested = _given_others(scores, weights, item, flagged), members[is_tested[:, item]]
            own_weights = weights * tested.sum(axis=0)
            weighted = own * own_weights[:, None]
            cross, twice_weighted = (tested @ (weighted * factor[:, None]) for factor in (own[:, 0], weighted[:, 0]))
            slopes = cross @ scipy.linalg.pinvh(weighted.T @ own + np.diag(_PRIOR_PRECISIONS))
            # The guess, top and slope rest on their priors too, so their scores need not sum to 0.
            gradient = tested @ weighted[:, 0] - slopes[:, 0] * weighted[:, 0].sum()
            mixed = slopes @ (twice_weighted - slopes @ (weighted.T @ weighted) / 2).T
            covariance = np.diag(twice_weighted[:, 0]) - mixed - mixed.T
            effect = 1.0 if design is None else _design_effect(design, tested, weighted[:, 0], cross[:, 0])
            results[item] = chi_squared(gradient[1:] / effect**0.5, covariance[1:, 1:], twice_weighted[1:, 0])
            shifts = gradient / np.maximum(cross[:, 0], 1e-12)
            advantages[item, is_tested[:, item]] = -shifts * scores.sensitivities[item]
        previous, flagged = flagged, adjust(results[:, 2], adjustment) < alpha
        if (previous == flagged).all():
            break
    return ShiftTests(results[:, 0], results[:, 1].astype(int), results[:, 2], flagged, advantages)


def _design_effect(
    design: SamplingDesign, members: scipy.sparse.csr_array, terms: np.ndarray, sizes: np.ndarray
) -> float:
    """By how much a design inflates the variance of the groups' contrasts, if it does (Rao and Scott, 1984)."""
    influences = terms[:, None] * (members.T.toarray() - sizes / max(sizes.sum(), 1e-12))
    return max(float(design.variances(influences).sum() / max((influences**2).sum(), 1e-12)), 1.0)
