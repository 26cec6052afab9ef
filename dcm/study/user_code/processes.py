"""This module ends a process together with all that it started, and counts their CPU time, on any system.

POSIX does both through process groups and `times`. Windows does both through a job object.
"""

import os
import signal
import sys
import time
from contextlib import suppress

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateJobObjectW.restype = _kernel.GetCurrentProcess.restype = wintypes.HANDLE
    _ACCOUNTING, _EXTENDED_LIMITS, _KILL_ON_CLOSE = 1, 9, 0x2000
    _jobs: list[wintypes.HANDLE] = []

    def hold_descendants() -> None:
        """Put this process into a job object, so that whatever it starts is counted with it and ends with it."""
        job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        limits = (wintypes.DWORD * 36)()  # This is a JOBOBJECT_EXTENDED_LIMIT_INFORMATION, whose flags come fifth.
        limits[4] = _KILL_ON_CLOSE
        if not (
            _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
            and _kernel.AssignProcessToJobObject(job, wintypes.HANDLE(_kernel.GetCurrentProcess()))
        ):
            raise ctypes.WinError(ctypes.get_last_error())
        _jobs.append(job)

    def kill_with_descendants(pid: int) -> None:
        """End a process that has called `hold_descendants`, and all that it started."""
        with suppress(OSError):
            os.kill(pid, signal.SIGTERM)

    def cpu_seconds() -> float:
        """Return the CPU time of this process, with that of the programs it started after `hold_descendants`."""
        times = (ctypes.c_int64 * 6)()  # This begins with the job's user and kernel times, in units of 100 ns.
        if _jobs:
            _kernel.QueryInformationJobObject(_jobs[0], _ACCOUNTING, times, ctypes.sizeof(times), None)
        return max(time.process_time(), (times[0] + times[1]) / 1e7)

else:

    def hold_descendants() -> None:
        """Make this process the leader of a group, which whatever it starts belongs to."""
        os.setpgid(0, 0)

    def kill_with_descendants(pid: int) -> None:
        """End a process that has called `hold_descendants`, and all that it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)

    def cpu_seconds() -> float:
        """Return the CPU time of this process, with that of the programs that it started and waited for."""
        times = os.times()
        return time.process_time() + times.children_user + times.children_system
