"""Registers the "npu" device with torch."""

import os
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch

from .._core.native import _C
from .._core.notices import not_emulated
from .._report import recording
from .._torch import backend
from .._torch.compiled_checkpoints import keep_random_state
from .._torch.hccl import register_hccl
from .._torch.import_hook import when_not_found
from .._torch.namespaces import when_missing
from .._torch.npu_compiler import route_npu_graphs
from ..torch_npu._missing import missing, note_missing_module
from . import environment, shapes_only
from .triton_interpreter import hook_triton
from .vllm_ascend import hook_vllm_ascend


def require_free_slot() -> None:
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
def generators() -> tuple[torch.Generator, ...]:
    """Return the default generator of every card, whether it is visible or not."""
    return tuple(map(torch.ops.npu_emu_device.default_generator, range(_C.device.MOST_CARDS)))


@cache
def hccl_backend() -> Any:
    """Return the class ``ProcessGroupHCCL``."""
    return _C.define_hccl_backend()


def turn_on(module: ModuleType) -> None:
    """Register the device, with ``module`` as ``torch.npu``. Importing ``torch_npu`` calls this."""
    require_free_slot()
    if run := environment.current_run():
        environment.restore_variables(run)
    os.environ.update(environment.ascend_home())
    cards, memory = environment.installed_cards(), environment.card_memory()
    backend.name_device(module)
    _C.device.turn_on(cards, memory)
    module.default_generators.extend(generators()[: module.device_count()])
    backend.add_methods()
    backend.print_from_host()
    backend.keep_formats_in_deep_copies()
    backend.refuse_sharing(not_emulated)
    backend.allow_flex_attention()
    backend.give_hooks_frames()
    route_npu_graphs()
    keep_random_state()
    register_hccl(hccl_backend)
    when_missing(torch.ops.npu, partial(missing, "torch_npu"))
    when_not_found(note_missing_module)
    hook_triton()
    hook_vllm_ascend()
    if run:
        recording.join(run)
        if run.settings().is_shapes_only:
            shapes_only.turn_on()
