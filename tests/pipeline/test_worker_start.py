import os
import subprocess
import sys

import pytest

from dcm.cluster import ONE_THREAD

PROGRAM = """
import sys
from dcm.cluster import load_workers_ahead, local_cluster

load_workers_ahead("wave")
with local_cluster(1) as client:
    print(client.submit(lambda: "wave" in sys.modules).result())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has workers that are forked.")
@pytest.mark.parametrize(("temporary", "is_forked"), [("/tmp", True), ("long" * 30, False)], ids=["usual", "long"])
def test_workers_come_with_their_libraries_unless_no_socket_can_be_made(tmp_path, temporary, is_forked):
    (tmp_path / temporary).mkdir(exist_ok=True)
    environment = os.environ | ONE_THREAD | {"TMPDIR": str(tmp_path / temporary)}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True, timeout=120)
    # Newer versions of Python put the socket elsewhere, and so fork even under a long path.
    assert output.strip() == str(is_forked) or (output.strip() == "True" and sys.version_info >= (3, 13))
