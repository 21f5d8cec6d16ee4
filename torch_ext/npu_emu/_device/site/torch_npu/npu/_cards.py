"""How many cards there are, and which is the current one."""

from collections.abc import Callable

import torch
from torch.accelerator import current_device_index as _current_device_index
from torch.accelerator import set_device_index as _set_device_index
from torch.accelerator import synchronize as _synchronize
from torch.types import Device

from npu_emu._core.native import _C
from npu_emu._core.notices import refusal
from npu_emu._core.products import get_product
from npu_emu._device.registering import generators
from npu_emu._report.recording import note_first_use
from npu_emu._torch.compiler import runs_while_tracing

DEVICE_TYPES = {"npu"}  # transfer_to_npu adds "cuda"
default_generators: list[torch.Generator] = []
_is_used = False


def index_of(device: Device) -> int:
    """Return the index of a card that exists. ``None`` and ``"npu"`` mean the current one."""
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type not in DEVICE_TYPES:
            raise ValueError(f"Expected a npu device, but got: {device}")
        device = device.index
    if device is None:
        return current_device()
    if not 0 <= device < (count := device_count()):
        message = f"Invalid device index {device}: torch.npu.device_count() is {count}"
        raise refusal("card", RuntimeError(message), "Use a card that exists, or pass --cards.")
    return device


def card() -> "_C._ProductRecord":
    """Return the properties of the current product's card."""
    return _C.product_record(get_product())


def _selects_nothing(device: Device) -> bool:
    return isinstance(device, int) and device < 0


def _lazy_init() -> None:
    """torch calls this before it first uses the device."""
    global _is_used
    _is_used = True
    note_first_use()
    _C.device.settle_card_count()
    default_generators[:] = generators()[: device_count()]


def _lazy_call(cb: Callable[[], object]) -> None:
    """The real device may have to start first. Ours is always ready, so this calls at once."""
    cb()


def _is_in_bad_fork() -> bool:
    """``torch.manual_seed`` skips a device that lacks this."""
    return _C.device.is_in_bad_fork()


def init() -> None:
    """Start using the device. A child that is forked afterwards cannot use it."""
    torch.empty(0, device="npu")


def is_initialized() -> bool:
    """Return whether this process has used the device."""
    return _is_used and not _is_in_bad_fork()


@runs_while_tracing
def is_available() -> bool:
    """Return whether there is a card."""
    return device_count() > 0


@runs_while_tracing
def device_count() -> int:
    """Return the number of cards. It follows ``ASCEND_RT_VISIBLE_DEVICES`` until the first use."""
    return _C.device.card_count()


def current_device() -> int:
    """Return the index of this thread's card."""
    return _current_device_index()


def set_device(device: Device) -> None:
    """Select this thread's card. A negative index does nothing."""
    if not _selects_nothing(device):
        _set_device_index(index_of(device))


def synchronize(device: Device = None) -> None:
    """Wait for a card, whose work is always done already."""
    _synchronize(index_of(device))


def can_device_access_peer(device_id: Device, peer_device_id: Device) -> bool:
    """Return whether these are two different cards."""
    return index_of(device_id) != index_of(peer_device_id)


class device(torch.accelerator.device_index):
    """Select a card inside a ``with`` block. ``None`` or a negative index does nothing."""

    def __init__(self, device: Device) -> None:
        super().__init__(None if device is None or _selects_nothing(device) else index_of(device))


class device_of(device):
    """Select the card of a tensor or storage inside a ``with`` block, if it is on one."""

    def __init__(self, obj: torch.Tensor | torch.UntypedStorage) -> None:
        super().__init__(obj.device if obj.device.type == "npu" else None)
