"""Conversions between bool tensors and the device's packed masks."""

from collections.abc import Sequence

import torch
from torch import Tensor


def pack_mask(keep: Tensor) -> Tensor:
    """Pack a bool tensor into a mask for ``dropout_do_mask``.

    Row-major element ``i`` becomes bit ``i % 8`` of byte ``i // 8``. Zeros pad the mask to a
    multiple of 16 bytes.
    """
    return torch.ops.npu_emu._pack_mask.default(keep)


def unpack_mask(mask: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the bool tensor of this shape that ``mask`` packs."""
    return torch.ops.npu_emu._unpack_mask.default(mask, shape)
