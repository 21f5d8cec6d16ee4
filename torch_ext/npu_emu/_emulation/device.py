"""Turns the "npu" device on."""

import atexit
import importlib
import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path
from types import ModuleType

import torch

from .._core.native import _C
from .._report import listening
from .._report.run import Run
from .._torch import backend
from .._torch.compiled_checkpoints import keep_random_state
from .._torch.hccl import register_hccl
from .._torch.namespaces import when_missing
from .._torch.npu_compiler import route_npu_graphs
from . import environment


def _require_free_slot() -> None:
    if name := backend.other_backend():
        raise RuntimeError(
            f"torch has room for one PrivateUse1 backend, and {name!r} has taken it. "
            "Turn npu_emu's device on in a process that does not load that backend"
        )
    if hasattr(torch.ops.npu, "npu_quantize"):
        raise RuntimeError(
            "the CPU stand-in for torch_npu is installed, and the device cannot replace it. "
            "In a new process, call install_torch_npu(device=True) first"
        )


@cache
def generators(cards: int = _C.device.MOST_CARDS) -> tuple[torch.Generator, ...]:
    """Return the default generators of the first cards, whether those are visible or not."""
    return tuple(map(torch.ops.npu_emu_device.default_generator, range(cards)))


def turn_on(module: ModuleType) -> None:
    """Register the device, with ``module`` as ``torch.npu``. Importing ``torch_npu`` calls this."""
    _require_free_slot()
    cards, memory = environment.installed_cards(), environment.card_memory()
    backend.name_device(module)
    _C.device.turn_on(cards, memory)
    module.default_generators.extend(generators(module.device_count()))
    backend.add_methods()
    backend.print_from_host()
    backend.make_backward_work()
    backend.keep_formats_in_deep_copies()
    backend.refuse_sharing()
    backend.allow_flex_attention()
    backend.give_hooks_frames()
    route_npu_graphs()
    keep_random_state()
    register_hccl(_C.hccl_over)
    if folder := environment.run_folder():
        listening.join(Run(folder))
        when_missing(torch.ops.npu, listening.note_missing)


def _folder_of_this_process() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="npu_emu-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # a forked child inherits the handler
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def opt_in() -> None:
    """Give this process the device, and every Python process that it starts."""
    _require_free_slot()
    paths = environment.publish_torch_npu(_folder_of_this_process())
    sys.path[:0] = paths
    importlib.import_module("torch_npu")
    os.environ["PYTHONPATH"] = environment.python_path(paths)
