"""Other spellings of the dtypes of codes."""

import torch

_PLAIN = {torch.qint8: torch.int8, torch.quint8: torch.uint8, torch.qint32: torch.int32}
_NUMBERS = {torch.uint8: 0, torch.int8: 1, torch.int32: 3}


def plain_integer(dtype: torch.dtype) -> torch.dtype:
    """Return the dtype that a quantized one stands for, and any other as it is.

    The operators take both, but ``torch.export.save`` cannot store a quantized one.
    """
    return _PLAIN.get(dtype, dtype)


def schema_number(dtype: torch.dtype) -> int | torch.dtype:
    """Return the number by which schemas know a dtype of codes, and any other dtype as it is.

    ``torch.ops`` takes longer to parse a dtype object than a small tensor takes to quantize.
    """
    return _NUMBERS.get(_PLAIN.get(dtype, dtype), dtype)
