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


def _wait_for(processes: Callable[[], set[int]]) -> None:
    end = time.monotonic() + _PATIENCE
    while processes() and time.monotonic() < end:
        time.sleep(0.05)


def _as_losses(processes: set[int]) -> list[str]:
    commands = {one: _entry(one, "cmdline").replace("\0", " ") for one in sorted(processes)}
    return [
        f"Process {process} has the device, and outlived the command: "
        f"{textwrap.shorten(command, 80, placeholder=' ...')}. Wait for it, or stop it."
        for process, command in commands.items()
    ]


def after_command(run: Run) -> list[str]:
    """Return the losses. A process that the command started last may not have the device yet."""
    _wait_for(lambda: _with_device(run) or _naming(run, "environ"))
    return _as_losses(_with_device(run))


def after_session(run: Run) -> list[str]:
    """Return the losses. pytest still runs, and so do its helpers, which only imported torch."""
    _wait_for(lambda: _with_device(run) & run.users())
    return _as_losses(_with_device(run) & run.users())
