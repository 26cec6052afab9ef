import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dcm
from dcm.estimators import base, registry
from dcm.kernels.jit.cache import cache_folder

SHORT = {"burn_in": 10, "kept": 10, "max_iterations": 5}


@pytest.fixture(scope="module")
def data():
    return dcm.simulate("k3", n=120, missing=0.1, seed=1)


@pytest.mark.parametrize(
    "options",
    [
        {"kept": 20},
        {"model": ["dina", "gdina"] * 20, "hierarchy": [("A1", "A2")], "prior": (2, 2), "monotone": False, "kept": 20},
        {"id": [f"0{i}é" for i in range(120)], "weights": np.arange(120), "group": ["x", "y"] * 60, "method": "search"},
        {"method": "emhrm", "attributes": "pairwise", "id": np.arange(120), **SHORT},
        {"method": "mh", **SHORT, "max_iterations": None},
    ],
)
def test_a_loaded_fit_gives_what_the_original_does(options, data, tmp_path):
    fit = dcm.fit(data.responses, data.q, **options)
    fit.save(tmp_path / "model", persons=True)
    loaded = dcm.load(tmp_path / "model")
    assert (loaded.summary(), loaded.loglik, loaded.options, loaded.q) == (
        fit.summary(),
        fit.loglik,
        fit.options,
        fit.q,
    )
    np.testing.assert_array_equal(loaded.solution.trace, fit.solution.trace)
    for table in ("mastery", "starts", "class_probabilities", "success_probabilities"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fit, table)(), check_exact=True)


@pytest.mark.parametrize("options", [{"kept": 40}, {"method": "em"}])
def test_a_saved_model_holds_no_person_unless_asked(options, data, tmp_path):
    ids, groups = [f"pupil-{i}" for i in range(120)], ["x", "y"] * 60
    fit = dcm.fit(data.responses, data.q, id=ids, group=groups, weights=np.arange(1, 121), **options)
    fit.save(tmp_path / "model")
    assert b"pupil-" not in (tmp_path / "model").read_bytes()
    with np.load(tmp_path / "model") as archive:
        assert not [name for name, array in archive.items() if 120 in array.shape]
    loaded = dcm.load(tmp_path / "model")
    assert (loaded.summary().splitlines()[-20:], loaded.notes) == (fit.summary().splitlines()[-20:], fit.notes)
    pd.testing.assert_frame_equal(loaded.score(data.responses, id=ids, group=groups), fit.mastery())
    with pytest.raises(dcm.InputError, match=r"holds no persons.*persons=True"):
        loaded.mastery()


@pytest.mark.parametrize("options", [{"kept": 40}, {"method": "em"}])
def test_a_group_of_one_is_not_given_away(options, data, tmp_path):
    fit = dcm.fit(data.responses, data.q, group=["alone"] + ["class"] * 119, **options)
    fit.save(tmp_path / "model")
    loaded = dcm.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.pi, fit.pi[[1, 1]], rtol=1e-6)
    assert loaded.mastery_rates()["rate"].isna().tolist() == [True] * 3 + [False] * 3


def test_any_damage_gives_one_message(data, tmp_path):
    path, rng = tmp_path / "model", np.random.default_rng(0)
    fit = dcm.fit(data.responses, data.q, method="em")
    fit.save(path, persons=True)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for place in [*rng.integers(len(whole), size=100), *range(len(whole) - 400, len(whole))]:
        path.write_bytes(np.where(np.arange(len(whole)) == place, whole ^ 0x5A, whole).tobytes())
        try:
            loaded = dcm.load(path)
        except dcm.InputError as error:
            assert "damaged" in str(error)
        else:  # the byte was one that a zip does not use
            assert np.array_equal(loaded.eta, fit.eta) and np.array_equal(
                loaded.responses.answers, data.responses.answers
            )


def test_a_fit_with_many_attributes_is_small(tmp_path):
    data = dcm.simulate("random", k=40, n_items=120, n=100, seed=1)
    fit = dcm.fit(data.responses, data.q, method="emhrm", **SHORT)
    fit.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 500_000
    assert dcm.load(tmp_path / "model").score(data.responses).equals(fit.mastery())


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def altered(data, tmp_path):
    def alter(**changes):
        path = tmp_path / "model.npz"
        dcm.fit(data.responses, data.q, method="em", group=[0, 1] * 60).save(path, persons=True)
        with np.load(path) as archive:
            arrays = dict(archive)
        np.savez(path, **arrays | {name: change(arrays[name]) for name, change in changes.items()})
        return path

    return alter


