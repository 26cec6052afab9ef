"""What may be passed on tells nothing of a set of under five persons, neither directly nor by subtraction.

The rule is tested by changing all that is known of such persons: no number in the saved model may follow. The items
are fixed, so that the groups' estimates do not depend on each other.
"""

import json

import numpy as np
import pandas as pd
import pytest

import dcm

Q = pd.DataFrame([[1, 0], [0, 1]] * 5, [f"I{j}" for j in range(10)], ["add", "carry"])
ITEMS = pd.DataFrame({"item": Q.index, "guess": 0.15, "slip": 0.15})
EM = {"method": "em", "fixed": ITEMS}


def school(seed, n=200):
    rng = np.random.default_rng(seed)
    income = rng.normal(50, 10, n)
    profiles = rng.normal(size=(n, 2)) + (income[:, None] - 50) / 15 > 0
    frame = pd.DataFrame((rng.random((n, 10)) < 0.15 + 0.7 * (profiles @ Q.to_numpy().T)).astype(int), columns=Q.index)
    return frame.assign(income=income, school=rng.choice(["north", "south"], n), language=rng.choice(["a", "b"], n))


def numbers_in(path, without=("seconds", "iterations", "loglik", "objective", "starts", "marginal")):
    """All numbers of a saved model, but for those of the run and the log-likelihood of the whole sample."""

    def leaves(value):
        if isinstance(value, dict):
            return [x for key, own in value.items() if not any(word in key for word in without) for x in leaves(own)]
        if isinstance(value, list):
            return [leaf for own in value for leaf in leaves(own)]
        return [value] if isinstance(value, int | float) else []

    with np.load(path) as archive:
        stored = {name: array.tolist() for name, array in archive.items()}
        return np.array(leaves(stored | {"header": json.loads(archive["header"].tobytes())}), dtype=float)


def saved(fit, tmp_path):
    fit.save(tmp_path / "model.dcm")
    return numbers_in(tmp_path / "model.dcm")


def with_other_results(frame, count, answer):
    frame = frame.copy()
    frame.loc[: count - 1, Q.index] = answer
    frame.loc[: count - 1, "income"] += 20 * answer
    return frame


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("covariates", [None, ["income", "language"]])
def test_no_saved_number_follows_a_small_group(seed, covariates, tmp_path):
    frame, count, found = school(seed), 1 + seed, []
    frame.loc[: count - 1, "school"] = "home"
    for answer in (0, 1):
        data = with_other_results(frame, count, answer)
        options = {"attributes": "independent", "tolerance": 1e-6, "max_iterations": 300}
        found.append(saved(dcm.fit(data, Q, group="school", covariates=covariates, **EM, **options), tmp_path))
    np.testing.assert_allclose(*found, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("keyword", ["fixed", "start"])
@pytest.mark.parametrize("persons", [False, True])
def test_no_later_model_inherits_a_small_group(keyword, persons, tmp_path):
    frame, found = school(0), []
    frame.loc[0, "school"] = "home"
    for answer in (0, 1):
        first = dcm.fit(with_other_results(frame, 1, answer), Q, group="school", **EM)
        dcm.fit(school(1), Q, method="em", **{keyword: first}).save(tmp_path / "later.dcm", persons=persons)
        found.append(numbers_in(tmp_path / "later.dcm"))
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("options", [EM, {"fixed": ITEMS, "kept": 20}], ids=["em", "default"])
def test_a_whole_sample_of_under_five_is_withheld(options, tmp_path):
    scores = []
    for answer in (0, 1):
        dcm.fit(with_other_results(school(0, 3), 3, answer)[Q.index], Q, **options).save(tmp_path / "model.dcm")
        model = dcm.load(tmp_path / "model.dcm")
        assert model.mastery_rates()["rate"].isna().all() and "Mastery rates" not in model.summary()
        scores.append(model.score(school(1, 5)))
    pd.testing.assert_frame_equal(*scores)


@pytest.mark.parametrize("rare", ["0", "z"], ids=["the reference", "another"])
@pytest.mark.parametrize("options", [EM, {"fixed": ITEMS, "kept": 40}], ids=["em", "default"])
def test_a_rare_category_counts_with_the_commonest(rare, options, tmp_path):
    frame = with_other_results(school(2), 2, 1)
    frame.loc[:1, "language"] = rare = rare + "x"
    fit = dcm.fit(frame, Q, covariates=["income", "language"], **options)
    fit.save(tmp_path / "model.dcm")
    model, commonest = dcm.load(tmp_path / "model.dcm"), frame["language"].mode()[0]

    def prior(model, language):
        return model.score(frame.head(1).assign(language=language, **dict.fromkeys(Q.index, np.nan)), background=True)

    assert not np.allclose(prior(fit, rare), prior(fit, commonest), atol=0.02)
    np.testing.assert_allclose(prior(model, rare), prior(model, commonest), atol=1e-5)
    effects, whole = (own.covariate_effects().set_index("covariate")["estimate"] for own in (model, fit))
    assert effects.isna().groupby(level=0).all().sum() == (2 if rare == "0x" else 1)
    np.testing.assert_allclose(effects["income"], whole["income"])
    np.testing.assert_allclose(model.mastery_rates()["rate"], fit.mastery_rates()["rate"], atol=0.03)
    assert any("left out" in note for note in model.notes)
    # The covariates' distribution no longer ties the category to its members' incomes.
    covariates = model.model.covariates
    points, shares = covariates.supports[0]
    raw = points * covariates.scale + covariates.centre
    indicator = raw[:, -1] if rare == "zx" else 1 - raw[:, 1:].sum(axis=1)
    assert abs(shares @ (indicator * raw[:, 0]) / (shares @ indicator) - frame["income"][:2].mean()) > 10


def test_the_other_groups_are_scored_as_before_and_no_note_or_total_tells_of_a_small_one():
    frame = school(3)
    frame.loc[0, ["school", "income", *Q.index[::2]]] = ["home", 500, *[np.nan] * 5]
    fit = dcm.fit(frame, Q, group="school", covariates="income", method="em", attributes="pairwise")
    shown = fit.without_small_groups()
    before, after = (own.score(frame[1:], group="school", background=True) for own in (fit, shown))
    np.testing.assert_allclose(after, before, atol=1e-9)
    assert "'home'" in " ".join(fit.notes) and "'home'" not in " ".join(shown.notes)
    assert shown.item_fit()[["observed", "expected"]].isna().all(axis=None)
    pd.testing.assert_series_equal(shown.pair_fit()["p_value"], fit.pair_fit()["p_value"])
