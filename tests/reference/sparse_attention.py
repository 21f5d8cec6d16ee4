"""The indexer and the sparse attention in float64, one query at a time."""

from itertools import pairwise

import numpy as np
import torch

from .attention import softmax
from .numerics import tensor
from .transformer import result, wide


def places(x, layout, lengths, table=None):
    """For each sequence, the index of each of its tokens in x."""
    lengths = None if lengths is None else lengths.tolist()
    if layout == "TND":
        return [[(t,) for t in range(a, b)] for a, b in pairwise([0, *lengths])]
    if layout == "PA_BSND":
        rows = x.shape[1]
        return [
            [(int(table[b, j // rows]), j % rows) for j in range(n)] for b, n in enumerate(lengths)
        ]
    lengths = (lengths or [x.shape[1]]) * len(x)
    return [[(b, j) for j in range(lengths[b])] for b in range(len(x))]


def visible_keys(queries, keys, mode):
    """Each query's index, and those of the keys that it may see."""
    for of_queries, of_keys in zip(queries, keys, strict=True):
        for i, at in enumerate(of_queries):
            later = len(of_queries) - 1 - i if mode == 3 else 0
            yield at, of_keys[: max(len(of_keys) - later, 0)]


def npu_lightning_indexer(
    query,
    key,
    weights,
    actual_seq_lengths_query=None,
    actual_seq_lengths_key=None,
    block_table=None,
    layout_query="BSND",
    layout_key="BSND",
    sparse_count=2048,
    sparse_mode=3,
    return_value=False,
):
    q, k, w = wide(query), wide(key), wide(weights)
    indices = np.full((*q.shape[:-2], 1, sparse_count), -1, np.int32)
    values = np.full(indices.shape, -np.inf)
    queries = places(q, layout_query, actual_seq_lengths_query)
    keys = places(k, layout_key, actual_seq_lengths_key, block_table)
    for at, visible in visible_keys(queries, keys, sparse_mode):
        scores = [w[at] @ np.maximum(q[at] @ k[place][0], 0) for place in visible]
        best = sorted(range(len(scores)), key=lambda j, scores=scores: -scores[j])[:sparse_count]
        indices[at][0, : len(best)], values[at][0, : len(best)] = best, [scores[j] for j in best]
    return tensor(indices), result(values if return_value else [], query.dtype)


def npu_sparse_flash_attention(
    query,
    key,
    value,
    sparse_indices,
    scale_value,
    query_rope,
    key_rope,
    attention_mode,
    block_table=None,
    actual_seq_lengths_query=None,
    actual_seq_lengths_kv=None,
    sparse_block_size=1,
    layout_query="BSND",
    layout_kv="BSND",
    sparse_mode=3,
    return_softmax_lse=False,
):
    q, k, v, q_rope, k_rope = map(wide, (query, key, value, query_rope, key_rope))
    out, (largest, total) = np.zeros_like(q), np.zeros((2, *q.shape[:-1]))
    queries = places(q, layout_query, actual_seq_lengths_query)
    keys = places(k, layout_kv, actual_seq_lengths_kv, block_table)
    for at, visible in visible_keys(queries, keys, sparse_mode):
        named = sparse_indices[at][0].tolist()
        shown = [place for j, place in enumerate(visible) if j // sparse_block_size in named]

        def rows(x, shown=shown):
            return np.array([x[place][0] for place in shown]).reshape(len(shown), x.shape[-1])

        p, most, sums = softmax(scale_value * (q[at] @ rows(k).T + q_rope[at] @ rows(k_rope).T))
        out[at], largest[at], total[at] = p @ rows(v), most[:, 0], sums[:, 0]
    statistics = (np.expand_dims(x, -3) if return_softmax_lse else [] for x in (largest, total))
    return result(out, query.dtype), *(result(x, torch.float32) for x in statistics)
