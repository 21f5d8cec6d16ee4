"""Conversions between bool tensors and the device's packed masks."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor


def _padded_bits(elements: int) -> int:
    return (elements + 127) // 128 * 128


def _bit_values(device: torch.device) -> Tensor:
    return 1 << torch.arange(8, dtype=torch.uint8, device=device)


def pack_mask(keep: Tensor) -> Tensor:
    """Pack a bool tensor into a mask for ``dropout_do_mask``.

    Row-major element ``i`` becomes bit ``i % 8`` of byte ``i // 8``. Zeros pad the mask to a
    multiple of 16 bytes.
    """
    if keep.dtype != torch.bool:
        raise TypeError(f"keep must be a bool tensor, not {keep.dtype}")
    padding = _padded_bits(keep.numel()) - keep.numel()
    bits = torch.nn.functional.pad(keep.reshape(-1), (0, padding)).view(-1, 8)
    return (bits * _bit_values(keep.device)).sum(dim=1, dtype=torch.uint8)


def unpack_mask(mask: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the bool tensor of this shape that ``mask`` packs."""
    if mask.dtype != torch.uint8:
        raise TypeError(f"mask must be a uint8 tensor, not {mask.dtype}")
    if any(size < 0 for size in shape):
        raise ValueError(f"shape must have no negative size, but is {list(shape)}")
    elements = math.prod(shape)
    expected = _padded_bits(elements) // 8
    if mask.shape != (expected,):
        raise ValueError(
            f"mask has shape {list(mask.shape)}, expected [{expected}] for {elements} elements"
        )
    bits = (mask.unsqueeze(1) & _bit_values(mask.device)) != 0
    return bits.reshape(-1)[:elements].reshape(shape)
