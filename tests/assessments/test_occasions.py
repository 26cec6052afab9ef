import sys

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.cli import main
from dcm.data import read_data
from dcm.inference.errors import statistics

EM = {"method": "em", "model": "dina"}
WAVES = {"id": "id", "time": "wave"}


@pytest.fixture(scope="module")
def data(survey):
    return survey(4, n=900, top=1).drop(index=range(850, 1000))


@pytest.fixture(scope="module")
def fit(data, q):
    return dcm.fit(data, q, attributes="saturated", **WAVES, **EM)


def test_it_is_the_wide_model_with_tied_items(fit, data, q):
    wide = data.pivot(index="id", columns="wave", values=list(q.index)).swaplevel(axis=1)[["pre", "post"]]
    tied = [(f"I{j}", f"I{j + 10}") for j in range(1, 11)]
    twin = dcm.fit(wide.to_numpy(), np.kron(np.eye(2), q), attributes="saturated", tied=tied, **EM)
    assert fit.loglik == pytest.approx(twin.loglik, abs=1e-4) and fit.n_parameters == 20 + 15
    assert len(fit.success_probabilities()) == 24 and list(fit.mastery())[1:3] == ["carry at pre", "add at post"]
    classes = twin.class_probabilities()
    joint = classes.groupby([classes["profile"].str[0], classes["profile"].str[2]])["probability"].sum().unstack()
    row = fit.transitions().iloc[0]
    assert row["gain"] == pytest.approx(joint.loc["0", "1"] / joint.loc["0"].sum(), abs=1e-4)
    assert row["loss"] == pytest.approx(joint.loc["1", "0"] / joint.loc["1"].sum(), abs=1e-4)


