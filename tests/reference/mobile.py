import math
from fractions import Fraction

import numpy as np
import torch

from .numerics import along, array, away, f32, floats, ieee, saturated, tensor

HALF = Fraction(1, 2)


def exact_away(value):
    return int(math.copysign(math.floor(abs(value) + HALF), value))


def on_neon(x, arch, width):
    positions = np.arange(x.numel()).reshape(x.shape)
    return (positions < x.numel() - x.numel() % width) & (arch == "aarch64")


@ieee
def onert_quantize(x, scale, zero_point, dtype=torch.uint8, arch="x86"):
    scalar, neon = away(floats(x) / f32(scale)), np.rint(floats(x) * (f32(1) / f32(scale)))
    rounded = np.where(on_neon(x, arch, 8), neon, scalar)
    return saturated(np.where(np.isnan(rounded), 0, rounded) + zero_point, dtype)


def quantize_multiplier(real):
    fraction, exponent = math.frexp(real)
    multiplier = exact_away(Fraction(fraction) * 2**31)
    if multiplier == 2**31:
        multiplier, exponent = 2**30, exponent + 1
    return (0, 0) if exponent < -31 else (multiplier, exponent)


def onert_requantize(q, in_scale, in_zero_point, out_scale, out_zero_point, dtype, arch="x86"):
    multiplier, shift = quantize_multiplier(float(f32(in_scale)) / float(f32(out_scale)))
    raised = (array(q).astype(np.int64) - in_zero_point) * 2 ** max(shift, 0)
    high = (raised * multiplier + 2**30) // 2**31
    lowered = high / 2 ** max(-shift, 0)  # exact in float64
    result = np.where(on_neon(q, arch, 16), np.floor(lowered + 0.5), away(lowered))
    return saturated(result + out_zero_point, dtype)


def nnapi_scales(w, channel_dim):
    channels = np.moveaxis(np.abs(floats(w)), channel_dim, 0).reshape(w.size(channel_dim), -1)
    return tensor(np.maximum(channels.max(axis=1), f32(5e-7)) / f32(127))


@ieee
def nnapi_quantize(w, scales, channel_dim):
    scaled = floats(w) * (f32(1) / along(scales, channel_dim, w.dim()))
    return saturated(np.clip(away(scaled), -127, 127), torch.int8)
