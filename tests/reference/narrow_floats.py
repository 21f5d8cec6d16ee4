"""Floats of 8 and 4 bits, by the conversions of ml_dtypes and en_dtypes."""

import en_dtypes
import ml_dtypes
import numpy as np
import torch

from .numerics import along, array, f32, float_result, floats, ieee, saturated, tensor

HIF8, E5M2, E4M3, E8M0, E2M1, E1M2 = 290, 291, 292, 293, 296, 297
FLOAT8, FLOAT4 = (E4M3, E5M2), (E2M1, E1M2)
TYPES = {
    HIF8: en_dtypes.hifloat8,
    E5M2: ml_dtypes.float8_e5m2,
    E4M3: ml_dtypes.float8_e4m3fn,
    E8M0: ml_dtypes.float8_e8m0fnu,
    E2M1: ml_dtypes.float4_e2m1fn,
    E1M2: en_dtypes.float4_e1m2,
}
LARGEST = {HIF8: 32768, E5M2: 57344, E4M3: 448, E2M1: 6, E1M2: 1.75, torch.int8: 127}
OF_TORCH = {E4M3: torch.float8_e4m3fn, E5M2: torch.float8_e5m2}


def number_of(dtype):
    return next((number for number, known in OF_TORCH.items() if known == dtype), dtype)


def carried(codes, kind):
    """One code in each byte, as the tensor that carries them."""
    if kind in FLOAT4:
        codes = codes[..., 0::2] + 16 * codes[..., 1::2]
    return tensor(codes.astype(np.uint8)).view(OF_TORCH.get(kind, torch.uint8))


