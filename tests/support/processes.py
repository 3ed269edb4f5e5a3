"""Stopping a process in the same way on POSIX systems and on Windows."""

import ctypes
import os
import signal
import sys

import pytest

#: The exit status of a process that ran `os.kill(os.getpid(), 9)`.
KILLED = 9 if sys.platform == "win32" else -9
SUSPEND_RIGHT = 0x0800

needs_modes = pytest.mark.skipif(
    sys.platform == "win32", reason="Windows has access lists, not modes and groups"
)


def kill(pid):
    """Windows has no SIGKILL, and ends the process for this number too."""
    os.kill(pid, 9)


def freeze(pid):
    if sys.platform != "win32":
        os.kill(pid, signal.SIGSTOP)
        return
    handle = ctypes.c_void_p(ctypes.windll.kernel32.OpenProcess(SUSPEND_RIGHT, False, pid))
    assert ctypes.windll.ntdll.NtSuspendProcess(handle) == 0
    ctypes.windll.kernel32.CloseHandle(handle)
