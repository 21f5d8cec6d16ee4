"""Runs a command as if nothing stood between it and whoever started us."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from signal import SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
from typing import TextIO

from .._device.environment import FOLDER_PREFIX

_PASSED_ON = SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2

# A signal does not tell whether it went to us alone, or to our whole group and so to the command
# too. This program stands in the group with its signals blocked, and answers whether it got one.
_WITNESS = """
import os, signal
while asked := os.read(0, 1):
    os.write(1, b"y" if signal.sigtimedwait(asked, 0.05) else b"n")
"""


@contextmanager
def shared_folder() -> Iterator[Path]:
    """A folder for the command's processes, some of which may still write when it is removed."""
    with tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, ignore_cleanup_errors=True) as folder:
        yield Path(folder).absolute()


@contextmanager
def held_signals() -> Iterator[list[int]]:
    """Collect the signals in a list, so that none ends us before the report is out."""
    received: list[int] = []
    # What is ignored, as under nohup, stays ignored for the command.
    signals = [one for one in _PASSED_ON if signal.getsignal(one) != signal.SIG_IGN]
    handlers = {one: signal.signal(one, lambda got, _: received.append(got)) for one in signals}
    try:
        yield received
    finally:
        for one, handler in handlers.items():
            signal.signal(one, handler)


def _start_witness() -> subprocess.Popen[bytes]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON)  # the witness inherits this
    try:
        words = [sys.executable, "-I", "-S", "-c", _WITNESS]
        return subprocess.Popen(words, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _has_reached(
    child: subprocess.Popen[bytes], number: int, witness: subprocess.Popen[bytes]
) -> bool:
    assert witness.stdin is not None
    assert witness.stdout is not None
    with suppress(OSError):
        witness.stdin.write(bytes([number]))
        return witness.stdout.read(1) == b"y" and os.getpgid(child.pid) == os.getpgrp()
    return False


def run_child(
    command: list[str], variables: Mapping[str, str], stdout: TextIO | None, signals: list[int]
) -> int:
    """Return the command's exit status, which is 128 plus the signal if one ended it.

    ``signals`` is the list of :func:`held_signals`.

    Raises:
        OSError: The command cannot start.
    """
    child = subprocess.Popen(command, env=variables, stdout=stdout, close_fds=False)
    with _start_witness() as witness:
        while child.returncode is None:
            while signals:
                if not _has_reached(child, number := signals.pop(0), witness):
                    child.send_signal(number)
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.02)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
