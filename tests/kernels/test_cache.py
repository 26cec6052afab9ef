import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import dcm
from dcm.kernels.jit.cache import read_checked, write_checked
from dcm.kernels.jit.settings import SHORTCUT_IS_ALLOWED, compiler_fingerprint

PROGRAM = """
import numpy as np
from dcm.kernels.mstep.closed_form import normalise
shares = np.empty(2)
normalise(np.array([1.0, 3.0]), shares, 2)
print(shares[1])
"""


def compiles(folder, **variables):
    """Run one kernel in a new process, and return whether it had to be compiled.

    The process compiles in the way that the tests' own environment asks for. CI runs this file under both ways.
    """
    environment = os.environ | {"DCM_CACHE_DIR": str(folder)} | variables
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout == "0.75\n"
    return "compiling" in done.stderr


@pytest.fixture(scope="module")
def filled_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    assert compiles(folder, NUMBA_DISABLE_JIT="1")  # that setting is meant for the user's own code
    return folder


@pytest.fixture
def folder(filled_cache, tmp_path):
    return shutil.copytree(filled_cache, tmp_path / "cache")


def flip_a_bit(code):
    """Change the kernel's constant 1e-100 in its last place, which leaves the file loadable."""
    at = code.index(struct.pack("<d", 1e-100))
    return code[:at] + bytes([code[at] ^ 1]) + code[at + 1 :]


def zero_a_block(code):
    at = code.index(struct.pack("<d", 1e-100))
    return code[: at - 256] + bytes(512) + code[at + 256 :]


@pytest.mark.parametrize("damage", [flip_a_bit, zero_a_block])
def test_a_damaged_kernel_is_compiled_again(folder, damage):
    (stored,) = folder.rglob("*.nbc")
    stored.write_bytes(damage(stored.read_bytes()))
    assert compiles(folder)
    assert not compiles(folder)


def test_code_from_other_settings_or_another_cpu_is_never_loaded(folder):
    assert compiles(folder, NUMBA_OPT="0")
    assert compiles(folder, NUMBA_CPU_NAME="generic")
    assert not compiles(folder, NUMBA_NUM_THREADS="1")


def test_every_change_to_a_stored_file_or_its_name_is_refused(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "kernel.nbc"
    write_checked(path, code := rng.bytes(64))
    stored = path.read_bytes()
    assert read_checked(path) == code
    assert read_checked(Path(shutil.copy(path, tmp_path / "other.nbc"))) is None
    for at, byte in enumerate(stored):
        for changed in (stored[:at], stored[:at] + bytes([byte ^ 1 << rng.integers(8)]) + stored[at + 1 :]):
            path.write_bytes(changed)
            assert read_checked(path) is None


@pytest.mark.parametrize("name", ["OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "A_FUTURE_SETTING"])
def test_each_setting_of_numba_names_other_code(monkeypatch, name):
    before = compiler_fingerprint()
    monkeypatch.setattr(numba.config, name, 7, raising=False)
    assert compiler_fingerprint() != before


def test_kernels_run_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    assert compiles(tmp_path / "file" / "cache")


@pytest.mark.skipif(not SHORTCUT_IS_ALLOWED, reason="plain numba loads its compiler in order to read its cache")
def test_a_later_fit_loads_neither_the_compiler_nor_scipy():
    code = (
        "import sys, numpy, dcm; dcm.fit(numpy.eye(40), 'k3', method='em', max_iterations=3).mastery();"
        "print([name for name in ('numba.np.arraymath', 'scipy.linalg', 'scipy.special') if name in sys.modules])"
    )
    # If the cache is empty, only the second run is a later one.
    assert "[]" in (subprocess.check_output([sys.executable, "-c", code], text=True).strip() for _ in range(2))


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
    for callee in (tmp_path / "cache").rglob("*inner-*.nbc"):  # its caller stays in the cache
        callee.unlink()
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"2\n"


def test_options_and_flags_load_no_compiler():
    code = "import sys, dcm.cli, dcm.study.spec.planner; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
