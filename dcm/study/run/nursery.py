"""A process that imports the libraries once for a local run, and forks a copy of itself for each of the run's jobs.

Importing is most of a short job's time. Snakemake still starts a process for the job, which lends the copy its
arguments, folder, environment and streams, and ends with it. If either is killed, so is the other.
"""

import atexit
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

STEP_COMMAND = (sys.executable, "-P", "-m", "dcm.study.run.job_main")
SERVE = "--nursery"

_VARIABLE = "DCM_NURSERY"
_LONGEST_SOCKET_FOLDER = 60  # bytes: a socket's path may have about 104, and Python adds up to 40 to the folder's
_STREAMS = (0, 1, 2)


def can_have_sockets() -> bool:
    return len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_SOCKET_FOLDER


@cache
def start(command: Sequence[str] = STEP_COMMAND) -> str:
    """The path of its socket, in a folder that is the user's alone. It ends with this process."""
    if not can_have_sockets():
        return ""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{tempfile.mkdtemp(prefix='dcm-')}/jobs")
        listener.listen()
        process = subprocess.Popen(
            [*command, SERVE, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )
    atexit.register(_stop, process, path)
    return path


def offer() -> None:
    """To the jobs that this process starts from now on."""
    os.environ[_VARIABLE] = start()


def hand_over(arguments: Sequence[str]) -> int | None:
    """The job's exit code, or None where no nursery takes it."""
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.connect(os.environ.pop(_VARIABLE))
            socket.send_fds(connection, [b"\0"], _STREAMS)
            connection.sendall(json.dumps([arguments, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
            if not connection.recv(1):
                return None
        except (KeyError, OSError):
            return None
        return (connection.recv(1) or [128 + signal.SIGKILL])[0]


def serve(descriptor: int, modules: Sequence[str], job: Callable[..., int]) -> int:
    """Import `modules` while no job waits. In each copy this returns the job's exit code."""
    waiting = list(modules)
    with socket.socket(fileno=descriptor) as listener:
        while sys.stdin not in (ready := select.select([listener, sys.stdin], [], [], 0 if waiting else None)[0]):
            if not ready:
                import_module(waiting.pop(0))
                continue
            with listener.accept()[0] as connection:
                if not os.fork():
                    listener.close()
                    return _stand_in(connection, job)
            with suppress(ChildProcessError):
                while os.waitpid(-1, os.WNOHANG)[0]:
                    pass
        shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)  # since the run was killed
    return 0


def _stand_in(connection: socket.socket, job: Callable[..., int]) -> int:
    for stream, theirs in zip(_STREAMS, socket.recv_fds(connection, 1, len(_STREAMS))[1], strict=True):
        os.dup2(theirs, stream)
        os.close(theirs)
    with connection.makefile("rb") as request:
        arguments, folder, environment = json.loads(request.readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    connection.sendall(b"\0")
    has_ended = threading.Event()

    def end_with_caller() -> None:
        with suppress(OSError):
            connection.recv(1)
        if not has_ended.is_set():
            os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=end_with_caller, daemon=True).start()
    code = job(*arguments)
    sys.stdout.flush()
    has_ended.set()
    connection.sendall(bytes([code]))
    return code


def _stop(process: subprocess.Popen[bytes], path: str) -> None:
    process.kill()
    process.communicate()
    shutil.rmtree(Path(path).parent, ignore_errors=True)
