"""Loads the compiled extension, which registers ``torch.ops.npu_emu``."""

import importlib
import sys
from pathlib import Path

import torch

from .._torch.export import save_symbolic_results
from .._torch.import_hook import when_imported

PACKAGE = Path(__file__).parents[1]
TORCH_RELEASE = torch.__version__.partition("+")[0]


def _require_matching_build() -> None:
    """Loading against another torch can abort the process, so compare versions first."""
    record = PACKAGE / "_built_for_torch.txt"
    if not (record.exists() and (PACKAGE / "libnpu_emu.so").exists()):
        raise ImportError(
            f"npu_emu in {PACKAGE} has not been built. In its checkout, run:\n"
            "  pip install --no-build-isolation -e ."
        )
    built_for = record.read_text()
    if built_for != TORCH_RELEASE:
        raise ImportError(
            f"npu_emu was built for torch {built_for}, but torch {TORCH_RELEASE} is installed. "
            "In npu_emu's checkout, run:\n"
            "  pip install --no-build-isolation --no-cache-dir --force-reinstall --no-deps ."
        )


def _is_our_command() -> bool:
    program = sys.argv[0] if sys.argv else ""
    return Path(program).name == "npu-emu" or (program == "-m" and "npu_emu" in sys.orig_argv[:3])


_require_matching_build()

from .. import _C  # noqa: E402

# A bad NPU_EMU_PRODUCT fails the import, not the first operator. The command has a shorter error.
if not _is_our_command():
    _C.current_product()

# DTensor is slow to import, and most programs never use it.
when_imported(
    "torch.distributed.tensor", lambda _: importlib.import_module("npu_emu._torch.dtensor")
)
save_symbolic_results()

__all__ = ["PACKAGE", "TORCH_RELEASE", "_C"]
