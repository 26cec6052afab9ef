import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import dcm

PROGRAM = """
import numpy as np
from dcm.kernels.mstep.closed_form import normalise
shares = np.empty(2)
normalise(np.array([1.0, 3.0]), shares, 2)
print(shares[1])
"""


def compiles(folder, **variables):
    environment = os.environ | {"DCM_CACHE_DIR": str(folder)} | variables
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout == "0.75\n"
    return "compiling" in done.stderr


def test_the_cache_is_reused_mended_and_kept_apart_by_cpu(tmp_path):
    assert compiles(tmp_path)
    (stored,) = tmp_path.glob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:100])
    assert compiles(tmp_path)
    assert compiles(tmp_path, NUMBA_CPU_NAME="generic")
    assert not compiles(tmp_path)


def test_kernels_run_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file" / "cache")


def test_a_later_fit_loads_neither_the_compiler_nor_scipy():
    code = (
        "import sys, numpy, dcm; dcm.fit(numpy.eye(40), 'k3', method='em', max_iterations=3).mastery();"
        "print([name for name in ('numba.np.arraymath', 'scipy.linalg', 'scipy.special') if name in sys.modules])"
    )
    # If the cache is empty, only the second run is a later one.
    assert "[]" in (subprocess.check_output([sys.executable, "-c", code], text=True).strip() for _ in range(2))


def test_kernels_compile_though_the_user_has_turned_the_jit_off(tmp_path):
    assert compiles(tmp_path, NUMBA_DISABLE_JIT="1")


@pytest.mark.parametrize("kind", ["step", "kernel"])
def test_editing_a_kernel_invalidates_its_callers(tmp_path, kind):
    shutil.copytree(Path(dcm.__file__).parent, tmp_path / "dcm", ignore=shutil.ignore_patterns("__pycache__"))
    folder, head = tmp_path / "dcm" / "kernels", "from dcm.kernels.jit.decorators import kernel, step\n"
    (folder / "caller.py").write_text(f"{head}from dcm.kernels.callee import inner\nouter = kernel(lambda: inner())")
    command = [sys.executable, "-B", "-c", "from dcm.kernels.caller import outer; print(outer())"]
    environment = os.environ | {"DCM_CACHE_DIR": str(tmp_path / "cache")}
    for value, compiled in ((1, True), (1, False), (2, True)):
        (folder / "callee.py").write_text(f"{head}@{kind}\ndef inner():\n    return {value}")
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        assert (int(done.stdout), "compiling" in done.stderr) == (value, compiled)
    for callee in (tmp_path / "cache").glob("inner-*"):  # its caller stays in the cache
        callee.unlink()
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"2\n"


def test_options_and_flags_load_no_compiler():
    code = "import sys, dcm.cli, dcm.study.spec.planner; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
