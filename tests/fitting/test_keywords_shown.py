"""`help(dcm.fit)` and editors show every keyword."""

import inspect
import pickle
import pydoc

import pytest
from pydantic import Field

import dcm
from dcm.api import fit_signature
from dcm.api.fit_keywords import RUNNING_KEYWORDS, option_fields
from dcm.estimators import base, registry
from dcm.io.reading_keywords import READING_KEYWORDS


@pytest.fixture(autouse=True)
def only_our_estimators(monkeypatch):
    ours = {name: kind for name, kind in registry.estimators().items() if kind.__module__.startswith("dcm.")}
    for module in (base, registry):
        monkeypatch.setattr(module, "ESTIMATORS", ours)


def test_help_shows_and_describes_every_keyword():
    shown = pydoc.render_doc(dcm.fit, renderer=pydoc.plaintext)
    for name in [*READING_KEYWORDS, *option_fields()]:
        assert f" {name}: " in shown and f"`{name}`" in shown, name
    assert all(f" {name} : " in shown for name in RUNNING_KEYWORDS)
    undescribed = [name for name, fields in option_fields().items() if not any(f.description for f in fields.values())]
    assert undescribed == ["method"]


def test_editors_see_the_same():
    declared = fit_signature.STUB.read_text("utf-8")
    missing = [name for name in inspect.signature(dcm.fit).parameters if f"{name}: " not in declared]
    advice = f"fit_stub.pyi is out of date (missing: {missing}). Run: python -m dcm.api.fit_signature"
    assert declared == fit_signature.stub(), advice


def test_your_own_estimator_brings_its_keywords():
    assert "patience" not in dcm.fit.__doc__

    class Patient(dcm.Estimator):
        name = "patient"
        patience: int = Field(3, description="How long it waits.")

    assert inspect.signature(dcm.fit).parameters["patience"].annotation == int | None
    assert "- `patience`: How long it waits. (patient 3)" in dcm.fit.__doc__


def test_the_defaults_shown_change_nothing():
    data = dcm.simulate("k3", n=100, seed=1)
    call = inspect.signature(dcm.fit).bind(data.responses, data.q, method="em")
    call.apply_defaults()
    assert dcm.fit(*call.args, **call.kwargs).loglik == dcm.fit(data.responses, data.q, method="em").loglik


def test_fit_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(dcm.fit)) is dcm.fit
