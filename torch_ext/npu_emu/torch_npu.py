"""The ``torch_npu`` functions behind int8 linear layers and dropout, under their own signatures.

A call that the current product would refuse raises ``RuntimeError``. A call that the device may run
but we do not emulate raises ``NotImplementedError``. Packed int4 holds eight values of the last
axis in each int32.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _dropout, _quantization
from ._dtypes import plain_integer

__all__ = [
    "_npu_dropout",
    "npu_anti_quant",
    "npu_dropout_do_mask",
    "npu_dropout_gen_mask",
    "npu_dynamic_quant",
    "npu_format_cast",
    "npu_quant_matmul",
    "npu_quantize",
    "npu_trans_quant_param",
    "npu_weight_quant_batchmatmul",
]

_ops = torch.ops.npu_emu


def _require_default(default: object, **arguments: object) -> None:
    for name, value in arguments.items():
        if isinstance(value, Tensor) or value != default:
            raise NotImplementedError(f"{name} is not emulated; leave it at {default!r}")


def _refuse_narrow_floats(**arguments: Tensor | torch.dtype | None) -> None:
    for name, value in arguments.items():
        dtype = value.dtype if isinstance(value, Tensor) else value
        if isinstance(dtype, torch.dtype) and dtype.is_floating_point and dtype.itemsize == 1:
            raise NotImplementedError(f"{name} is {dtype}, which is not emulated")


def npu_quantize(
    input: Tensor,
    scales: Tensor,
    zero_points: Tensor | None,
    dtype: torch.dtype,
    axis: int = 1,
    div_mode: bool = True,
) -> Tensor:
    """Quantize. ``div_mode=True`` is :func:`npu_emu.quantize`.

    ``div_mode=False`` gives ``saturate(round(input * scales + zero_points))``. There, every axis
    from -1 up means the last one, and int32 or quint4x2 mean packed int4.
    """
    _refuse_narrow_floats(dtype=dtype)
    if div_mode:
        return _quantization.quantize(input, scales, zero_points, dtype, axis)
    dtype = {torch.qint8: torch.int8, torch.quint4x2: torch.int32}.get(dtype, dtype)
    return _ops._npu_quantize.default(input, scales, zero_points, dtype, axis)


def npu_anti_quant(
    x: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    dst_dtype: torch.dtype | None = None,
    src_dtype: torch.dtype | None = None,
) -> Tensor:
    """Return ``(x + offset) * scale``, by default in float16. An int32 ``x`` is packed int4."""
    _refuse_narrow_floats(x=x, src_dtype=src_dtype)
    held = torch.quint4x2 if x.dtype == torch.int32 else x.dtype
    if src_dtype is not None and plain_integer(src_dtype) not in (held, x.dtype):
        raise RuntimeError(f"npu_anti_quant: src_dtype is {src_dtype}, but x holds {held}")
    return _ops._npu_anti_quant.default(x, scale, offset, dst_dtype or torch.float16)


def npu_dynamic_quant(
    input: Tensor,
    *,
    smooth_scales: Tensor | None = None,
    group_index: Tensor | None = None,
    dst_type: torch.dtype | None = None,
    quant_mode: str = "pertoken",
) -> tuple[Tensor, Tensor]:
    """Quantize each row by its largest magnitude, and return the codes and the float32 scales.

    ``dst_type`` is int8 by default; quint4x2 gives packed int4. The products round differently.
    """
    _require_default(None, group_index=group_index)
    _require_default("pertoken", quant_mode=quant_mode)
    _refuse_narrow_floats(dst_type=dst_type)
    int4 = dst_type == torch.quint4x2
    dtype = torch.int8 if int4 or dst_type is None else plain_integer(dst_type)
    return _ops._npu_dynamic_quant.default(input, smooth_scales, dtype, int4)


def npu_trans_quant_param(
    scale: Tensor, offset: Tensor | None = None, round_mode: int = 0
) -> Tensor:
    """Pack float32 scales and offsets into the int64 form that :func:`npu_quant_matmul` takes.

    A scale keeps 10 mantissa bits. ``round_mode`` 0 truncates it, and 1 rounds it to nearest.
    """
    return _ops._npu_trans_quant_param.default(scale, offset, round_mode)


def npu_quant_matmul(
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    *,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    output_dtype: torch.dtype | None = None,
    x1_dtype: Any = None,
    x2_dtype: Any = None,
    pertoken_scale_dtype: Any = None,
    scale_dtype: Any = None,
    group_sizes: Sequence[int] | None = None,
    y_scale: Tensor | None = None,
) -> Tensor:
    """Multiply int8 ``[..., M, K]`` by int8 ``[..., K, N]`` exactly, and scale the product.

    The result is int8 unless ``output_dtype`` says otherwise. The arguments after that one are not
    emulated.
    """
    _require_default(None, x1_dtype=x1_dtype, x2_dtype=x2_dtype, scale_dtype=scale_dtype)
    _require_default(None, pertoken_scale_dtype=pertoken_scale_dtype)
    _require_default(None, group_sizes=group_sizes, y_scale=y_scale)
    _refuse_narrow_floats(x1=x1, x2=x2, scale=scale, output_dtype=output_dtype)
    return _ops._npu_quant_matmul.default(
        x1, x2, scale, offset, pertoken_scale, bias, output_dtype or torch.int8
    )


def npu_weight_quant_batchmatmul(
    x: Tensor,
    weight: Tensor,
    antiquant_scale: Tensor,
    antiquant_offset: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    bias: Tensor | None = None,
    antiquant_group_size: int = 0,
    inner_precise: int = 0,
    weight_dtype: Any = None,
) -> Tensor:
    """Return ``x @ ((weight + antiquant_offset) * antiquant_scale) + bias`` for an int8 weight."""
    _require_default(None, quant_scale=quant_scale, quant_offset=quant_offset)
    _require_default(None, weight_dtype=weight_dtype)
    _require_default(0, inner_precise=inner_precise)
    _refuse_narrow_floats(weight=weight)
    return _ops._npu_weight_quant_batchmatmul.default(
        x, weight, antiquant_scale, antiquant_offset, bias, antiquant_group_size
    )


def npu_format_cast(input: Tensor, acl_format: int, customize_dtype: Any = None) -> Tensor:
    """Return a copy. ``acl_format`` is 2 (ND) or 29 (FRACTAL_NZ); the layout is not emulated."""
    _require_default(None, customize_dtype=customize_dtype)
    return _ops._npu_format_cast.default(input, acl_format)


def npu_dropout_gen_mask(
    size: Sequence[int],
    p: float,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | str | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    """Return a packed uint8 mask, seeded from torch's generator.

    ``dtype``, ``layout`` and ``pin_memory`` do not change the mask.
    """
    return _dropout.random_mask(size, p, device or "cpu")


def npu_dropout_do_mask(self: Tensor, mask: Tensor, p: float) -> tuple[Tensor, Tensor]:
    """Return the result of :func:`npu_emu.dropout_do_mask`, and the mask."""
    return _dropout.dropout_do_mask(self, mask, p), mask


def _npu_dropout(self: Tensor, p: float) -> tuple[Tensor, Tensor]:
    """Draw a mask and apply it. Return the result and the mask."""
    return npu_dropout_do_mask(self, npu_dropout_gen_mask(self.shape, p, device=self.device), p)


def __getattr__(name: str) -> Any:
    raise AttributeError(f"torch_npu.{name} is not emulated; npu_emu has {', '.join(__all__)}")
