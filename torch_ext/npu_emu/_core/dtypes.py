"""Other spellings of the dtypes of codes."""

import torch

from .native import _C

_PLAIN: dict[torch.dtype, torch.dtype] = {}
_NUMBERS: dict[torch.dtype, int] = {}
for _given, _meant, _number in _C.quantized_names():
    _PLAIN[getattr(torch, _given)] = getattr(torch, _meant)
    _NUMBERS[getattr(torch, _given)] = _NUMBERS[getattr(torch, _meant)] = _number


def plain_integer(dtype: torch.dtype) -> torch.dtype:
    """Return the dtype that a quantized one stands for, and any other as it is.

    The operators take both, but ``torch.export.save`` cannot store a quantized one.
    """
    return _PLAIN.get(dtype, dtype)


def schema_number(dtype: torch.dtype) -> int | torch.dtype:
    """Return the number by which schemas know a dtype of codes, and any other dtype as it is.

    ``torch.ops`` takes longer to parse a dtype object than a small tensor takes to quantize.
    """
    return _NUMBERS.get(dtype, dtype)
