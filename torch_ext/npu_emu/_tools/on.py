"""``npu-emu on``: runs a command with the device in every Python process under it."""

import os
import struct
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .._emulation import environment
from .child import run_child

NOTHING_JUDGED = 4
CANNOT_START = 127

_COUNTS = struct.Struct("<2q")
_COUNTS_FILE_SIZE = 4096


@dataclass(frozen=True)
class Machine:
    """The cards that the command sees. ``None`` keeps a default."""

    product: str
    cards: int | None
    memory: int | None

    def variables(self) -> dict[str, str]:
        settings = {
            environment.PRODUCT: self.product,
            environment.CARDS: self.cards,
            environment.MEMORY: self.memory,
        }
        return {name: str(value) for name, value in settings.items() if value is not None}


def _verdict(status: int, judged: int, allow_empty: bool) -> tuple[int, str]:
    if status != 0:
        return status, f"the command failed with status {status}"
    if judged > 0:
        return 0, "ok"
    if allow_empty:
        return 0, "nothing was judged"
    return NOTHING_JUDGED, 'nothing was judged (move the model to "npu", or pass --allow-empty)'


def run_on(machine: Machine, command: list[str], allow_empty: bool) -> int:
    """Run the command, print the verdict to stderr, and return the exit status."""
    with tempfile.TemporaryDirectory(prefix="npu_emu-") as folder:
        counts = Path(folder, "counts")
        counts.write_bytes(bytes(_COUNTS_FILE_SIZE))
        variables = machine.variables() | {
            "PYTHONPATH": environment.python_path(environment.publish_torch_npu(Path(folder))),
            environment.COUNTS: str(counts),
        }
        try:
            status = run_child(command, os.environ | variables)
        except OSError as error:
            print(f"npu-emu: cannot run {command[0]}: {error.strerror}", file=sys.stderr)
            return CANNOT_START
        judged, unchecked = _COUNTS.unpack_from(counts.read_bytes())
    status, verdict = _verdict(status, judged, allow_empty)
    calls = f"calls judged: {judged:,}, without a rule: {unchecked:,}"
    print(f"npu-emu: {machine.product}: {verdict}; {calls}", file=sys.stderr)
    return status
