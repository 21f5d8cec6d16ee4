"""The command ``npu-smi``, by which scripts and test suites find out that there is a card."""

import shlex
from pathlib import Path

from .._core.native import _C

_SCRIPT = """#!/bin/sh
case "$*" in
  info) echo {listing} ;;
  {health}) echo 'Health : OK' ;;
  *) echo "npu-smi: only 'info' and 'info -i CARD -t health' are emulated" >&2; exit 1 ;;
esac
"""


def publish_npu_smi(folder: Path, product: str, cards: int, memory: int) -> Path:
    """Write the command, and return the folder for ``PATH``. A ``memory`` of 0 is the card's."""
    card = _C.product_record(product)
    mebibytes = (memory or card["memory"]) >> 20
    rows = [("NPU", "Name", "Health", "Memory (MiB)")]
    rows += [(str(number), card["name"], "OK", str(mebibytes)) for number in range(cards)]
    table = ["{:<6}{:<18}{:<9}{}".format(*row) for row in rows]
    script = folder / "bin/npu-smi"
    script.parent.mkdir()
    script.write_text(
        _SCRIPT.format(
            listing=shlex.quote("\n".join(["npu-smi of npu_emu: emulated cards", *table])),
            health=" | ".join(f"'info -i {number} -t health'" for number in range(cards)),
        )
    )
    script.chmod(0o755)
    return script.parent
