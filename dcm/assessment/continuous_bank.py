"""Put a model of continuous skills into the form of an `ItemBank`.

In the formula of `dcm.degrees.skill_model`, the chance of a right answer is linear in each degree. So it is that of an
`ItemBank` whose latent groups have

    eta = guess with no attribute,    top with all,    guess + (top − guess) (1 − strictness) with some.

Each draw of the calibration has its own scale. Its skills are therefore measured from its own thresholds and in its own
standard deviations, before the draws are averaged.
"""

import numpy as np
import scipy

from dcm.assessment.item_bank import ItemBank, Scorer
from dcm.assessment.populations import NormalPopulation
from dcm.data import QMatrix
from dcm.degrees.skill_model import GUESS, STRICTNESS, TOP, SkillModel, degree
from dcm.degrees.standards import mastery_given

_DRAWS = 64
# These are the edges of the bins and the skills that stand for them. The bins are narrowest where mastery begins.
_EDGES, _CENTRES = (0.8 * np.sinh(0.22 * (np.arange(n) - (n - 1) / 2)) for n in (19, 20))


def continuous_bank(
    q: QMatrix, skills: SkillModel, attributes: np.ndarray, is_calibrated: np.ndarray, score: Scorer
) -> ItemBank:
    """Build an `ItemBank` for the items of `q` from a model of continuous skills, averaged over its draws.

    `attributes` gives the places of Q's skills in the model, `is_calibrated` marks the items that anyone answered, and
    `score` turns answers into probabilities of mastery.
    """
    draws, (columns, needed) = skills.spaced_draws(_DRAWS), np.nonzero(q.entries)
    values = skills.items[draws][:, skills.test.item_of[: q.n_items]]
    degrees, mastery, correlations = [], [], []
    for draw, own in zip(draws, values, strict=True):
        spreads = skills.spreads[draw]
        centres = skills.thresholds[draw] + _CENTRES[:, None] * spreads
        degrees.append(degree(own[columns], centres[:, attributes[needed]]).T)
        mastery.append(mastery_given(skills, draw, centres).T[attributes])
        correlations.append((skills.covariance(draw) / np.outer(spreads, spreads))[np.ix_(attributes, attributes)])
    leads = ((skills.centres - skills.thresholds) / skills.spreads).mean(axis=0)[attributes]
    population = NormalPopulation(leads, np.mean(correlations, axis=0), _EDGES, np.mean(mastery, axis=0))

    guess, top, strictness = (scipy.special.expit(values[..., place]) for place in (GUESS, TOP, STRICTNESS))
    eta = (guess + (top - guess) * (1 - strictness)).mean(axis=0).repeat(np.diff(q.offsets))
    eta[q.offsets[:-1]], eta[q.offsets[1:] - 1] = guess.mean(axis=0), top.mean(axis=0)
    return ItemBank(q, eta, np.mean(degrees, axis=0), is_calibrated, population, score)
