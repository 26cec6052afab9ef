"""A line on the terminal that says how a long fit is going."""

import sys
from time import monotonic

_QUIET_SECONDS = 1.5
_REFRESH_SECONDS = 0.25


class Progress:
    """Call it with a status. Quick fits print nothing; None shows progress on a terminal or in a notebook alone."""

    def __init__(self, wanted: bool | None) -> None:
        self.wanted, self.next_time, self.width = wanted, monotonic() + _QUIET_SECONDS, 0

    def __reduce__(self) -> tuple[object, ...]:
        return Progress, (False,)

    def __call__(self, status: str) -> None:
        if self.wanted is False or monotonic() < self.next_time:
            return
        self.next_time = monotonic() + _REFRESH_SECONDS
        if self.wanted or sys.stderr.isatty() or "ipykernel" in sys.modules:
            line = f"dcm: {status}"
            print(f"\r{line:{self.width}}", end="", file=sys.stderr, flush=True)
            self.width = len(line)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *error: object) -> None:
        if self.width:
            print(f"\r{'':{self.width}}\r", end="", file=sys.stderr, flush=True)
