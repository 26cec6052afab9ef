"""The field's other estimators as users meet them: constraints, saved models, the command line, and refusals."""

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.api.fit_keywords import checked
from dcm.api.warm_up import warm_up
from dcm.cli import main
from dcm.estimators.size import Size

SHORT = {"burn_in": 60, "kept": 80}
METHODS = {"vb": {}, "gibbs": SHORT, "stem": SHORT, "npc": {}, "gnpc": {}}


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k4_j32", n=400, model="dina", correlation=0.3, seed=1)


def truth(data):
    return data.success_probabilities().set_axis(["item", "group", "estimate"], axis=1)


@pytest.mark.parametrize("method", METHODS)
def test_constraints_hold_and_a_saved_model_scores_alike(data, method, tmp_path):
    rng, q = np.random.default_rng(0), data.q
    answers = np.where(rng.random((400, 32)) < 0.1, np.nan, np.asarray(data.responses))
    answers[0], group = np.nan, np.arange(400) % 2
    anchors = truth(data).query("item in @q.items[:3]")
    tied = [j for j in range(3, 32) if q.entries[j].sum() == 2][:2]
    options = {"fixed": anchors, "tied": [[q.items[j] for j in tied]], "prior": {"guess": (2, 6)}, "monotone": True}
    options |= {"weights": rng.lognormal(0, 0.4, 400), "group": group} | METHODS[method]
    fit = dcm.fit(answers, q, method=method, **options)
    by_item = np.split(fit.eta, q.offsets[1:-1])
    assert fit.eta[: q.offsets[3]] == pytest.approx(data.eta[: q.offsets[3]])
    assert by_item[tied[0]] == pytest.approx(by_item[tied[1]])
    assert all(own[0] <= own.min() + 1e-12 and own[-1] >= own.max() - 1e-12 for own in by_item)
    assert (fit.classify().to_numpy() == data.profiles).mean() > 0.88
    assert fit.mastery(background=True).to_numpy()[0] == pytest.approx(fit.mastery_rates()["rate"][:4], abs=1e-5)
    fit.save(tmp_path / "model.dcm")
    scored = dcm.load(tmp_path / "model.dcm").score(answers[::-1], group=group[::-1], background=True)
    assert scored.to_numpy()[::-1] == pytest.approx(fit.mastery(background=True).to_numpy())
    warm_up(checked({"method": method}), Size(4, 400, 32))


@pytest.mark.parametrize("method", ["vb", "gibbs", "stem", "gnpc"])
def test_a_start_is_used(data, method):
    table = truth(data)
    brief = {"burn_in": 0, "kept": 4} if METHODS[method] else {"max_iterations": 1}
    good, poor = (
        dcm.fit(data.responses, data.q, method=method, start=start, **brief)
        for start in (table, table.assign(estimate=0.5))
    )
    good, poor = (fit.solution.trace[0, 0, : len(fit.eta)] if METHODS[method] else fit.eta for fit in (good, poor))
    assert np.abs(good - data.eta).mean() < np.abs(poor - data.eta).mean()


@pytest.mark.parametrize("method", ["vb", "gnpc"])
def test_the_command_line_writes_a_report(data, method, tmp_path, monkeypatch):
    pd.DataFrame(np.asarray(data.responses), columns=data.q.items).to_csv(tmp_path / "y.csv", index=False)
    data.q.to_frame().to_csv(tmp_path / "q.csv")
    words = ["fit", tmp_path / "y.csv", tmp_path / "q.csv", "--out", tmp_path / "out", "--method", method]
    monkeypatch.setattr("sys.argv", ["dcm", *map(str, words)])
    with pytest.raises(SystemExit) as stop:
        main()
    assert not stop.value.code
    assert f"method {method}" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "vb", "model": "llm"}, "model llm has none"),
        ({"method": "vb", "attributes": "pairwise"}, "attributes pairwise has none"),
        ({"method": "gnpc", "attributes": "higher_order"}, "assumes no distribution"),
    ],
)
def test_what_cannot_be_done_is_refused(data, options, reason):
    with pytest.raises(dcm.InputError, match=reason):
        dcm.fit(data.responses, data.q, **options)


def test_steps_that_need_a_likelihood_say_so(data):
    fit = dcm.fit(data.responses, data.q, method="npc")
    for step in (fit.model_fit, fit.accuracy, fit.intervals, fit.mastery_rate_intervals):
        with pytest.raises(dcm.InputError, match="no likelihood"):
            step()
    assert (fit.bootstrap(10).mastery_rates["se"] > 0).all()


def test_vb_notes_a_prior_that_outweighs_the_persons(data):
    for shape, noted in ((1, False), (30, True)):
        notes = dcm.fit(data.responses, data.q, method="vb", class_prior=shape).notes
        assert any("outweighs" in note for note in notes) == noted


def test_stem_averages_to_the_mode_that_em_finds(data):
    options = {"model": "dina", "attributes": "higher_order", "prior": (1.5, 1.5)}
    stem, em = (dcm.fit(data.responses, data.q, method=method, **options) for method in ("stem", "em"))
    assert stem.converged and stem.eta == pytest.approx(em.eta, abs=0.005)
    assert stem.pi == pytest.approx(em.pi, abs=0.005)


@pytest.mark.parametrize("model", ["acdm", "llm", "rrum"])
def test_samplers_recover_additive_items_among_25_attributes(model):
    data = dcm.simulate("random", k=25, n_items=125, n=1500, model=model, correlation=0.3, seed=2)
    for method in ("mh", "emhrm", "gibbs", "stem"):
        own = {"mh": {"chains": 1}, "gibbs": {"chains": 1}, "emhrm": {"max_iterations": 20}}.get(method, {})
        fit = dcm.fit(data.responses, data.q, method=method, model=model, burn_in=110, kept=60, **own)
        assert np.sqrt(np.mean((fit.eta - data.eta) ** 2)) < 0.03
        assert np.abs(np.mean(fit.eta - data.eta)) < 0.01
    for method in ("vb", "npc", "gnpc"):
        with pytest.raises(dcm.InputError, match="K = 25 is too large"):
            dcm.fit(data.responses, data.q, method=method)


@pytest.mark.parametrize(
    "options", [{"method": "vb"}, {"method": "npc"}, {"method": "gnpc"}, {"method": "gibbs", "weights": [1, 2] * 30}]
)
def test_methods_that_assume_right_and_wrong_answers_refuse_options(options):
    rows = [(item, option, 1, int(option == "A")) for item in ("I1", "I2", "I3") for option in "AB"]
    q = pd.DataFrame(rows, columns=["item", "option", "add", "carry"])
    answers = pd.DataFrame(np.random.default_rng(0).choice(list("ABC"), (60, 3)), columns=["I1", "I2", "I3"])
    with pytest.raises(dcm.InputError, match="takes only right and wrong answers"):
        dcm.fit(answers, q, key=dict.fromkeys(answers, "A"), **options)