def test_loading_runs_no_code(altered, tmp_path):
    marker = tmp_path / "ran"
    (tmp_path / "pickled").write_bytes(pickle.dumps(Touch(marker)))
    for path in (tmp_path / "pickled", altered(**{"q.entries": lambda _: np.array([Touch(marker)])})):
        with pytest.raises(dcm.InputError, match="not a fit saved by dcm"):
            dcm.load(path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("solution.eta", lambda values: values[:-1]),
        ("solution.eta", lambda values: values * np.nan),
        ("solution.attributes", lambda values: values[1:]),
        ("responses.answers", lambda values: values + 5),
        ("responses.answers", lambda values: values[:, 1:]),
        ("responses.groups", lambda values: values + 1),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(name, change, altered):
    with pytest.raises(dcm.InputError, match=f"damaged.*{name.split('.')[-1]}"):
        dcm.load(altered(**{name: change}))


def test_another_format_version_is_named(altered):
    def bump(header):
        return np.frombuffer(json.dumps(json.loads(header.tobytes()) | {"format_version": 99}).encode(), np.uint8)

    with pytest.raises(dcm.InputError, match="format version 99"):
        dcm.load(altered(header=bump))


def test_truncated_and_absent_files(altered):
    path = altered()
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(dcm.InputError, match="damaged"):
        dcm.load(path)
    with pytest.raises(dcm.InputError, match="No such file"):
        dcm.load(path.with_name("other"))


def test_a_tilde_is_the_home_folder_for_whatever_a_fit_writes(tmp_path, monkeypatch):
    monkeypatch.setenv("DCM_CACHE_DIR", str(cache_folder()))  # or it would move with the home folder
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    data = dcm.simulate(np.ones((5, 1), dtype=int), n=100, seed=1)
    fit = dcm.fit(data.responses, data.q, method="em")
    fit.save("~/model.dcm")
    fit.report("~/report.html")
    fit.mesa_plot("I1").save("~/mesa.svg")
    written = {path.name for path in tmp_path.glob("**/*") if "matplotlib" not in path.parts}  # It keeps a cache.
    assert written - {".cache", ".config"} == {"home", "model.dcm", "report.html", "mesa.svg"}


OWN_ESTIMATOR = """
import dcm

class Lazy(dcm.Estimator):
    name = "lazy"
    which_start: int = 0

    def run(self, problem, runner):
        return dcm.Solution(problem.start(self.which_start), converged=True, iterations=0)

class Stern(Lazy):
    name = "stern"

    def mastery(self, problem, solution):
        return super().mastery(problem, solution) ** 2
"""


def test_a_model_of_an_estimator_that_is_not_imported_loads_and_scores(data, tmp_path, monkeypatch):
    registry.estimators()
    with monkeypatch.context() as patch:
        known = dict(base.ESTIMATORS)
        for module in (base, registry):
            patch.setattr(module, "ESTIMATORS", known)
        exec(OWN_ESTIMATOR, {"__name__": "mine"})
        fit = dcm.fit(data.responses, data.q, method="lazy", which_start=2)
        fit.save(tmp_path / "lazy")
        fit.save(tmp_path / "whole", persons=True)
        dcm.fit(data.responses, data.q, method="stern").save(tmp_path / "stern")
    dcm.load(tmp_path / "lazy").save(tmp_path / "again")
    for name in ("lazy", "again", "whole"):
        loaded = dcm.load(tmp_path / name)
        assert (loaded.method, loaded.summary()) == ("lazy", fit.summary())
        pd.testing.assert_frame_equal(loaded.score(data.responses), fit.mastery())
    with pytest.raises(dcm.InputError, match=r"stern scores persons in a way of its own. Import"):
        dcm.load(tmp_path / "stern").score(data.responses)


def test_a_model_from_a_table_claims_no_method(data, tmp_path):
    published = dcm.from_table(dcm.fit(data.responses, data.q, method="em").success_probabilities(), data.q)
    published.save(tmp_path / "model")
    for model in (published, dcm.load(tmp_path / "model")):
        assert (model.method, model.converged) == (None, None)
        assert "emhrm" not in repr(model) + model.summary() and "onverged" not in repr(model) + model.summary()
        pd.testing.assert_frame_equal(model.score(data.responses), published.score(data.responses))
