"""Coded options and learnt distractors, against multinomial sums and data drawn with plain NumPy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, logsumexp

import dcm
from dcm.data import all_profiles, read_data, read_q
from dcm.data.answer_chains import AnswerChains
from dcm.data.sparse_log import Log
from dcm.model.items import distractor_prior
from dcm.model.items.option_chances import option_chances, option_slopes

ROWS = np.array([[1, 0], [0, 1], [1, 1]] * 3)
ITEMS = [f"I{j + 1}" for j in range(len(ROWS))]
Q = pd.DataFrame(ROWS, pd.Index(ITEMS, name="item"), ["add", "carry"])
KEYED = {"key": "A" * len(ITEMS), "options": True}
# A is right. In an item that needs both attributes, B shows that one can only carry, and C that one can only add.
CODED = pd.DataFrame(
    [(item, "A", *row) for item, row in zip(ITEMS, ROWS, strict=True)]
    + [(item, *row) for item in ITEMS[2::3] for row in (("B", 0, 1), ("C", 1, 0), ("D", 0, 0))],
    columns=["item", "option", "add", "carry"],
)


def draw(n, telling, seed=0):
    """A wrong answer is B with the extra chance `telling` if add is lacking, or else C if carry is."""
    rng = np.random.default_rng(seed)
    profiles = rng.integers(2, size=(n, 2))
    lacks = (1 - profiles[:, None]) * ROWS
    pointed = np.select([lacks[..., 0] > 0, lacks[..., 1] > 0], [1, 2], 0)
    anyhow = rng.choice([1, 2, 3], pointed.shape, p=[0.2, 0.3, 0.5])
    wrong = np.where((pointed > 0) & (rng.random(pointed.shape) < telling), pointed, anyhow)
    chosen = np.where(rng.random(pointed.shape) < np.where(pointed > 0, 0.3, 0.7), 0, wrong)
    return profiles, pd.DataFrame(np.array(list("ABCD"))[chosen], columns=ITEMS).mask(rng.random(chosen.shape) < 0.05)


@pytest.fixture(scope="module")
def answers():
    return draw(1500, 0.8)[1]


@pytest.fixture(scope="module")
def learnt(answers):
    return dcm.fit(answers, Q, method="em", **KEYED)


@pytest.fixture(scope="module")
def coded(answers):
    return dcm.fit(answers, CODED, method="em")


@pytest.mark.parametrize("name", ["learnt", "coded"])
def test_the_likelihood_is_that_of_the_chosen_options(name, answers, request):
    fit = request.getfixturevalue(name)
    table = fit.option_probabilities()
    chances, joint = table.set_index(["item", "group", "option"])["estimate"].sort_index(), fit.pi[0]
    for item, row in zip(ITEMS, ROWS, strict=True):
        groups = ["".join(map(str, profile[row > 0])) for profile in all_profiles(2)]
        joint = joint * np.transpose([answers[item].map(chances[item, group]).fillna(1) for group in groups])
    assert np.log(joint.sum(axis=1)).sum() == pytest.approx(fit.loglik, abs=1e-6)
    assert np.allclose(fit.mastery(), joint / joint.sum(axis=1, keepdims=True) @ all_profiles(2), atol=1e-5)
    assert np.allclose(table.groupby(["item", "group"])["estimate"].sum(), 1)
    assert np.allclose(table[table["right"]]["estimate"], fit.success_probabilities()["estimate"])
    assert fit.n_parameters == 3 * (6 * 2 + 3 * 4) + 3


def test_groups_with_one_ideal_option_choose_alike(answers):
    fewer = CODED[(CODED["item"] != "I3") | (CODED["option"] != "B")]
    table = dcm.fit(answers, fewer, method="em").option_probabilities().query("item == 'I3'")
    chances = table.pivot(index="option", columns="group", values="estimate")
    assert chances["00"].equals(chances["01"].rename("00")) and chances["10"].idxmax() == "C"


def test_telling_options_raise_the_defaults_accuracy_and_idle_ones_are_left_alone():
    profiles, table = draw(600, 0.8)
    plain, with_options = (dcm.fit(table, Q, key=KEYED["key"], options=own, threads=1) for own in (False, True))
    before, after = ((fit.classify() == profiles).all(axis=1).mean() for fit in (plain, with_options))
    assert after > before + 0.15
    assert with_options.accuracy()["accuracy"].iloc[-1] == pytest.approx(after, abs=0.04)
    idle = dcm.fit(draw(150, 0)[1], Q, threads=1, **KEYED).option_probabilities().query("not right")
    among_wrong = idle["estimate"] / idle.groupby(["item", "group"])["estimate"].transform("sum")
    assert among_wrong.groupby([idle["item"], idle["option"]]).std().mean() < 0.02  # Unshrunk, it would be near 0.1.


def test_the_draws_of_the_prior_have_their_exact_distribution():
    """One item with three wrong options and two pools, whose posterior is summed over a grid."""
    chosen = np.array([[9, 2, 3], [2, 6, 4]])
    share = (np.arange(120) + 0.5) / 120
    m = np.array([(a, b, 1 - a - b) for a in share for b in share if a + b < 1])
    shapes = distractor_prior._WEIGHTS[:, None, None, None] * m[:, None]
    evidence = (gammaln(shapes + chosen) - gammaln(shapes)).sum(axis=3)
    evidence += gammaln(shapes.sum(axis=3)) - gammaln((shapes + chosen).sum(axis=3))
    weights = evidence.sum(axis=2) + np.log(distractor_prior._WEIGHT_SHAPES)[:, None]
    means = (shapes + chosen) / (shapes + chosen).sum(axis=3, keepdims=True)
    exact = np.einsum("km,kmgo->go", np.exp(weights - logsumexp(weights)), means)

    cells = distractor_prior.DistractorCells(np.arange(4), np.array([0, 0, 1, 1]), np.zeros(4, dtype=int))
    chain = distractor_prior.DistractorDraws(cells, np.random.default_rng(0))
    counts = np.array([[9, 2, 2, 6], [5, 10, 3, 4]])
    p = np.array([chain.draw(counts) for _ in range(6000)])
    assert np.allclose([p[:, :2].mean(axis=0), ((1 - p[:, :2]) * p[:, 2:]).mean(axis=0)], exact.T[:2], atol=0.02)


def test_em_never_lowers_the_posterior(answers):
    fits = [dcm.fit(answers[:200], Q, method="em", accelerate=False, max_iterations=n, **KEYED) for n in range(1, 12)]
    assert (np.diff([fit.solution.objective for fit in fits]) > 0).all()


def test_errors_of_options(learnt, coded):
    q, eta = learnt.q, learnt.eta
    moved = [option_chances(q, eta + 1e-7 * step)[0] - option_chances(q, eta)[0] for step in np.eye(len(eta))]
    assert np.allclose(np.transpose(moved) / 1e-7, option_slopes(q, eta).toarray(), atol=1e-5)
    table = coded.option_probabilities(se=True)
    assert np.allclose(table[table["right"]]["se"], coded.success_probabilities(se=True)["se"])
    assert ((table["lower"] < table["estimate"]) & (table["estimate"] < table["upper"])).all()


def test_a_wrong_key_is_named(answers, learnt):
    assert not [note for note in learnt.notes if "key" in note and "position" not in note]
    notes = dcm.fit(answers, Q, method="em", key="AAAAAAAAD", options=True).notes
    (note,) = [note for note in notes if "likely wrong" in note]
    assert "'I9'" in note and "it is 'D', but its option 'A'" in note


def test_tests_of_fit_accept_the_true_model_and_speak_of_items(learnt):
    assert learnt.model_fit().p_value > 0.01 and learnt.model_fit().srmsr < 0.03
    for table in (learnt.item_fit(), learnt.guess_slip(), learnt.select_models()):
        assert table["item"].tolist() == ITEMS
    assert learnt.person_fit()["answered"].max() == len(ITEMS) and "option B" not in learnt.summary()


def test_a_saved_model_knows_its_key_and_scores_any_option(learnt, coded, answers, tmp_path):
    for fit in (learnt, coded):
        fit.save(tmp_path / "model.dcm")
        saved = dcm.load(tmp_path / "model.dcm")
        assert np.allclose(saved.score(answers.map(str.lower, na_action="ignore")), fit.mastery())
        assert saved.option_probabilities().equals(fit.option_probabilities())
        assert pickle.loads(pickle.dumps(fit.model)).items.models == fit.model.items.models
        assert np.allclose(dcm.fit(answers, fit.q, method="em", fixed=fit).eta, fit.eta)
    telling, unknown, right = (learnt.score({"I1": option})["add"].item() for option in "BEA")
    assert telling < unknown < right
    with pytest.raises(dcm.InputError, match="'I1' has the key 'B', but in the model it has 'A'"):
        learnt.score(answers, key="B" * len(ITEMS))


def test_options_go_with_steps_occasions_and_a_long_table(answers):
    table = answers[:400].assign(I1=np.arange(400) % 3, id=np.arange(400) // 2, time=np.arange(400) % 2)
    reading = {"key": dict.fromkeys(ITEMS[1:], "A") | {"I2": "A|D"}, "options": True, "partial_credit": True}
    wide, q = read_data(table, Q, id="id", time="time", **reading)
    assert q.items[:6] == (
        "I1 step 1 at 0",
        "I1 step 2 at 0",
        "I2 at 0",
        "I2 option B at 0",
        "I3 at 0",
        "I3 option B at 0",
    )
    long = table.melt(["id", "time"]).dropna()
    assert np.array_equal(
        read_data(long, Q, long=("id", "variable", "value"), time="time", **reading)[0].answers, wide.answers
    )
    again = q.coding.label_answers(wide.answers)
    assert again[ITEMS[2:]].fillna("").to_numpy().tolist() == table[ITEMS[2:]].fillna("").to_numpy().tolist()


def test_a_log_gets_the_same_columns_as_a_matrix():
    rng, chains = np.random.default_rng(0), AnswerChains(np.array([3, 1, 2, 1]), np.array([True, False, True, True]))
    chosen = rng.integers(-1, [4, 2, 3, 2], (200, 4))
    scored = np.where(rng.random(chosen.shape) < 0.3, 2, chosen == 0).astype(np.uint8)
    chosen[scored == 2] = -1
    matrix = chains.with_choices(scored, chosen)
    log = chains.with_choices(Log.of(*np.indices(scored.shape).reshape(2, -1), scored.ravel(), scored.shape), chosen)
    assert np.array_equal(log, matrix) and np.array_equal(chains.with_unreached(log), chains.with_unreached(matrix))
    assert np.array_equal(chains.choices(matrix)[:, [0, 2]], chosen[:, [0, 2]])


def test_rare_free_text_is_wrong_and_no_option():
    table = pd.DataFrame({"I1": ["Paris"] * 9 + ["Lyon"] * 6 + ["Nice"] * 5 + ["ask my mum, Jo"]})
    responses, q = read_data(table, {"I1": ["maps"]}, key={"I1": "Paris"}, options=True)
    assert q.coding.options == (("Paris", "Lyon", "Nice"),) and responses.answers[-1].tolist() == [0, 2]


def test_the_key_of_coded_options(answers):
    tie = CODED[(CODED["item"] != "I3") | (CODED["option"] != "A")]
    assert read_data(answers, tie, key=dict.fromkeys(ITEMS, "A") | {"I3": "B"})[1].coding.key["I3"] == "B"
    assert read_q(CODED.sample(frac=1, random_state=0)).coding.key == dict.fromkeys(ITEMS, "A")
    for q, reading, message in (
        (tie, {}, "no one option of 'I3' shows the most attributes"),
        (CODED, {"key": "D" * 9}, "'I1' has the key 'D', but Q has rows for its options 'A'"),
        (pd.concat([CODED, CODED[:1]]), {}, "this option of 'I1' is also in row 1"),
        (CODED.assign(step=1), {}, "a column of steps and one of options"),
        (CODED.assign(carry=0), {}, "no row of item 'I2', 'I5', 'I8' has an attribute"),
    ):
        with pytest.raises(dcm.InputError, match=message):
            read_data(answers, q, **reading)
    with pytest.raises(dcm.InputError, match="the right ones as `key`"):
        read_data((answers == "A").astype(int), Q, options=True)
    with pytest.raises(dcm.InputError, match="from right and wrong answers"):
        dcm.learn_q(answers, **KEYED)


def test_a_key_of_several_marks_scores_one_person(answers):
    table, key = answers.assign(I1=answers["I1"].replace("A", "AC")), dict.fromkeys(ITEMS, "A") | {"I1": "AC"}
    fit = dcm.fit(table, Q, key=key, options=True, method="em")
    wrong, right, reordered = (fit.score({"I1": x}, letter_order="ignored")["add"].item() for x in ("B", "AC", "CA"))
    assert wrong < right == reordered


@pytest.mark.parametrize("design", [{"q": Q, "options": 4}, {"q": CODED}])
def test_simulated_options_are_recovered(design):
    data = dcm.simulate(n=6000, missing=0.1, seed=1, **design)
    fit = dcm.fit(data.to_frame(), data.q, method="em")
    assert np.abs(option_chances(fit.q, fit.eta)[0] - option_chances(data.q, data.eta)[0]).mean() < 0.012
    assert np.array_equal(dcm.simulate(from_fit=fit, n=10).eta, fit.eta)


def test_sim10options(reference_data):
    folder = reference_data / "sim10options"
    reference = json.loads((folder / "reference.json").read_text())["dina"]
    fit = dcm.fit(folder / "responses.csv", folder / "q.csv", method="em")
    assert fit.loglik == pytest.approx(reference["loglik"], abs=0.01) and fit.n_parameters == reference["n_parameters"]