@pytest.mark.parametrize("options", [EM, {"kept": 300}, {"method": "emhrm"}, {"jackknife": True} | EM])
def test_all_kinds_of_errors_agree(fit, data, q, options):
    if "jackknife" in options:
        options = options | {"jackknife": (data["id"] // 2 % 90, data["id"] % 2)}
    ours, exact = dcm.fit(data, q, **WAVES, **options).transitions(), fit.transitions()
    for name, true in (("gain", 0.4), ("loss", 0.1)):
        assert (np.abs(ours[name] - true) < 3 * ours[f"{name}_se"]).all()
        assert (np.abs(ours[name] - exact[name]) < 0.5 * exact[f"{name}_se"]).all()
        assert ours[f"{name}_se"].to_numpy() == pytest.approx(exact[f"{name}_se"].to_numpy(), rel=0.25)


@pytest.mark.parametrize("method", ["vb", "npc"])
def test_methods_without_regressions_keep_their_classes(fit, data, q, method):
    other = dcm.fit(data, q, method=method, model="dina", **WAVES)
    assert other.options.attributes == "saturated"
    assert other.transitions()["gain"].to_numpy() == pytest.approx(fit.transitions()["gain"].to_numpy(), abs=0.12)


def test_simulated_populations_match_listed_ones(data, q, monkeypatch):
    def tables():
        fit = dcm.fit(data, q, covariates="ses", kept=200, **WAVES)
        return fit.transitions()[["gain", "loss", "gain_se", "loss_se"]], fit.covariate_effects()[["estimate", "se"]]

    listed = tables()
    monkeypatch.setattr(statistics, "_MOST_LISTED_ATTRIBUTES", 0)
    for simulated, exact, tolerance in zip(tables(), listed, (0.004, 0.015), strict=True):
        values, errors = np.split(np.array([simulated, exact]), 2, axis=2)
        assert not simulated.equals(exact)
        assert np.allclose(*values, atol=tolerance) and np.allclose(*errors, rtol=0.15)


def test_a_row_per_answer_gives_the_same(fit, data, q):
    long = data.melt(["id", "wave"], list(q.index)).sample(frac=1, random_state=0)
    responses, _ = read_data(long, q, long=("id", "variable", "value"), time="wave")
    assert np.array_equal(responses.answers[np.argsort(responses.ids)], fit.responses.answers)


@pytest.mark.parametrize(
    "names", [("9", "10"), ("Wave 9", "wave 10"), ("2023-09-01", "2024-03-01"), ("Pretest", "Posttest")]
)
def test_occasions_are_ordered_by_their_names(data, q, names):
    renamed = data.assign(wave=np.where(data["wave"] == "pre", *names))[::-1]
    assert read_data(renamed, q, **WAVES)[1].coding.occasions == names


def test_refusals(fit, data, q):
    seasons = data.assign(wave=np.where(data["wave"] == "pre", "winter", "spring"))
    assert read_data(seasons, q, occasions=["winter", "spring"], **WAVES)[1].coding.occasions == ("winter", "spring")
    for frame, options, message in (
        (seasons.sort_values("wave"), WAVES, "List them from first to last in `occasions`"),
        (pd.concat([data, data[:1]]), WAVES, "occasion is also in row 1"),
        (data, {"time": "wave"}, "give `id` too"),
        (data[:5], WAVES, "only the occasion 'pre'"),
        (data, WAVES | {"group": "wave"}, "must be alike in all of their rows"),
    ):
        with pytest.raises(dcm.InputError, match=message):
            read_data(frame, q, **options)
    with pytest.raises(dcm.InputError, match="within one occasion"):
        fit.validate_q()
    with pytest.raises(dcm.InputError, match="give their column as `time`"):
        fit.score(data)


def test_options_name_the_items_and_attributes_of_one_occasion(fit, data, q):
    held = dcm.fit(data, q, fixed=fit, hierarchy=[("add", "carry")], attributes="saturated", **WAVES, **EM)
    assert held.n_parameters == 3 * 3 - 1
    assert dcm.fit(data, q, method="em", model=["dina"] * 9 + ["gdina"], **WAVES).model.items.n_parameters == 22


def test_everything_together_from_files_to_a_report(survey, q, tmp_path, monkeypatch):
    frame = survey(5, n=1500, spread=0.3)
    for booklet in range(2):
        frame.loc[frame["id"] % 2 == booklet, [f"I{j}" for j in (4 + booklet, 7 + booklet)]] = np.nan
    frame.drop(index=range(0, 3000, 11)).to_csv(tmp_path / "answers.csv", sep=";", decimal=",", index=False)
    q.to_csv(tmp_path / "q.csv")
    flags = ["--time", "wave", "--partial-credit", "--cluster", "school", "--covariates", "ses", "--kept", "200"]
    out, files = tmp_path / "out", [str(tmp_path / name) for name in ("answers.csv", "q.csv")]
    monkeypatch.setattr(sys, "argv", ["dcm", "fit", *files, *flags, "--out", str(out)])
    with pytest.raises(SystemExit, match="0"):
        main()
    moves, effects = (pd.read_csv(out / f"{name}.csv") for name in ("transitions", "covariate_effects"))
    assert (abs(moves["gain"] - 0.4) < 3 * moves["gain_se"]).all() and (moves["gain_se"] < 0.04).all()
    assert (abs(effects["estimate"][:2] - [0.8, -0.4]) < 3 * effects["se"][:2]).all()
    assert abs(pd.read_csv(out / "guess_slip.csv")["slip"] - 0.12).max() < 0.05
    page = (out / "report.html").read_text()
    assert all(words in page for words in ("Masters who lose it", "Log odds of mastery", "40 clusters", "I1 step 2"))
    saved = dcm.load(out / "model.dcm")
    assert np.allclose(saved.transitions()["gain_se"], moves["gain_se"], atol=1e-4)
    scored = saved.score(files[0], **WAVES).to_numpy()
    assert np.abs(scored - pd.read_csv(out / "persons.csv").filter(like="P(").to_numpy()).mean() < 0.005
