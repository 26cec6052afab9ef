import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real data sets and other programs' results, which are not ours to ship."""
    folder = os.environ.get("DCM_REFERENCE_DATA")
    if not folder:
        pytest.skip("DCM_REFERENCE_DATA is not set to a folder of reference data sets")
    return Path(folder).resolve()
