"""This process's part in ``npu-emu on --shapes-only``. ``csrc/device/shapes/`` has the rest."""

import os
import sys
from contextlib import suppress
from typing import NoReturn

import torch

from .._core.native import _C
from .._report.kinds import STOPPED
from .._report.outcome import STOPPED_STATUS
from .._torch.deep_copies import after_deep_copies
from .._torch.frames import never_compiled
from .._torch.saving import before_saving


def _end_run(what: str) -> NoReturn:
    """An exception would not do, since the program might catch it and write the zeros after all."""
    _C.record_notice(STOPPED, "", what, "", False)
    for stream in sys.stdout, sys.stderr:
        with suppress(Exception):
            stream.flush()
    os._exit(STOPPED_STATUS)


def _end_at_read(count: int) -> None:
    _end_run(f"reads {count:,} floats that were not computed")


def _refuse_to_save(storage: torch.UntypedStorage) -> None:
    if torch.ops.npu_emu_device.is_uncomputed(storage):
        _end_run("would save a tensor that was not computed")


def _hand_mark_on(original: torch.Tensor, copy: torch.Tensor) -> None:
    is_plain = type(copy) in (torch.Tensor, torch.nn.Parameter) and copy.layout == torch.strided
    if is_plain and torch.ops.npu_emu_device.is_uncomputed(original.untyped_storage()):
        torch.ops.npu_emu_device.mark_uncomputed(copy.detach())


def turn_on() -> None:
    _C.memory.compute_only_shapes(never_compiled(_end_at_read))
    before_saving(_refuse_to_save)
    torch.distributions.Distribution.set_default_validate_args(False)  # zeros would fail them
    after_deep_copies(_hand_mark_on)
