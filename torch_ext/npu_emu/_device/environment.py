"""How the device reaches a Python process: by environment variables, which children inherit."""

import os
from pathlib import Path

from .._core.native import PACKAGE, TORCH_RELEASE

PRODUCT = "NPU_EMU_PRODUCT"
CARDS = "NPU_EMU_CARDS"
MEMORY = "NPU_EMU_MEMORY"  # in bytes
COUNTS = "NPU_EMU_COUNTS"  # the file in which every process counts, in the folder of their run


def publish_torch_npu(folder: Path) -> list[str]:
    """Return the search paths under which torch loads our ``torch_npu`` by itself.

    The package's metadata holds torch's version, so the metadata is written now, into ``folder``.
    Neither path may be one that Python searches anyway: every transformers script would move to
    the device.
    """
    metadata = folder / f"torch_npu-{TORCH_RELEASE}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {TORCH_RELEASE}\n"
        "Summary: npu_emu's emulated device\n"
    )
    (metadata / "entry_points.txt").write_text(
        "[torch.backends]\ntorch_npu = torch_npu:_autoload\n"
    )
    return [str(PACKAGE / "_device/site"), str(folder)]


def python_path(first: list[str]) -> str:
    """Return ``PYTHONPATH`` with these paths in front."""
    return os.pathsep.join(filter(None, [*first, os.environ.get("PYTHONPATH")]))


def _number(variable: str, default: int) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal():
        raise ValueError(f"{variable} must be a whole number, not {text!r}")
    return int(text)


def installed_cards() -> int | None:
    """Return the number of cards, of which some may not be visible, if the user gave one."""
    return _number(CARDS, 0) if os.environ.get(CARDS) else None


def card_memory() -> int:
    """Return each card's bytes, or 0 for the product's own."""
    return _number(MEMORY, 0)


def run_folder() -> Path | None:
    """Return the folder of the run that this process reports to. It may outlive that run."""
    counts = os.environ.get(COUNTS, "")
    return Path(counts).parent if os.path.exists(counts) else None
