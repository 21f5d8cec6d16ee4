"""What MLA and multimodal models add: rotary embeddings, a cache's writer and reader, products."""

import numpy as np
import torch

from .numerics import array, tensor
from .transformer import npu_rms_norm, result, rotated, wide, with_tokens


def npu_interleave_rope(x, cos, sin):
    halves = np.concatenate([wide(x)[..., 0::2], wide(x)[..., 1::2]], -1)
    return result(rotated(halves, wide(cos), wide(sin), "half"), x.dtype)


def npu_kv_rmsnorm_rope_cache(
    kv,
    gamma,
    cos,
    sin,
    index,
    k_cache,
    ckv_cache,
    epsilon=1e-5,
    cache_mode="Norm",
    is_output_kv=False,
):
    k, c = (
        npu_interleave_rope(kv[..., 512:], cos, sin),
        npu_rms_norm(kv[..., :512], gamma, epsilon)[0],
    )

    def written(cache, tokens):
        if cache_mode == "Norm":
            rows = array(cache).copy()
            for (b, s), row in np.ndenumerate(array(index).reshape(len(kv), -1)):
                if row >= 0:
                    rows[b, 0, row] = array(tokens)[b, 0, s]
            return tensor(rows)
        is_tiled = cache_mode == "PA_NZ"
        form = cache.reshape(len(cache), -1, cache.size(1), 16) if is_tiled else cache
        return with_tokens(form, tokens.flatten(0, 2), index.flatten(), is_tiled).reshape(
            cache.shape
        )

    is_defined = is_output_kv and cache_mode != "Norm"
    returned = (x if is_defined else torch.zeros_like(x) for x in (k, c))
    return written(k_cache, k), written(ckv_cache, c), *returned


def npu_mrope(
    positions,
    query,
    key,
    cos_sin_cache,
    head_size,
    mrope_section=None,
    rotary_mode="half",
    cache_mode="default",
):
    table, half = wide(cos_sin_cache), cos_sin_cache.size(1) // 2
    rows = np.atleast_2d(array(positions))

    def row_of(f):
        if not any(mrope_section or []):
            return 0
        if cache_mode == "interleave":
            return f % 3 if f < 3 * mrope_section[1] else 0
        return sum(f >= end for end in np.cumsum(mrope_section))

    def embed(x):
        heads = wide(x).reshape(len(x), x.size(1) // head_size, head_size)
        for f in range(half):
            pair = [f, f + half] if rotary_mode == "half" else [2 * f, 2 * f + 1]
            cos, sin = (table[rows[row_of(f)], column][:, None, None] for column in (f, f + half))
            heads[..., pair] = rotated(heads[..., pair], cos, sin, "half")
        return result(heads.reshape(x.shape), x.dtype)

    return embed(query), embed(key)


def npu_gather_pa_kv_cache(
    key_cache,
    value_cache,
    block_tables,
    seq_lens,
    key,
    value,
    seq_offset=None,
    is_seq_lens_cumsum=False,
):
    """Of plain caches."""
    lengths = np.diff(array(seq_lens)) if is_seq_lens_cumsum else array(seq_lens)
    size = key_cache.size(1)
    skipped = [0] * len(lengths) if seq_offset is None else (seq_offset // size).tolist()
    places = [
        (int(block_tables[b, skipped[b] + j // size]), j % size)
        for b, length in enumerate(lengths)
        for j in range(length)
    ]

    def filled(tokens, cache):
        rows = array(tokens).copy()
        for t, place in enumerate(places):
            rows[t] = array(cache)[place].reshape(rows.shape[1:])
        return tensor(rows)

    return filled(key, key_cache), filled(value, value_cache)


def npu_transpose_batchmatmul(
    input, weight, perm_x1=None, perm_x2=None, perm_y=None, batch_split_factor=1
):
    left, right = (
        "".join(axes[i] for i in order or range(3))
        for axes, order in (("bmk", perm_x1), ("bkn", perm_x2))
    )
    y = np.einsum(f"{left},{right}->mbn", wide(input), wide(weight))
    if batch_split_factor > 1:
        y = y.reshape(len(y), batch_split_factor, -1).swapaxes(0, 1)
    return result(y, input.dtype)


def _npu_matmul_add_fp32(x, weight, C):
    return result(wide(C) + wide(x).T @ wide(weight), torch.float32)
