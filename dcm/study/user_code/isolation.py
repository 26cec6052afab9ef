"""A child process for users' own functions, so that one that hangs or crashes costs a single call."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Self

from dcm.cluster import ONE_THREAD
from dcm.startup import resume_collections, spare_collections


class CallFailed(Exception):
    """The message is fit to be stored as it is."""


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, CallFailed) else f"{type(error).__name__}: {error}"[:2000]


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Once the block has ended, the list holds its warnings: each text once, and at most a few."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for of_libraries in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", of_libraries)
        yield texts
    texts += list(dict.fromkeys(f"{each.category.__name__}: {each.message}"[:500] for each in caught))[:10]


class Child:
    """Starts on the first call, and again after a call that ended it."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    @property
    def pid(self) -> int | None:
        return self._running[0].pid if self._running else None

    def call(self, time_limit: float, function: Callable[..., Any], *arguments: Any) -> Any:
        process, connection = self._running or self._start()
        try:
            connection.send((function, arguments))
            connection.recv()  # the call has been unpacked, so imports do not count toward the limit
            if not connection.poll(time_limit):
                self.stop()
                raise CallFailed(f"Stopped at the time limit of {time_limit:g} s.")
            succeeded, result = connection.recv()
        except (EOFError, ConnectionError):
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
            self.stop()
            code = process.returncode
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise CallFailed(f"The function's process ended: {cause}.") from None
        if not succeeded:
            raise CallFailed(result)
        return result

    def stop(self) -> None:
        """End the child together with whatever it started, such as Rscript."""
        if self._running:
            process, connection = self._running
            self._running = None
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            connection.close()

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                process_group=0,
                env=os.environ | ONE_THREAD,
            )
        self._running = process, ours
        return self._running


class Children(dict[Path, Child]):
    """A child for each file of functions, so that no two files share a module of one name. They serve one run."""

    def __missing__(self, path: Path) -> Child:
        return self.setdefault(path, Child())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        while self:
            self.popitem()[1].stop()


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def _serve(descriptor: int) -> None:
    # The parent never writes to our input, so it ends only when the parent does. Users' code gets an empty one.
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=[lifeline], daemon=True).start()
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            connection.send(None)
            try:
                outcome = True, function(*arguments)
            except (Exception, SystemExit) as error:
                outcome = False, describe_error(error)
            connection.send(outcome)
            resume_collections()


if __name__ == "__main__":
    spare_collections()
    _serve(int(sys.argv[1]))
