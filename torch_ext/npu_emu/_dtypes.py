"""The operators take torch's quantized dtypes as names, but ``torch.export.save`` cannot."""

import torch

_PLAIN = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}


def plain_integer(dtype: torch.dtype) -> torch.dtype:
    """Return the dtype that a quantized one stands for, and any other as it is."""
    return _PLAIN.get(dtype, dtype)
