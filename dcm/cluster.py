"""Starts Dask clusters that are safe on a shared machine, and maps a function over one."""

from __future__ import annotations

import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from dcm.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

Map = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")

_LOCAL_SETTINGS = {
    # Dask always opens HTTP ports, which TLS does not cover. With no routes they serve nothing.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    # A long kernel may keep a healthy worker from answering. A dead one is noticed by its closed connection.
    "distributed.scheduler.worker-ttl": None,
    "distributed.admin.tick.limit": "1d",
    "distributed.admin.tick.interval": "1s",  # Each tick takes the interpreter away from a worker's task.
    "distributed.scheduler.allowed-failures": 1,
}


def load_workers_ahead(module: str) -> None:
    """Begin to import a module in Python's fork server, from which the workers of later local clusters then come.

    The workers' libraries so load only once, and while this process does other things. Python has one such server for
    each process, so only dcm's own programs may call this, and with ONE_THREAD in their environment.
    """
    # macOS's libraries do not bear a fork, and the server of Python 3.11.0 is open to other users.
    if sys.platform == "linux" and sys.version_info >= (3, 11, 1):
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload([module])
        with suppress(OSError):  # The path of the temporary folder may be too long for a socket.
            forkserver.ensure_running()
            _LOCAL_SETTINGS["distributed.worker.multiprocessing-method"] = "forkserver"


@contextmanager
def local_cluster(workers: int) -> Iterator[Client]:
    """Start single-threaded worker processes on loopback. Only holders of its temporary TLS key can connect."""
    import dask
    from distributed import Client, LocalCluster

    if workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    settings = _LOCAL_SETTINGS | {f"distributed.nanny.pre-spawn-environ.{name}": 1 for name in ONE_THREAD}
    with (
        _spawning(),
        TemporaryDirectory(prefix="dcm-") as scratch,
        dask.config.set(settings | {"temporary-directory": scratch}),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            protocol="tls",
            security=True,
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.CRITICAL,  # A task's error reaches its caller anyway.
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _spawning() -> Iterator[None]:
    """Keep workers from running the user's script again, and take back the variables that Dask sets for them."""
    main, environment = sys.modules["__main__"], dict(os.environ)
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


@contextmanager
def connect(workers: int | None = None, client: Client | str | Path | None = None) -> Iterator[Client | None]:
    """Give the user's client, a client of their scheduler file, a new local cluster, or None for no cluster."""
    if client is not None and workers is not None:
        raise InputError("Give either workers (a new local cluster) or client (an existing one), not both.")
    if isinstance(client, str | Path):
        from distributed import Client

        if not Path(client).is_file():
            raise InputError(f"{client}: no such scheduler file.")
        try:
            connected = Client(scheduler_file=str(client), set_as_default=False)
        except (OSError, TypeError, ValueError, KeyError) as error:
            raise InputError(f"{client}: cannot connect to this Dask scheduler: {error}") from error
        with connected:
            yield connected
    elif workers is not None and _dask_would_hang():
        warnings.warn("Dask cannot start on this system, so the work is done in this process.", stacklevel=3)
        yield None
    elif workers is not None:
        with local_cluster(workers) as started:
            yield started
    else:
        yield client


def _dask_would_hang() -> bool:
    """Say whether starting Dask would hang on this machine, as it does under Wine.

    Before Python 3.13, Dask on Windows waits for five equal readings of the clock, and Wine's never gives them.
    """
    if os.name != "nt" or sys.version_info >= (3, 13):
        return False
    return all(len({(time.time(), time.perf_counter())[0] for _ in range(10)}) > 2 for _ in range(100))


@contextmanager
def mapper(workers: int | None = None, client: Client | str | Path | None = None) -> Iterator[Map]:
    """Yield a `map(function, items)` that returns a list in order. Without a cluster it is a plain loop."""
    with connect(workers, client) as cluster:

        def map_items(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
            if cluster is None:
                return [function(item) for item in items]
            # The function often holds a whole data set, so it travels once and not with every item.
            shared = cluster.submit(_Boxed(function).open, pure=False)
            return cluster.gather([cluster.submit(_apply, shared, _Boxed(item), pure=False) for item in items])

        yield map_items


class _Boxed:
    """Hides a value from Dask, which would read tuples and lists as task graphs."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        """Return the value."""
        return self.value


def _apply(function: Callable[[Any], Any], item: _Boxed) -> Any:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return function(item.open())
