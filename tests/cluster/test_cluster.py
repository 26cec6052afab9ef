import os
import socket
import ssl
import subprocess
import sys
import urllib.error
import urllib.request

import psutil
import pytest

from dcm.cluster import local_cluster, mapper
from dcm.errors import InputError


@pytest.fixture(scope="module")
def cluster():
    """A cluster, and the addresses that this process connected to while it started."""
    contacted, watching = [], [True]

    def watch(event, arguments):
        if watching and event in ("socket.connect", "socket.sendto"):
            contacted.append(arguments[1])

    sys.addaudithook(watch)
    before = {connection.laddr for connection in psutil.Process().net_connections()}
    with local_cluster(1) as client:
        watching.clear()
        processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
        sockets = [connection for process in processes for connection in process.net_connections()]
        listening = {x.laddr for x in sockets if x.status == "LISTEN"} - before
        yield client, listening, contacted


def test_nothing_leaves_loopback(cluster):
    _, listening, contacted = cluster
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert {address[0] for address in contacted} == {"127.0.0.1"}


def test_every_port_needs_the_key_or_serves_nothing(cluster):
    client, listening, _ = cluster
    protected = [client.scheduler.address, *client.nthreads(), *client.run(lambda: None, nanny=True)]
    protected += [worker["nanny"] for worker in client.scheduler_info()["workers"].values()]
    assert all(address.startswith("tls://") for address in protected)
    ports = {int(address.rpartition(":")[2]) for address in protected}
    stranger = ssl.create_default_context()
    stranger.check_hostname, stranger.verify_mode = False, ssl.CERT_NONE
    for address in listening:
        if address.port in ports:
            with socket.create_connection(address, timeout=10) as plain:
                try:
                    greeting = stranger.wrap_socket(plain).recv(1)
                except (ssl.SSLError, ConnectionError):
                    greeting = b""
            assert greeting == b""
        else:
            for route in ("health", "json/identity.json", "api/v1", "metrics"):
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    opener.open(f"http://127.0.0.1:{address.port}/{route}", timeout=10)


def test_map_keeps_order_and_values_and_uses_one_blas_thread(cluster):
    def probe(item):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        return item, os.getpid(), {pool["num_threads"] for pool in threadpool_info()}

    items = [(len, "ab"), [1, 2], {"a": 1}, "x"]
    with mapper(client=cluster[0]) as map_items:
        results = map_items(probe, items)
    assert [result[0] for result in results] == items
    assert all(pid != os.getpid() and threads == {1} for _, pid, threads in results)


def test_map_without_a_cluster_is_a_loop():
    with mapper() as map_items:
        assert map_items(lambda item: (item, os.getpid()), [1, 2]) == [(1, os.getpid()), (2, os.getpid())]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"workers": 0}, "at least 1"), ({"client": "absent.json"}, "no such"), ({"workers": 1, "client": "x"}, "both")],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message), mapper(**arguments):
        pass


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from dcm.cluster import mapper\n"
        "def double(x): return 2 * x\n"
        "with mapper(workers=1) as map_items: print(map_items(double, [1, 2]))\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True, timeout=120) == "[2, 4]\n"
