"""No number is claimed that the data do not determine, and what is amiss is named."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.engines.posterior import interface
from dcm.inference.checks import pair_fit

Q = np.array([[1, 0], [0, 1]] * 5 + [[1, 1]] * 2)
BOTH = pytest.mark.parametrize("options", [{"method": "em"}, {"kept": 200}], ids=["em", "default"])


def note_on(fit, words):
    return "".join(note for note in fit.notes if words in note)


@pytest.fixture(scope="module")
def melab(reference_data):
    return pd.read_csv(reference_data / "melab/responses.csv"), pd.read_csv(reference_data / "melab/q.csv")


@BOTH
@pytest.mark.parametrize("unasked", [["c"], ["a"], ["a", "c"]])
def test_a_group_that_was_not_asked_of_an_attribute_is_left_out(unasked, options):
    answers, groups = np.asarray(dcm.simulate(Q, n=600, seed=1).responses), np.resize(["a", "b", "c"], 600)
    answers[np.ix_(np.isin(groups, unasked), Q[:, 0] > 0)] = np.nan
    fit = dcm.fit(answers, Q, group=groups, **options)
    rates = fit.mastery_rate_intervals().query("attribute == 'A1'").set_index("group")
    first, second = fit.compare_groups().itertuples()
    assert rates.index[rates["rate"].isna()].tolist() == unasked and second.df == 2 and not second.note
    assert first.df == 2 - len(unasked) and repr(unasked[-1]) in first.note
    if first.df:
        known = rates.dropna()
        assert (first.gap, first.highest) == (pytest.approx(np.ptp(known["rate"])), known["rate"].idxmax())
        assert first.statistic == pytest.approx(first.gap**2 / (known["se"] ** 2).sum(), rel=0.25)
    else:
        assert np.isnan([first.gap, first.p_value]).all() and not first.highest
    assert repr(unasked[-1]) in note_on(fit, "'A1' is not estimable") and "nan" not in fit.summary().lower()


def test_a_rate_that_q_cannot_identify_is_not_printed_and_has_no_accuracy(tmp_path):
    q = np.array([[1, 0]] * 5 + [[0, 1]])
    fit = dcm.fit(dcm.simulate(q, n=1000, groups=1, seed=1).responses, q, method="em")
    assert fit.mastery_rate_intervals()["rate"].isna().tolist() == [False, True]
    table = fit.accuracy()
    assert table["accuracy"].isna().tolist() == (table["note"] != "").tolist() == [False, True, True]
    assert fit.accuracy(by="profile")["accuracy"].isna().all()
    fit.save(tmp_path / "model.dcm")
    assert "A2 not estimable" in " ".join(dcm.load(tmp_path / "model.dcm").summary().split())


@BOTH
def test_an_attribute_without_answers_has_no_accuracy(options):
    answers = np.asarray(dcm.simulate(Q, n=300, seed=1).responses)
    answers[:, Q[:, 1] > 0] = np.nan
    assert dcm.fit(answers, Q, **options).accuracy()["accuracy"].isna().tolist() == [False, True, True]


@pytest.mark.parametrize("method", ["em", "search"])
def test_melab_in_part_claims_no_accuracy_for_attributes_that_copy_an_item(melab, method):
    table = dcm.fit(melab[0].iloc[:1000, :15], melab[1].iloc[:15], method=method).accuracy()
    assert table.loc[table["accuracy"].isna(), "attribute"].tolist() == ["skill2", "skill3", "(profile)"]


def test_flawless_items_keep_their_accuracy():
    data = dcm.simulate(Q, n=100, quality=0.99, seed=1)
    assert (dcm.fit(data.responses, Q, method="em").accuracy()["accuracy"] > 0.98).all()


@pytest.mark.parametrize("method", ["em", "search"])
def test_melab_without_monotonicity_is_upright_and_names_what_falls(melab, method):
    fit = dcm.fit(*melab, method=method, monotone=False)
    assert fit.mastery_rates()["rate"][1] == pytest.approx(0.393, abs=0.002)
    assert note_on(fit, "Far from monotone").endswith("on 'I10', 'I15', 'I16', 'I18'.")


@pytest.mark.parametrize("information", ["observed", "sandwich"])
def test_errors_exist_at_a_maximum_on_constraints(melab, information):
    fit = dcm.fit(*melab, method="search")
    ratios = fit.intervals(information=information).se / fit.intervals(information="expected").se
    assert np.isfinite(ratios).all() and 0.9 < np.median(ratios) < 1.25


@pytest.mark.parametrize("options", [{"method": "em"}, {"method": "em", "monotone": False}, {"kept": 200}])
def test_reversed_and_flat_items_are_named(options):
    answers = np.asarray(dcm.simulate(Q, n=1500, correlation=0.3, seed=2).responses)
    clean = dcm.fit(answers, Q, **options)
    assert not any(note_on(clean, words) for words in ("reversed", "hardly better", "Far from", "missing"))
    answers[:, 2], answers[:, 5] = 1 - answers[:, 2], np.random.default_rng(0).random(1500) < 0.5
    fit = dcm.fit(answers, Q, **options)
    assert "on 'I3':" in note_on(fit, "reversed") and "on 'I6':" in note_on(fit, "hardly better")


def test_missing_answers_and_idle_persons_are_counted():
    answers, weights = np.asarray(dcm.simulate(Q, n=403, seed=1).responses), np.repeat([1, 0], [401, 2])
    answers[:200, 0], answers[400] = np.nan, np.nan
    fit = dcm.fit(answers, Q, weights=weights, method="em")
    assert note_on(fit, "1 person gave no answers") and note_on(fit, "2 persons had a weight of 0")
    assert "4.2% of the answers are missing" in fit.summary() and not note_on(fit, "by chance")
    test = fit.model_fit()
    assert test.persons == pytest.approx((12 * 200 + 66 * 400) / 78) and "N = 369" in test.note


def test_only_nested_models_get_a_test():
    data, chain = dcm.simulate(Q, n=600, groups=2, seed=1), [("A1", "A2")]

    def fit(group=None, **options):
        return dcm.fit(np.asarray(data.responses), Q, group=group, **{"method": "em", "model": "dina"} | options)

    def is_nested(small, large):
        return dcm.compare(small, large)["against"].iloc[0] != ""

    apart = {"attributes": "independent", "model": "gdina"}
    assert not is_nested(fit(hierarchy=chain, **apart), fit(**apart))
    assert not is_nested(fit(attributes="independent"), fit(hierarchy=chain, **apart))
    assert not is_nested(fit(hierarchy=chain), fit(hierarchy=[("A2", "A1")], model="gdina"))
    assert not is_nested(fit(), fit(model="gdina", bound=0.04)) and is_nested(fit(bound=0.04), fit(model="gdina"))
    halves, thirds, quarters = (fit(np.arange(600) % count) for count in (2, 3, 4))
    assert is_nested(halves, quarters) and not is_nested(halves, thirds)
    first = fit().success_probabilities().query("item == 'I1'")
    held, falling = fit(fixed=first), fit(fixed=first.assign(estimate=[0.6, 0.4]))
    assert is_nested(held, fit()) and not is_nested(falling, fit())
    assert not is_nested(held, fit(model="gdina", fixed=first.assign(estimate=[0.3, 0.7])))
    assert is_nested(fit(tied=[("I1", "I3")]), fit()) and not is_nested(fit(), fit(model="gdina", tied=[("I1", "I3")]))


def test_pairs_in_blocks_are_the_same_and_too_many_are_not_listed(monkeypatch):
    data = dcm.simulate(Q, n=400, groups=2, missing=0.2, seed=1)
    whole = dcm.fit(data.responses, Q, method="em")
    expected = whole.pair_fit(), whole.item_fit(), whole.model_fit()
    monkeypatch.setattr(interface, "_BLOCK_CELLS", 60)
    fit = dcm.fit(data.responses, Q, method="em")
    pd.testing.assert_frame_equal(fit.pair_fit(), expected[0])
    assert (fit.model_fit().m2, fit.model_fit().srmsr) == pytest.approx((expected[2].m2, expected[2].srmsr))
    monkeypatch.setattr(pair_fit, "MAX_LISTED_PAIRS", 10)
    fit = dcm.fit(data.responses, Q, method="em")
    pd.testing.assert_frame_equal(fit.item_fit(), expected[1])
    with pytest.raises(dcm.InputError, match="66 pairs"):
        fit.pair_fit()


def test_memory_does_not_grow_with_groups_times_items_squared():
    data = dcm.simulate(np.tile(np.eye(2, dtype=int), (100, 1)), n=1200, quality=0.3, seed=1)
    groups = {"groups": np.arange(1200) % 60, "group_names": tuple(map(str, range(60)))}
    fit = dcm.fit(replace(data.responses, **groups), data.q, method="em")
    fit.mastery(), dcm.fit(data.responses.answers[:50, :6], Q[:6], method="em").intervals()
    tracemalloc.start()
    fit.item_fit(), fit.model_fit(), fit.intervals(information="observed")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # a matrix of pairs or of scores for each group would take 77 MB