@ieee
def values_of(carrier, kind=None):
    """In float64."""
    kind = number_of(carrier.dtype if kind is None else kind)
    if kind == torch.int8:
        return array(carrier).astype(np.float64)
    codes = array(carrier.resolve_neg().view(torch.uint8))
    if kind in FLOAT4:
        pairs = np.stack([codes % 16, codes // 16], -1)
        codes = pairs.reshape(*codes.shape[:-1], 2 * codes.shape[-1])
    return np.array(codes, np.uint8).view(TYPES[kind]).astype(f32).astype(np.float64)


@ieee
def enc(values, kind):
    kind = number_of(kind)
    if kind == torch.int8:
        return saturated(np.rint(values), kind)
    finite = np.where(np.isnan(values), 0, values).clip(-LARGEST[kind], LARGEST[kind])
    return carried(np.array(finite, f32).astype(TYPES[kind]).view(np.uint8), kind)


@ieee
def cast(x, kind):
    values, kind = floats(x), number_of(kind)
    if kind in FLOAT4:
        return enc(values.astype(ml_dtypes.bfloat16).astype(f32), kind)
    codes = np.array(values).astype(TYPES[kind]).view(np.uint8)
    return carried(np.where(np.isnan(values), 0x80 if kind == HIF8 else 0x7F, codes), kind)


@ieee
def quantize(x, scales, zero_points, kind, axis, divides=True):
    scales = along(scales, axis, x.dim())
    values = floats(x) / scales if divides else floats(x) * scales
    return enc(values if zero_points is None else values + along(zero_points, axis, x.dim()), kind)


@ieee
def dynamic_quant(values, kind, largest=None):
    scales = np.abs(values).max(-1, initial=0) * (f32(1) / f32(largest or LARGEST[number_of(kind)]))
    return enc(values / scales[..., None], kind), float_result(scales, torch.float32)


@ieee
def npu_dynamic_block_quant(
    x, min_scale=0, dst_type=torch.int8, row_block_size=1, col_block_size=128, dst_type_max=0, **_
):
    values, (rows, columns) = floats(x), x.shape[-2:]
    counts = -(-rows // row_block_size), -(-columns // col_block_size)
    scales = np.empty((*x.shape[:-2], *counts), f32)
    for i, j in np.ndindex(counts):
        block = values[
            ...,
            i * row_block_size : (i + 1) * row_block_size,
            j * col_block_size : (j + 1) * col_block_size,
        ]
        scale = np.abs(block).max((-2, -1)) / f32(dst_type_max or LARGEST[number_of(dst_type)])
        if min_scale:
            scale = np.where(np.isfinite(scale), np.minimum(scale, 1 / f32(min_scale)), scale)
        scales[..., i, j] = scale
        block /= scales[..., i, j, None, None]
    return enc(values, dst_type), float_result(scales, torch.float32)


def on_grid(values, kind, round_mode):
    """Each value goes to one of the format's, by a search among them all."""
    if round_mode == "rint":
        return values
    grid = np.unique(np.arange(16, dtype=np.uint8).view(TYPES[kind]).astype(np.float64))
    if round_mode == "floor":
        found = grid[(np.searchsorted(grid, values, "right") - 1).clip(0)]
    else:
        found = grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, np.abs(values), "right")]
    return np.where(np.isnan(values), values, np.copysign(found, values))


@ieee
def npu_dynamic_mx_quant(
    input, axis=-1, round_mode="rint", dst_type=E2M1, block_size=32, scale_alg=0
):
    kind, values = number_of(dst_type), np.moveaxis(floats(input), axis, -1)
    length = values.shape[-1]
    scales = np.zeros((*values.shape[:-1], -(-length // (2 * block_size)) * 2), np.uint8)
    for j, start in enumerate(range(0, length, block_size)):
        block = values[..., start : start + block_size]
        peak = np.abs(block).max(-1)
        if scale_alg:
            exponent = np.ceil(np.log2((peak / f32(LARGEST[kind])).astype(np.float64)))
        else:
            exponent = np.floor(np.log2(peak.astype(np.float64))) - np.floor(np.log2(LARGEST[kind]))
        byte = np.where(np.isfinite(peak), np.maximum(exponent + 127, 0), 255)
        scales[..., j] = byte
        block[...] = block / np.where(byte == 255, np.nan, 2.0 ** (byte - 127))[..., None]
    pairs = scales.reshape(*scales.shape[:-1], scales.shape[-1] // 2, 2)
    codes = enc(on_grid(np.moveaxis(values, -1, axis), kind, round_mode), kind)
    return codes, tensor(np.moveaxis(pairs, -2, axis % input.dim()))


@ieee
def mx_values(codes, scales, kind):
    """In float64, of blocks along the last axis."""
    values = values_of(codes, kind)
    each = values_of(scales.flatten(-2), E8M0).repeat(32, -1)
    return values * each[..., : values.shape[-1]]


def npu_anti_mx_quant(x, mxscale, dst_type=torch.bfloat16, src_type=E4M3, **_):
    with np.errstate(all="ignore"):
        return float_result(mx_values(x, mxscale, src_type).astype(f32), dst_type)


def npu_dtype_cast(self, dtype, input_dtype=None):
    if number_of(dtype) in TYPES:
        return cast(self, dtype)
    return float_result(values_of(self, input_dtype).astype(f32), dtype)


def weight_values(weight, scale, kind=None):
    """A [K, N] weight times its scale: [N], one for each block of 128 by 128, or MX's."""
    is_transposed = weight.stride(0) == 1 and weight.stride(1) != 1
    values = values_of(weight.t(), kind).T if is_transposed else values_of(weight, kind)
    if scale.dim() == 1:
        return values * floats(scale)
    if scale.dim() == 2:
        each = floats(scale).repeat(128, 0).repeat(128, 1)
    else:
        each = values_of(scale.permute(0, 2, 1).flatten(0, 1), E8M0).repeat(32, 0)
    return values * each[: values.shape[0], : values.shape[1]]


def row_values(x, scale, kind=None):
    """The same for [M, K]. Its blocks have 1 row or 128."""
    if scale.dim() == 3:
        return mx_values(x, scale, kind)
    each = floats(scale)[:, None] if scale.dim() == 1 else floats(scale).repeat(128, 1)
    each = each if len(each) in (1, len(x)) else each.repeat(128, 0)
    return values_of(x, kind) * each[: len(x), : x.size(1)]


def grouped_product(x, x_scale, weights, weight_scales, sizes, kind=None):
    """In float64. Rows beyond the groups are 0."""
    rows = row_values(x, x_scale, kind)
    matrices = [weight_values(*pair, kind) for pair in zip(weights, weight_scales, strict=True)]
    product, start = np.zeros((len(x), matrices[0].shape[1])), 0
    for matrix, size in zip(matrices, sizes, strict=True):
        product[start : start + size] = rows[start : start + size] @ matrix
        start += size
    return product


@ieee
def swiglu(product):
    a, b = np.split(product, 2, axis=1)
    return a / (1 + np.exp(-a)) * b


def npu_grouped_matmul_swiglu_quant_v2(
    x, weight, weight_scale, x_scale, group_list, quant_dtype, group_list_type=0, x_dtype=None, **_
):
    sizes = array(group_list) if group_list_type else np.diff(array(group_list), prepend=0)
    u = swiglu(grouped_product(x, x_scale, weight[0], weight_scale[0], sizes, x_dtype))
    if x_scale.dim() == 1:
        return dynamic_quant(u.astype(f32), quant_dtype)
    codes, scales = npu_dynamic_mx_quant(tensor(u).float().bfloat16(), dst_type=quant_dtype)
    codes = codes.view(torch.float4_e2m1fn_x2) if quant_dtype == E2M1 else codes
    return codes, scales.view(torch.float8_e8m0fnu)
