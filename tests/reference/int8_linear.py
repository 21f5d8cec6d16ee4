import numpy as np
import torch

from .numerics import (
    along,
    array,
    away,
    f32,
    float_result,
    floats,
    ieee,
    rounded_to,
    saturated,
    tensor,
)


def whole(values, lowest, highest):
    return np.clip(np.where(np.isnan(values), 0, np.rint(values)), lowest, highest)


def codes(values, packed):
    if not packed:
        return saturated(np.rint(values), torch.int8)
    nibbles = (
        whole(values, -8, 7).astype(np.int64).reshape(*values.shape[:-1], values.shape[-1] // 8, 8)
        % 16
    )
    return tensor((nibbles * 16 ** np.arange(8)).sum(axis=-1).astype(np.uint32).view(np.int32))


def unpacked(x):
    if x.dtype == torch.int8:
        return floats(x)
    nibbles = array(x).astype(np.int64)[..., None] // 16 ** np.arange(8) % 16
    return (
        np.where(nibbles > 7, nibbles - 16, nibbles)
        .reshape(*x.shape[:-1], x.size(-1) * 8)
        .astype(f32)
    )


def weight_matrix(weight, depth):
    """int4 is packed along N, or else along K."""
    return unpacked(weight) if weight.size(-2) == depth else unpacked(weight.t()).T


def npu_convert_weight_to_int4pack(weight, _=0):
    return codes(floats((weight.long() + 8) % 16 - 8), packed=True)


@ieee
def npu_quantize(x, scales, zero_points, dtype, axis):
    axis = min(axis, -1)
    values = floats(x) * along(scales, axis, x.dim()) + along(zero_points, axis, x.dim())
    return codes(values, packed=dtype in (torch.int32, torch.quint4x2))


@ieee
def npu_anti_quant(x, scale, offset=None, dst_dtype=torch.float16):
    return float_result((unpacked(x) + along(offset, 0, 1)) * along(scale, 0, 1), dst_dtype)


@ieee
def npu_dynamic_quant(x, smooth_scales=None, dst_type=torch.int8, on_310p=False, on_950=False):
    highest = f32(7 if dst_type == torch.quint4x2 else 127)
    values = floats(x) if smooth_scales is None else floats(x) * floats(smooth_scales)
    peaks = np.abs(values).max(axis=-1, keepdims=True, initial=0)
    if on_310p:
        factors = np.where(peaks <= 1e-12, 0, highest / peaks).astype(np.float16)
        y = saturated(away(array(x) * factors), torch.int8)
    elif on_950:
        y = codes(values / (peaks * f32(1 / float(highest))), packed=highest == 7)
    else:
        y = codes(values * (highest / peaks), packed=highest == 7)
    return y, float_result(peaks[..., 0] * f32(1 / float(highest)), torch.float32)


def npu_trans_quant_param(scale, offset=None, round_mode=0):
    steps = array(scale.contiguous()).view(np.uint32) / 2**13
    top = np.where(np.isnan(array(scale)) | (round_mode == 0), np.floor(steps), np.rint(steps))
    if round_mode == 1:
        top = np.where(steps % 2**18 < 2**10, steps // 2**18 * 2**18, top)  # subnormals
    nine_bits = 0 if offset is None else whole(floats(offset), -256, 255).astype(np.int64) % 512
    return tensor(top.astype(np.int64) * 2**13 + nine_bits * 2**37 + 2**46)


@ieee
def npu_quant_matmul(
    x1, x2, scale, offset=None, pertoken_scale=None, bias=None, output_dtype=torch.int8
):
    # float64 holds these sums exactly.
    left = unpacked(x1).astype(np.float64)
    acc = (left @ weight_matrix(x2, left.shape[-1])).astype(np.int64)
    if bias is not None and bias.dtype == torch.int32:
        acc, bias = acc + array(bias), None
    acc = acc.astype(np.int32)
    if output_dtype == torch.int32:
        return tensor(acc)
    if output_dtype == torch.bfloat16 or pertoken_scale is not None:
        values = acc.astype(f32) * floats(scale)
        if pertoken_scale is not None:
            values = values * floats(pertoken_scale)[:, None]
        return float_result(values if bias is None else values + floats(bias), output_dtype)

    packed = array(scale if scale.dtype == torch.int64 else npu_trans_quant_param(scale, offset))
    values = acc.astype(f32) * (packed % 2**32 // 2**13 * 2**13).astype(np.uint32).view(f32)
    if output_dtype == torch.float16:
        return float_result(values, output_dtype)
    return saturated(whole(values, -256, 255) + (packed // 2**37 + 256) % 512 - 256, torch.int8)


@ieee
def dequantized_weight(weight, scale, offset, group_size=0, depth=None):
    weight = weight_matrix(weight, depth or len(weight))

    def per_element(parameters):
        values = floats(parameters)
        return values.repeat(group_size, axis=0)[: len(weight)] if group_size else values

    shifted = weight + (0 if offset is None else per_element(offset))
    if scale.dtype == torch.float16:
        shifted = rounded_to(shifted, torch.float16)
    return rounded_to(shifted * per_element(scale), scale.dtype)


@ieee
def weight_quant_product(x, weight, scale, offset=None, bias=None, group_size=0):
    """In float64, before any rounding of the result."""
    weights = dequantized_weight(weight, scale, offset, group_size, x.size(-1))
    product = floats(x).astype(np.float64) @ weights
    return tensor(product + (0 if bias is None else floats(bias)))
