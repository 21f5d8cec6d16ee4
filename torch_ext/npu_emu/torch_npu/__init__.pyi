# Written by `make generated`. Do not edit.
"""The ``torch_npu`` functions behind int8 linear layers and dropout, under their own signatures.

A call that the current product would refuse raises ``RuntimeError``. A call that the device may run
but we do not emulate raises ``NotImplementedError``. Packed int4 holds eight values of the last
axis in each int32.
"""

import builtins
from collections.abc import Sequence

import torch

__all__ = [
    "_npu_dropout",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "empty_with_format",
    "float4_e1m2fn_x2",
    "float4_e2m1fn_x2",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e8m0fnu",
    "float16",
    "float32",
    "float64",
    "get_npu_format",
    "hifloat8",
    "int4",
    "int8",
    "int16",
    "int32",
    "int64",
    "npu_anti_quant",
    "npu_convert_weight_to_int4pack",
    "npu_dropout_do_mask",
    "npu_dropout_gen_mask",
    "npu_dynamic_quant",
    "npu_format_cast",
    "npu_format_cast_",
    "npu_quant_matmul",
    "npu_quantize",
    "npu_trans_quant_param",
    "npu_weight_quant_batchmatmul",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

def _npu_dropout(self: torch.Tensor, p: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Draw a mask and apply it. Return the result and the mask."""

bfloat16: int
bool: int
complex128: int
complex64: int

def empty_with_format(
    size: Sequence[int],
    *,
    dtype: torch.dtype | int | None = None,
    layout: torch.layout | None = None,
    device: torch.device | str | None = None,
    pin_memory: builtins.bool | None = None,
    acl_format: int = 2,
) -> torch.Tensor:
    """Return an uninitialized tensor whose storage has this format."""

float16: int
float32: int
float4_e1m2fn_x2: int
float4_e2m1fn_x2: int
float64: int
float8_e4m3fn: int
float8_e5m2: int
float8_e8m0fnu: int

def get_npu_format(self: torch.Tensor) -> int:
    """Return the number of the storage's format."""

hifloat8: int
int16: int
int32: int
int4: int
int64: int
int8: int

def npu_anti_quant(
    x: torch.Tensor,
    scale: torch.Tensor,
    *,
    offset: torch.Tensor | None = None,
    dst_dtype: torch.dtype | int | None = None,
    src_dtype: torch.dtype | int | None = None,
) -> torch.Tensor:
    """Return ``(x + offset) * scale``, by default in float16. An int32 ``x`` is packed int4."""

def npu_convert_weight_to_int4pack(weight: torch.Tensor, inner_k_tiles: int = 0) -> torch.Tensor:
    """Pack a contiguous int32 matrix of values from -8 to 7, eight to a word.

    ``inner_k_tiles`` is ignored.
    """

def npu_dropout_do_mask(
    self: torch.Tensor, mask: torch.Tensor, p: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the result of :func:`npu_emu.dropout_do_mask`, and the mask."""

def npu_dropout_gen_mask(
    size: Sequence[int],
    p: float,
    *,
    dtype: torch.dtype | int | None = None,
    layout: torch.layout | None = None,
    device: torch.device | str | None = None,
    pin_memory: builtins.bool | None = None,
) -> torch.Tensor:
    """Return a packed uint8 mask, seeded from torch's generator.

    ``dtype``, ``layout`` and ``pin_memory`` do not change the mask.
    """

def npu_dynamic_quant(
    input: torch.Tensor,
    *,
    smooth_scales: torch.Tensor | None = None,
    group_index: torch.Tensor | None = None,
    dst_type: torch.dtype | int | None = None,
    quant_mode: str = "pertoken",
    dst_type_max: float = 0.0,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Quantize each row by its largest magnitude, and return the codes and the float32 scales.

    ``dst_type`` is int8 by default; quint4x2 gives packed int4. The products round differently.
    """

def npu_format_cast(
    input: torch.Tensor,
    acl_format: int,
    customize_dtype: int | None = None,
    input_dtype: int | None = None,
) -> torch.Tensor:
    """Return a copy, or an npu tensor itself if it has that format. ``acl_format`` is a format's
    number, such as 29 for FRACTAL_NZ. A tensor in its place gives its own format.
    """

def npu_format_cast_(self: torch.Tensor, acl_format: int) -> torch.Tensor:
    """Give the storage of ``self`` a format, or that of another tensor, and return ``self``."""

def npu_quant_matmul(
    x1: torch.Tensor,
    x2: torch.Tensor,
    scale: torch.Tensor,
    *,
    offset: torch.Tensor | None = None,
    pertoken_scale: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    output_dtype: torch.dtype | int | None = None,
    x1_dtype: int | None = None,
    x2_dtype: int | None = None,
    pertoken_scale_dtype: int | None = None,
    scale_dtype: int | None = None,
    group_sizes: Sequence[int] | None = None,
    y_scale: torch.Tensor | None = None,
) -> torch.Tensor:
    """Multiply int8 ``[..., M, K]`` by int8 ``[..., K, N]`` exactly, and scale the product.

    The result is int8 unless ``output_dtype`` says otherwise. On A2 both operands may be packed
    int4.
    """

def npu_quantize(
    input: torch.Tensor,
    scales: torch.Tensor,
    zero_points: torch.Tensor | None,
    dtype: torch.dtype | int,
    axis: int = 1,
    div_mode: builtins.bool = True,
) -> torch.Tensor:
    """Quantize. ``div_mode=True`` is :func:`npu_emu.quantize`.

    ``div_mode=False`` gives ``saturate(round(input * scales + zero_points))``. There, every axis
    from -1 up means the last one, and int32 or quint4x2 mean packed int4.
    """

def npu_trans_quant_param(
    scale: torch.Tensor, offset: torch.Tensor | None = None, round_mode: int | None = 0
) -> torch.Tensor:
    """Pack float32 scales and offsets into the int64 form that :func:`npu_quant_matmul` takes.

    A scale keeps 10 mantissa bits. ``round_mode`` 0 truncates it, and 1 rounds it to nearest.
    """

def npu_weight_quant_batchmatmul(
    x: torch.Tensor,
    weight: torch.Tensor,
    antiquant_scale: torch.Tensor,
    antiquant_offset: torch.Tensor | None = None,
    quant_scale: torch.Tensor | None = None,
    quant_offset: torch.Tensor | None = None,
    bias: torch.Tensor | None = None,
    antiquant_group_size: int = 0,
    inner_precise: int = 0,
    weight_dtype: int | None = None,
) -> torch.Tensor:
    """Return ``x @ ((weight + antiquant_offset) * antiquant_scale) + bias`` for an int8 weight, or
    on A2 a packed int4 one.
    """

uint16: int
uint32: int
uint64: int
uint8: int
