"""This module runs users' own functions in a child process, so that one that hangs or crashes costs a single call.

The parent and the child exchange pickles through the child's standard input and output. The child keeps both to
itself: users' code gets an empty input, and what it prints goes to the error stream, which is the job's log.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, Self

from dcm.cluster import ONE_THREAD
from dcm.startup import resume_collections, spare_collections
from dcm.study.user_code.processes import hold_descendants, kill_with_descendants

_LOOK_SECONDS = 0.5  # This is how often a waiting parent looks whether the child is still alive.


class CallFailed(Exception):
    """A call in a child process failed. The message is complete, and is stored as the fit's message."""


def describe_error(error: BaseException) -> str:
    """Return the message that is stored for a fit which raised this error."""
    return str(error) if isinstance(error, CallFailed) else f"{type(error).__name__}: {error}"[:2000]


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Yield a list that holds up to ten different warnings of the block, once the block has ended."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for of_libraries in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", of_libraries)
        yield texts
    texts += list(dict.fromkeys(f"{each.category.__name__}: {each.message}"[:500] for each in caught))[:10]


class Child:
    """This runs users' functions in a child process. That starts on the first call, and again after it has died."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: SimpleQueue[bytes | None] = SimpleQueue()

    @property
    def pid(self) -> int | None:
        """This is the id of the running process, or None while there is none."""
        return self._process.pid if self._process else None

    def call(self, time_limit: float, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(*arguments)` from the child. An error, a crash or the time limit raises `CallFailed`."""
        process = self._process or self._start()
        assert process.stdin
        with suppress(OSError):  # A child that has died is reported when its reply is awaited.
            _send(process.stdin, (function, arguments))
        self._reply(process, float("inf"))  # The child has unpacked the call, so imports do not count toward the limit.
        succeeded, result = self._reply(process, time_limit)
        if not succeeded:
            raise CallFailed(result)
        return result

    def stop(self) -> None:
        """End the child process together with whatever it started, such as Rscript."""
        if process := self._process:
            assert process.stdin
            self._process = None
            kill_with_descendants(process.pid)
            process.kill()
            process.wait()
            with suppress(OSError):
                process.stdin.close()

    def _start(self) -> subprocess.Popen[bytes]:
        command, pipe = [sys.executable, "-P", "-B", "-m", __name__], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | ONE_THREAD)
        self._replies = SimpleQueue()
        threading.Thread(target=_receive, args=[self._process.stdout, self._replies], daemon=True).start()
        return self._process

    def _reply(self, process: subprocess.Popen[bytes], time_limit: float) -> Any:
        """Wait for the child's next message. If it dies or passes the time limit first, raise `CallFailed`."""
        deadline, reply = time.monotonic() + time_limit, None
        while True:
            with suppress(Empty):
                reply = self._replies.get(timeout=min(_LOOK_SECONDS, time_limit))
                break
            if process.poll() is not None:  # A process that it forked may keep the pipe open.
                break
            if time.monotonic() >= deadline:
                self.stop()
                raise CallFailed(f"Stopped at the time limit of {time_limit:g} s.")
        if reply is not None:
            return pickle.loads(reply)
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        self.stop()
        code = process.returncode
        raise CallFailed(
            f"The function's process ended: {signal.strsignal(-code) if code < 0 else f'exit code {code}'}."
        )


class Children(dict[Path, Child]):
    """This gives each user's file its own child process, so that two files never share a module of the same name."""

    def __missing__(self, path: Path) -> Child:
        return self.setdefault(path, Child())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End all the child processes that run users' functions."""
        while self:
            self.popitem()[1].stop()


def _send(pipe: IO[bytes], message: Any) -> None:
    """Write the message as a pickle within a pickle, so that the receiving thread takes it without importing."""
    pickle.dump(pickle.dumps(message), pipe)
    pipe.flush()


def _receive(pipe: IO[bytes], messages: SimpleQueue[bytes | None]) -> None:
    """Put each message from the pipe into the queue, and None once the other side has ended."""
    with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
    messages.put(None)


def _receive_until_parent_ends(pipe: IO[bytes], calls: SimpleQueue[bytes | None]) -> None:
    _receive(pipe, calls)
    kill_with_descendants(os.getpid())


def _serve() -> None:
    """Run the child process's main loop, which makes each call that the parent sends until the parent ends."""
    hold_descendants()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    calls: SimpleQueue[bytes | None] = SimpleQueue()
    receiver = threading.Thread(target=_receive_until_parent_ends, args=[requests, calls], daemon=True)
    receiver.start()
    with suppress(OSError):
        while call := calls.get():
            function, arguments = pickle.loads(call)
            _send(replies, None)
            try:
                outcome = True, function(*arguments)
            except (Exception, SystemExit) as error:
                outcome = False, describe_error(error)
            _send(replies, outcome)
            resume_collections()
    receiver.join()


if __name__ == "__main__":
    spare_collections()
    _serve()
