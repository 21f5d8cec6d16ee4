import numpy as np
import torch

from .numerics import along, array, f32, float_result, floats, ieee, rounded_to, saturated, tensor


@ieee
def unsaturated_codes(x, scales, zero_points, axis):
    return np.rint(floats(x) / along(scales, axis, x.dim()) + along(zero_points, axis, x.dim()))


def quantize(x, scales, zero_points=None, dtype=torch.int8, axis=1):
    return saturated(unsaturated_codes(x, scales, zero_points, axis), dtype)


def pack_mask(keep):
    bits = array(keep).ravel()
    return tensor(np.packbits(np.pad(bits, (0, -len(bits) % 128)), bitorder="little"))


def mask_bits(mask, shape):
    bits = np.unpackbits(array(mask), bitorder="little")
    return bits[: int(np.prod(shape))].reshape(shape).astype(bool)


@ieee
def dropout_do_mask(x, mask, prob, dtype=None):
    if prob == 0:
        return x.detach().to(dtype or x.dtype, copy=True)
    keep = rounded_to(f32(1 - prob), x.dtype)
    kept = mask_bits(mask, x.shape) & (keep != 0)
    scaled = rounded_to(floats(x) * (f32(1) / keep), x.dtype)
    return float_result(np.where(kept, scaled, f32(0)), dtype or x.dtype)


@ieee
def multiplying_dropout(x, mask, prob):
    """950's forward pass of torch's dropout."""
    keep = f32(1 - prob)
    factor = f32(1) / keep if keep else f32(0)
    return float_result(floats(x) * mask_bits(mask, x.shape).astype(f32) * factor, x.dtype)
