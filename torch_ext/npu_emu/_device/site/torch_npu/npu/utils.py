"""What kind of card the current product is."""

import warnings
from dataclasses import dataclass

import torch
from torch.types import Device

from npu_emu._core.notices import note_query
from npu_emu._torch.compiler import runs_while_tracing
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

from ._cards import card, index_of


@dataclass(frozen=True)
class DeviceProperties:
    """A card's name, and its memory in bytes."""

    name: str
    total_memory: int


def get_device_name(device: Device = None) -> str:
    """Return the name of the chip, such as ``"Ascend910B3"``."""
    if device is not None:
        index_of(device)
    note_query("get_device_name")
    return card()["name"]


def get_device_properties(device: Device = None) -> DeviceProperties:
    """Return a card's ``name`` and ``total_memory``."""
    index_of(device)
    note_query("get_device_properties")
    return DeviceProperties(card()["name"], card()["memory"])


def get_device_capability(device: Device = None) -> None:
    """Warn and return ``None``: an Ascend card has no compute capability."""
    warnings.warn("torch.npu.get_device_capability has no answer on an NPU", stacklevel=2)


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
