"""The fused operators other than attention, in float64. Arguments have the schemas' names."""

import math

import numpy as np
import torch

from .numerics import array, ieee, numpy_dtype, saturated, tensor


def wide(x, absent=None):
    return absent if x is None else array(x).astype(np.float64)


@ieee
def result(values, dtype):
    return tensor(np.asarray(values).astype(numpy_dtype(dtype)))


def rounded(values, dtype):
    return wide(result(values, dtype))


@ieee
def reciprocal_rms(v, gamma, epsilon):
    axes = tuple(range(v.ndim - gamma.dim(), v.ndim))
    rstd = 1 / np.sqrt((v * v).sum(axes, keepdims=True) / gamma.numel() + epsilon)
    return rstd if gamma.numel() else np.zeros_like(rstd)  # the mean of nothing is undefined


def npu_rms_norm(self, gamma, epsilon=1e-6, shift=0):
    rstd = reciprocal_rms(wide(self), gamma, epsilon)
    y = wide(self) * rstd * (shift + wide(gamma))
    return result(y, self.dtype), result(rstd, torch.float32)


def npu_gemma_rms_norm(self, gamma, epsilon=1e-6):
    return npu_rms_norm(self, gamma, epsilon, shift=1)


def normalized_sum(x1, x2, gamma, epsilon):
    v = wide(x1) + wide(x2)
    if x1.dtype == torch.float16:
        v = rounded(v, x1.dtype)
    rstd = reciprocal_rms(v, gamma, epsilon)
    return v * rstd, result(rstd, torch.float32), result(v, x1.dtype)


def npu_add_rms_norm(x1, x2, gamma, epsilon=1e-6):
    unit, rstd, x = normalized_sum(x1, x2, gamma, epsilon)
    return result(rounded(unit, x.dtype) * wide(gamma), x.dtype), rstd, x


@ieee
def npu_add_rms_norm_quant(
    x1,
    x2,
    gamma,
    scales1,
    zero_points1,
    beta=None,
    scales2=None,
    zero_points2=None,
    epsilon=1e-6,
    div_mode=True,
):
    unit, _, x = normalized_sum(x1, x2, gamma, epsilon)
    n = unit * wide(gamma) + wide(beta, 0)

    def codes(scales, zero_points):
        if scales is None:
            return torch.zeros(x.shape, dtype=torch.int8)
        scaled = n / wide(scales) if div_mode else n * wide(scales)
        return saturated(np.rint(scaled + wide(zero_points, 0)), torch.int8)

    return codes(scales1, zero_points1), codes(scales2, zero_points2), x


@ieee
def npu_add_rms_norm_dynamic_quant(
    x1, x2, gamma, smooth_scale1=None, smooth_scale2=None, beta=None, epsilon=1e-6, output_mask=None
):
    unit, _, x = normalized_sum(x1, x2, gamma, epsilon)
    n = unit * wide(gamma) + wide(beta, 0)

    def pair(wanted, smooth):
        if not wanted:
            return torch.zeros((), dtype=torch.int8), torch.zeros(())
        v = n * wide(smooth, 1)
        scale = np.abs(v).max(-1, initial=0) / 127
        return saturated(np.rint(v / scale[..., None]), torch.int8), result(scale, torch.float32)

    first, second = output_mask or (True, smooth_scale1 is not None and smooth_scale2 is not None)
    (y1, scale1), (y2, scale2) = pair(first, smooth_scale1), pair(second, smooth_scale2)
    return y1, y2, x, scale1, scale2


@ieee
def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def npu_swiglu(self, dim=-1):
    a, b = np.split(wide(self), 2, dim)
    return result(a * sigmoid(a) * b, self.dtype)


def npu_gelu(self, approximate="none"):
    x = wide(self)
    if approximate == "tanh":
        step = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    else:
        step = np.vectorize(math.erf, otypes=[float])(x / math.sqrt(2))
    return result(x * (1 + step) / 2, self.dtype)


def npu_fast_gelu(self):
    return result(wide(self) * sigmoid(1.702 * wide(self)), self.dtype)


def rotated(x, cos, sin, mode):
    half = x.shape[-1] // 2
    a, b = (np.s_[..., :half], np.s_[..., half:])
    if mode == "interleave":
        a, b = np.s_[..., 0::2], np.s_[..., 1::2]
    turned = np.empty_like(x)
    turned[a], turned[b] = -x[b], x[a]
    return x * cos + turned * sin


def npu_rotary_mul(self, r1, r2, rotary_mode="half"):
    cos, sin = (rounded(wide(r), self.dtype) for r in (r1, r2))
    return result(rotated(wide(self), cos, sin, rotary_mode), self.dtype)


def npu_apply_rotary_pos_emb(query, key, cos, sin, layout="BSND", rotary_mode="half"):
    return [npu_rotary_mul(x, cos, sin, rotary_mode) for x in (query, key)]


def _npu_rotary_embedding(positions, query, key, head_size, cos_sin_cache, is_neox_style):
    parts = np.split(wide(cos_sin_cache)[array(positions).ravel(), None], 2, -1)
    cos, sin = (np.tile(p, 2) if is_neox_style else np.repeat(p, 2, -1) for p in parts)

    def embed(x):
        if not x.numel():
            return x
        heads = wide(x).reshape(len(cos), -1, head_size)
        y = rotated(heads, cos, sin, "half" if is_neox_style else "interleave")
        return result(y.reshape(x.shape), x.dtype)

    return embed(query), embed(key)


def with_tokens(cache, tokens, slots, is_tiled):
    cache, tokens = array(cache).copy(), array(tokens)
    for token, slot in zip(tokens, slots.tolist(), strict=True):
        if slot >= 0 and is_tiled:
            block, row = divmod(slot, cache.shape[-2])
            cache[block, ..., row, :] = token.reshape(*cache.shape[1:-2], cache.shape[-1])
        elif slot >= 0:
            cache[divmod(slot, cache.shape[1])] = token
    return tensor(cache)


def npu_scatter_pa_kv_cache(key, value, key_cache, value_cache, slot_mapping, cache_mode="PA_NZ"):
    pairs = (key_cache, key), (value_cache, value)
    return [with_tokens(*pair, slot_mapping, cache_mode == "PA_NZ") for pair in pairs]


def _npu_reshape_and_cache(key, value, key_cache, value_cache, slot_indices):
    mode = "Norm" if key_cache.shape[2:] == key.shape[1:] else "PA_NZ"
    return npu_scatter_pa_kv_cache(key, value, key_cache, value_cache, slot_indices, mode)


def npu_top_k_top_p(logits, p=None, k=None):
    rows = wide(logits)
    for b, row in enumerate(rows):
        if k is not None and 0 < k[b] < len(row):
            row[row < np.sort(row)[-int(k[b])]] = -np.inf
        if p is not None and len(row):
            order = np.argsort(row, kind="stable")
            weights = np.exp(row[order] - row.max())
            is_unlikely = np.cumsum(weights / weights.sum()) <= 1 - float(p[b])
            row[order[:-1][is_unlikely[:-1]]] = -np.inf
    return result(rows, logits.dtype)


def npu_scatter_nd_update(self, indices, updates):
    target, updates = array(self).copy(), array(updates)
    for position in np.ndindex(*indices.shape[:-1]):
        address = tuple(indices[position].tolist())
        if min(address, default=0) >= 0:
            target[address] = updates[position]
    return tensor(target)


npu_scatter_nd_update_ = npu_scatter_nd_update
