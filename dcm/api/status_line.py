"""A line on the terminal that says how a long fit is going."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import Any

from dcm.engines.runner import Tick, no_tick

_QUIET_SECONDS = 1.5


class _StatusLine:
    def __init__(self, wanted: bool | None, stack: ExitStack) -> None:
        self._wanted, self._stack, self._due = wanted, stack, monotonic() + _QUIET_SECONDS
        self._status: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _silent, ()  # a Dask worker has no terminal

    def __call__(self, status: str) -> None:
        if self._status is not None:
            self._status.update(f"dcm: {status}")
        elif monotonic() >= self._due:
            from rich.console import Console

            console = Console(stderr=True, force_terminal=self._wanted, force_interactive=self._wanted)
            self._status = self._stack.enter_context(console.status(f"dcm: {status}"))


def _silent() -> Tick:
    return no_tick


@contextmanager
def status_line(wanted: bool | None) -> Iterator[Tick]:
    """Give a function that shows a fit's status once the fit has taken a while.

    If `wanted` is None, the status is shown only on a terminal or in a notebook.
    """
    with ExitStack() as stack:
        yield no_tick if wanted is False else _StatusLine(wanted, stack)
