"""Runs a command as if nothing stood between it and whoever started us."""

import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from signal import SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2

_PASSED_ON = SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2


@contextmanager
def shared_folder() -> Iterator[Path]:
    """A folder for the command's processes, some of which may still write when it is removed."""
    with tempfile.TemporaryDirectory(prefix="npu_emu-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _was_typed(received: signal.struct_siginfo) -> bool:
    """A terminal signals the child too, and a second Ctrl-C would cut its clean-up short."""
    is_from_kernel = received.si_code > 0
    return is_from_kernel and received.si_signo in (SIGINT, SIGQUIT)


def run_child(command: list[str], variables: Mapping[str, str], stdout: int | None = None) -> int:
    """Return the command's exit status, which is 128 plus the signal if one ended it.

    Raises:
        OSError: It cannot start.
    """
    # What is ignored, as under nohup, stays ignored for the child.
    signals = [one for one in _PASSED_ON if signal.getsignal(one) != signal.SIG_IGN]
    pending: list[int] = []
    # These handlers catch the signals that arrive while we are not waiting for the child.
    handlers = {one: signal.signal(one, lambda got, _: pending.append(got)) for one in signals}
    try:
        child = subprocess.Popen(command, env=variables, stdout=stdout, close_fds=False)
        while child.poll() is None:
            received = signal.sigtimedwait(signals, 0.02)
            if received and not _was_typed(received):
                pending.append(received.si_signo)
            while pending:
                child.send_signal(pending.pop(0))
    finally:
        for one, handler in handlers.items():
            signal.signal(one, handler)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode
