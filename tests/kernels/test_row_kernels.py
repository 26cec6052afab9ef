"""The kernels over Q's rows, against plain NumPy."""

import itertools

import numpy as np
import pytest
import scipy

import dcm
from dcm.data import Responses, all_profiles
from dcm.discovery.q_chain import QChain, RowPrior, for_chains
from dcm.kernels.discovery import row_draws, row_evidence


def log_evidence(wrong, right, shares):
    """Each kind is a normal distribution of the groups' probabilities, and so is each group's likelihood."""
    groups = all_profiles(len(wrong).bit_length() - 1).astype(float)
    share, by_kind = groups.mean(axis=1), []
    heights = [share == 1, share > 0, share, share, (2 ** groups.sum(axis=1) - 1) / (len(groups) - 1), share]
    for kind, height in enumerate(np.array(heights, dtype=float)):
        leads, counts = groups - share[:, None], np.array([wrong, right])
        spread = row_evidence.LEAD_SD[kind] ** 2 * leads @ leads.T
        spread += np.diag(row_evidence.RESIDUAL_SD[kind] ** 2 * (share % 1 > 0))
        if kind < 2 or len(groups) == 2:
            counts, height, spread = counts @ np.eye(2)[height.astype(int)], np.arange(2.0), 0
        n, ends = counts.sum(axis=0), np.column_stack([1 - height, height])
        p, observed = (counts[1] + 1) / (n + 2), counts[1] / n
        variance = p * (1 - p) / n
        at_p = counts[1] @ np.log(p) + counts[0] @ np.log(1 - p)
        at_p -= scipy.stats.norm.logpdf(p, observed, variance**0.5).sum()
        spread = spread + row_evidence.END_SD**2 * ends @ ends.T + np.diag(variance)
        means = ends @ [row_evidence.GUESS_MEAN, row_evidence.TOP_MEAN]
        by_kind.append(at_p + scipy.stats.multivariate_normal.logpdf(observed, means, spread))
    return scipy.special.logsumexp(by_kind, b=shares)


def chain_with_known_profiles(weighted):
    """Its first item depends weakly on all three attributes, so that every row has some probability."""
    rng = np.random.default_rng(3)
    data = dcm.simulate("random", 700, k=3, n_items=9, missing=0.2, seed=1)
    responses = for_chains(Responses(data.responses.answers, weights=rng.uniform(0.5, 1.5, 700) if weighted else None))
    chain = QChain(responses, data.q.entries, RowPrior(np.ones((9, 3), dtype=bool), 3), rng)
    profiles = chain._sampler.profiles()
    answers = responses.answers.copy()
    answers[:, 0] = np.where(answers[:, 0] == 2, 2, rng.random(700) < 0.3 + profiles @ [0.2, 0.14, 0.12])
    responses = Responses(answers, weights=responses.weights)
    placed = chain._sampler.persons.profiles.copy()
    chain = QChain(responses, data.q.entries, RowPrior(np.ones((9, 3), dtype=bool), 3), rng)
    chain._sampler.persons.profiles[:] = placed
    row_draws.write_bits(chain._sampler.persons, chain._bits)
    return chain, responses, profiles


@pytest.mark.parametrize("weighted", [False, True])
def test_rows_are_drawn_from_their_exact_distribution_given_the_profiles(weighted):
    chain, responses, profiles = chain_with_known_profiles(weighted)
    chain.rows.log_prior[:] = [0, 0, -6, -9]
    candidates, expected = np.array(list(itertools.product((0, 1), repeat=3))[1:]), []
    for row in candidates:
        groups = profiles[:, row == 1] @ (1 << np.arange(row.sum()))
        weights = 1 if responses.weights is None else responses.weights
        counts = [np.bincount(groups, weights * (responses.answers[:, 0] == y)) for y in (0, 1)]
        expected.append(log_evidence(*counts, chain.rows.shares) + chain.rows.log_prior[row.sum()])
    expected, drawn = scipy.special.softmax(expected), []
    for key in range(6000):
        row_draws.draw_rows(chain._sampler.persons, chain._bits, chain.rows, 0, 1, key)
        drawn.append(chain.rows.entries[0] @ [4, 2, 1] - 1)
    assert np.sort(expected)[-2] > 0.04
    assert np.bincount(drawn, minlength=7) / 6000 == pytest.approx(expected, abs=0.025)
    assert chain.rows.sums[1, 0] / chain.rows.sums[0, 0] == pytest.approx(expected @ candidates, abs=0.02)


def test_the_codes_follow_the_rows_as_they_change():
    data = dcm.simulate("random", 300, k=4, n_items=16, missing=0.1, seed=2)
    start = np.roll(data.q.entries, 3, axis=0)
    chain = QChain(for_chains(data.responses), start, RowPrior(start < 2, 4), np.random.default_rng(0))
    chain.settle(8)
    entries, profiles = chain.rows.entries.astype(int), chain._sampler.profiles()
    groups = profiles @ (entries * 2.0 ** (entries.cumsum(axis=1) - 1)).T
    codes = chain._sampler.persons.codes.reshape(-1, 16, 256).transpose(0, 2, 1).reshape(-1, 16)[:300]
    assert (entries != start).any() and (codes == data.responses.answers * 2 ** entries.sum(axis=1) + groups).all()


def test_the_score_is_the_probability_of_each_answer_given_the_others():
    data = dcm.simulate("random", 3000, k=2, n_items=10, model="dina", missing=0.1, seed=4)
    held = RowPrior(np.zeros((10, 2), dtype=bool), 2)
    chain = QChain(for_chains(data.responses), data.q.entries, held, np.random.default_rng(0))
    chain.settle(30)
    success, answers = data.eta[data.q.groups_of(all_profiles(2))], data.responses.answers[:, None]
    each = np.choose(answers, [1 - success, success, 1])
    joint = each.prod(axis=2) * data.pi[0]
    exact = np.log(joint.sum(axis=1, keepdims=True) / (joint[..., None] / each).sum(axis=1)).sum(axis=1)
    scores = chain.keep(400).scores
    assert scores.mean() == pytest.approx(exact.mean(), abs=0.015) and np.corrcoef(scores, exact)[0, 1] > 0.98
