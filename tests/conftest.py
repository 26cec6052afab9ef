import compileall
import gc
import os
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which can be limited only once it is loaded.
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """BLAS's threads spin while they wait for each other, which takes most of the time when all cores run tests.

    The processes that tests start keep their usual threads.
    """
    with threadpool_limits(1) as limits:
        yield limits


@pytest.fixture
def usual_blas_threads(one_blas_thread):
    """Give BLAS the threads that it has for a user, in a test that compares this process with another."""
    with threadpool_limits(one_blas_thread.get_original_num_threads()):
        yield


@pytest.fixture(scope="session", autouse=True)
def frozen_imports():
    """The garbage collector need not walk again and again through the libraries and the collected tests."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def bytecode():
    """Under PYTHONDONTWRITEBYTECODE each of the many processes that the tests start would compile dcm anew."""
    compileall.compile_dir(Path(__file__).parents[1] / "dcm", quiet=2)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real data sets and other programs' results, which are not ours to ship."""
    folder = os.environ.get("DCM_REFERENCE_DATA")
    if not folder:
        pytest.skip("DCM_REFERENCE_DATA is not set to a folder of reference data sets")
    return Path(folder).resolve()
