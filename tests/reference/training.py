import math

import numpy as np
import torch

from .core import quantize, unsaturated_codes
from .numerics import along, f32, float_result, floats, ieee, tensor

LOW = 0xFFFFFFFF


def philox(blocks, seed, offset):
    """The four words of each block, as rows."""
    seed, offset = seed % 2**64, offset % 2**64
    blocks = np.asarray(blocks, dtype=np.uint64)
    a, b = blocks & LOW, blocks >> 32
    c, d = np.full_like(blocks, offset & LOW), np.full_like(blocks, offset >> 32)
    k0, k1 = seed & LOW, seed >> 32
    for _ in range(10):
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (q >> 32) ^ b ^ k0, q & LOW, (p >> 32) ^ d ^ k1, p & LOW
        k0, k1 = (k0 + 0x9E3779B9) & LOW, (k1 + 0xBB67AE85) & LOW
    return np.stack([a, b, c, d], axis=1)


def uniforms(blocks, seed, offset):
    return ((philox(blocks, seed, offset).ravel() + 0.5) / 2**32).astype(f32)


def dropout_gen_mask(shape, prob, seed, offset=0):
    blocks = np.arange(-(-math.prod(shape) // 128) * 32)
    kept = (uniforms(blocks, seed, offset) < f32(1 - prob)) | (prob == 0)
    return tensor(np.packbits(kept, bitorder="little"))


@ieee
def dequantize(q, scales, zero_points=None, axis=1, dtype=torch.float32):
    centred = floats(q) - along(zero_points, axis, q.dim())
    return float_result(centred * along(scales, axis, q.dim()), dtype)


def fake_quantize(x, scales, zero_points=None, dtype=torch.int8, axis=1):
    codes = quantize(x, scales, zero_points, dtype, axis)
    return dequantize(codes, scales, zero_points, axis, x.dtype)


@ieee
def fake_quantize_gradient(incoming, x, scales, zero_points=None, dtype=torch.int8, axis=1):
    codes = unsaturated_codes(x, scales, zero_points, axis).astype(np.float64)
    fits = (torch.iinfo(dtype).min <= codes) & (codes <= torch.iinfo(dtype).max)
    return float_result(np.where(fits, floats(incoming), f32(0)), x.dtype)


def channel_peaks(x, axis):
    magnitudes = np.abs(floats(x))
    rows = magnitudes[None] if axis is None else np.moveaxis(magnitudes, axis, 0)
    return tensor(rows.reshape(len(rows), -1).max(axis=1))
