"""The processes that outlive a run. What they would find comes too late for its report."""

import os
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from .._report.run import Run

_PATIENCE = 5  # seconds, in which a helper ends, or a new Python imports torch


def _entry(process: int, name: str) -> str:
    with suppress(OSError):  # it has ended, or is another user's
        return os.fsdecode(Path(f"/proc/{process}/{name}").read_bytes())
    return ""


def _naming(run: Run, entry: str) -> set[int]:
    """Return the other processes whose entry in /proc names the run's folder."""
    others = {int(name) for name in os.listdir("/proc") if name.isdecimal()} - {os.getpid()}
    return {process for process in others if run.folder.name in _entry(process, entry)}


def _with_device(run: Run) -> set[int]:
    return _naming(run, "maps")  # each has mapped the run's counts


def _age(process: int) -> float:
    """Return the seconds since the process started."""
    fields = _entry(process, "stat").rpartition(")")[2].split()
    start = int(fields[19]) / os.sysconf("SC_CLK_TCK") if fields else 0
    return time.clock_gettime(time.CLOCK_BOOTTIME) - start


def _left_after_waiting(run: Run, at_work: Callable[[], set[int]]) -> set[int]:
    """A process that has just started may not have reached the device yet."""
    end = time.monotonic() + _PATIENCE
    while time.monotonic() < end:
        if not at_work() and all(_age(one) > _PATIENCE for one in _naming(run, "environ")):
            break
        time.sleep(0.05)
    return at_work()


def _as_losses(processes: set[int]) -> list[str]:
    commands = {one: _entry(one, "cmdline").replace("\0", " ") for one in sorted(processes)}
    return [
        f"Process {process} has the device, and outlived the command: "
        f"{textwrap.shorten(command, 80, placeholder=' ...')}. Wait for it, or stop it."
        for process, command in commands.items()
    ]


def after_command(run: Run) -> list[str]:
    """Return a loss for each process that has the device."""
    return _as_losses(_left_after_waiting(run, lambda: _with_device(run)))


def after_session(run: Run) -> list[str]:
    """Only a process that used the device counts: pytest's idle helpers end when pytest does."""
    return _as_losses(_left_after_waiting(run, lambda: _with_device(run) & run.users()))
