"""A long series of fits needs no more memory than one."""

import gc
import subprocess
import sys
from contextlib import suppress

import pytest

import dcm
from dcm.estimators.registry import estimators


@pytest.mark.parametrize("method", estimators())
def test_a_fit_is_freed_without_the_garbage_collector(method):
    data = dcm.simulate("k3", 100)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        fit = dcm.fit(data.responses, data.q, method=method, threads=1)
        fit.mastery()
        with suppress(dcm.InputError):
            fit.model_fit()
        del fit
        gc.collect()
        left = {type(each).__qualname__ for each in gc.garbage if type(each).__module__.startswith("dcm.")}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert not left & {"Fit", "FitParts", "FittedSample", "Problem", "Responses", "Likelihood", "Sampler", "Analysis"}


def test_a_study_collects_its_garbage_as_usual(tmp_path):
    (tmp_path / "s.yaml").write_text(
        "{name: s, replications: 1, design: {q: k3, n: 50}, estimators: {em: {method: em}}}"
    )
    code = """
import gc
import dcm
from dcm.startup import spare_collections
usual = gc.get_threshold()
spare_collections()
dcm.run_study("s.yaml")
assert gc.get_threshold() == usual
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
