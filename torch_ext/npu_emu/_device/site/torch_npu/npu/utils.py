"""What kind of card the current product is."""

import os
import re
import warnings
from dataclasses import dataclass
from uuid import UUID

import torch
from torch.types import Device

from npu_emu._core.native import _C
from npu_emu._core.notices import note_capability, note_query
from npu_emu._torch.compiler import runs_while_tracing
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

from ._cards import card, index_of

_CAPABILITY = "TORCH_NPU_DEVICE_CAPABILITY"


@dataclass(frozen=True)
class DeviceProperties:
    """Sizes are in bytes. The fields that only a GPU has are ``None``."""

    name: str
    total_memory: int
    uuid: UUID
    cube_core_num: int
    vector_core_num: int
    L2_cache_size: int
    major: None = None
    minor: None = None
    multi_processor_count: None = None
    max_threads_per_multi_processor: None = None
    regs_per_multiprocessor: None = None
    clock_rate: None = None
    memory_clock_rate: None = None
    memory_bus_width: None = None
    shared_memory_per_block: None = None
    shared_memory_per_multiprocessor: None = None
    warp_size: None = None
    is_integrated: None = None
    is_multi_gpu_board: None = None
    gcnArchName: None = None


def get_device_name(device_name: Device = None) -> str:
    """Return the name of the chip, such as ``"Ascend910B3"``."""
    if device_name is not None:
        index_of(device_name)
    note_query("get_device_name")
    return card()["name"]


def get_device_properties(device_name: Device = None) -> DeviceProperties:
    """Return a card's name, memory and cores."""
    note_query("get_device_properties")
    own = card()
    uuid = UUID(int=_C.device.number_in_machine(index_of(device_name)) + 1)
    cores = own["cube_cores"], own["vector_cores"]
    return DeviceProperties(own["name"], own["memory"], uuid, *cores, own["cache"])


def get_device_capability(device: Device = None) -> tuple[int, int] | None:
    """Return what ``TORCH_NPU_DEVICE_CAPABILITY`` says, such as 8.0. Else warn, and return None."""
    text = os.environ.get(_CAPABILITY)
    if found := re.fullmatch(r"([0-9]+)\.([0-9]+)", text or ""):
        return int(found[1]), int(found[2])
    why = "is not set" if text is None else f"is {text!r}, which is not a version such as 8.0"
    message = f"torch.npu.get_device_capability has no answer on an NPU, and {_CAPABILITY} {why}"
    note_capability(f"{message}.")
    warnings.warn(message, stacklevel=2)
    return None


def is_autocast_enabled() -> bool:
    """Return whether autocast is on for the device."""
    return torch.is_autocast_enabled("npu")


def get_soc_version() -> int:
    """Return the number of the chip, such as 223."""
    note_query("get_soc_version")
    return card()["soc_version"]


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Return whether the product computes in bfloat16."""
    note_query("is_bf16_supported")
    return card()["has_bfloat16"]


def is_support_inf_nan() -> bool:
    """Return whether the real card overflows to infinity, and does not saturate."""
    note_query("is_support_inf_nan")
    return card()["has_infinity"]


@runs_while_tracing
def get_amp_supported_dtype() -> list[torch.dtype]:
    """Return the dtypes that autocast takes. For any other, torch warns and turns it off."""
    return [torch.float16, *([torch.bfloat16] if card()["has_bfloat16"] else []), torch.float32]


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torch.npu.utils", name))
