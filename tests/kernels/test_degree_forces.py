"""The kernels for skills in degrees, against plain NumPy, finite differences and quadrature."""

import numpy as np
import pytest
from scipy.special import expit, logit

from dcm.data import MISSING, QMatrix
from dcm.data.sparse_log import Log
from dcm.degrees import standards
from dcm.degrees.scoring import Examinees, score
from dcm.degrees.skill_model import SkillModel, SkillTest
from dcm.degrees.walk import ListedAnswers, Walk
from dcm.kernels.degrees.forces import add_forces

ENTRIES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 1, 1]])


def plain_chances(entries, items, skills):
    """The formula of dcm.degrees.skill_model, item by item."""
    chances = np.empty((len(skills), len(entries)))
    for j, (row, (guess, top, strictness, slope, location)) in enumerate(zip(entries, items, strict=True)):
        degrees = expit(np.exp(slope) * (skills[:, row == 1] - location))
        met = expit(strictness) * degrees.prod(axis=1) + expit(-strictness) * (1 - (1 - degrees).prod(axis=1))
        chances[:, j] = expit(guess) + (expit(top) - expit(guess)) * met
    return chances


def plain_logliks(entries, items, skills, answers):
    chances = plain_chances(entries, items, skills)
    return np.log(np.choose(answers, [1 - chances, chances, 1])).sum(axis=1)


@pytest.mark.parametrize("missing", [0, 0.3, 0.8])
@pytest.mark.parametrize("n", [1, 15, 16, 75])
def test_forces_are_the_gradient_of_the_plain_likelihood(n, missing):
    rng = np.random.default_rng(n)
    items, skills = rng.normal([-1.5, 1.5, 0, 0.7, 0], 0.5, (6, 5)), rng.normal(size=(n, 3))
    answers = np.where(rng.random((n, 6)) < missing, MISSING, rng.random((n, 6)) < 0.5).astype(np.uint8)
    weights, listed = rng.uniform(0.5, 2, n), ListedAnswers(SkillTest.of(QMatrix.of(ENTRIES)), answers)
    walk = Walk(listed, 3, 0, np.zeros(n, int), np.zeros((n, 0)), weights, listed.patterns, 0.9)
    add_forces(listed.lists, items, listed.arranged(skills).ravel(), walk.weights, walk.forces, True)

    def slope(change_items=0, change_skills=0):
        ahead, behind = (
            plain_logliks(ENTRIES, items + h * change_items, skills + h * change_skills, answers) for h in (1e-6, -1e-6)
        )
        return (ahead - behind) / 2e-6

    on_skills = np.transpose([slope(change_skills=unit) for unit in np.eye(3)])
    on_items = [weights @ slope(change_items=unit.reshape(6, 5)) for unit in np.eye(30)]
    logliks = plain_logliks(ENTRIES, items, skills, answers)
    np.testing.assert_allclose(listed.restored(walk.forces.logliks), logliks, atol=1e-4)
    np.testing.assert_allclose(listed.restored(walk.forces.on_skills.reshape(3, -1)), on_skills, atol=1e-4)
    np.testing.assert_allclose(walk.forces.on_items.ravel(), on_items, atol=1e-3)


def known_model(entries, slope, random_share=1e-9):
    """Two skills that correlate by 0.64, as 32 equal draws."""
    places = np.linspace(-0.8, 0.8, len(entries))
    items = np.column_stack([np.tile([logit(0.15), logit(0.92), 1, np.log(slope)], (len(entries), 1)), places / slope])
    coefficients = np.array([[0.2, 0.8, 0.6], [-0.1, 0.8, 0.6]])
    own = items, coefficients, np.zeros((0, 2)), coefficients[:, 0], np.array([random_share, 0.5]), np.array([0, 0.3])
    items, coefficients, offsets, centres, random, thresholds = (np.array([part] * 32) for part in own)
    test = SkillTest.of(QMatrix.of(entries))
    return SkillModel(
        test, items, coefficients, offsets, np.zeros((2, 0)), centres, np.zeros((2, 0)), random, thresholds
    )


@pytest.mark.parametrize(("slope", "random_share"), [(1.5, 1e-9), (5, 1e-9), (5, 0.2)])
def test_persons_posteriors_match_quadrature(slope, random_share):
    entries, rng = np.array([[1, 0], [0, 1], [1, 1]] * 5), np.random.default_rng(1)
    model = known_model(entries, slope, random_share)
    truth = model.draw_skills(0, 300, rng)
    np.testing.assert_allclose(model.chances(0, truth), plain_chances(entries, model.items[0], truth))
    answers = (rng.random((300, 15)) < np.where(rng.random((300, 1)) < random_share, 0.5, model.chances(0, truth))) * 1

    line = np.linspace(-4.5, 4.5, 180)
    grid = np.stack(np.meshgrid(line, line), axis=-1).reshape(-1, 2)
    centred, chances = grid - model.centres[0], plain_chances(entries, model.items[0], grid)
    prior = np.exp(-(centred @ np.linalg.inv([[1, 0.64], [0.64, 1]]) * centred).sum(axis=1) / 2)
    attentive = (1 - random_share) * np.exp(answers @ np.log(chances).T + (1 - answers) @ np.log1p(-chances).T)
    posterior = (attentive + random_share * 0.5**15) * prior
    at_random = random_share * 0.5**15 * prior.sum() / posterior.sum(axis=1)
    posterior /= posterior.sum(axis=1, keepdims=True)
    means = posterior @ grid

    found = score(model, Examinees(answers.astype(np.uint8)), 0, 1)
    for ours, exact, noise in (
        (found.mastery, posterior @ standards.mastery_given(model, 0, grid), 0.03),
        (found.means, means, 0.08),
        (found.errors, np.sqrt(posterior @ grid**2 - means**2), 0.08),
        (found.random, at_random, 0.06),
    ):
        assert np.sqrt(np.mean((ours - exact) ** 2)) < noise
        assert abs(np.mean(ours - exact)) < noise / 4


def test_equal_answers_get_equal_results_whoever_else_is_scored():
    model, rng = known_model(np.array([[1, 0], [0, 1], [1, 1]] * 5), 3, 0.05), np.random.default_rng(2)
    answers = rng.choice(3, (70, 15), p=[0.4, 0.4, 0.2]).astype(np.uint8)
    together = score(model, Examinees(answers), 0, 1).mastery
    np.testing.assert_array_equal(score(model, Examinees(answers[[41, 3, 3]]), 0, 2).mastery, together[[41, 3, 3]])
    persons, items = np.indices(answers.shape).reshape(2, -1)
    as_log = Log.of(persons, items, answers.ravel(), answers.shape)
    np.testing.assert_array_equal(score(model, Examinees(as_log), 0, 1).mastery, together)
