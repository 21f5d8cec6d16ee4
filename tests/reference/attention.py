"""Attention in float64, one whole matrix of scores for each sequence.

Arrays are [B, N, S, D] here. Sequences that lie end to end are slices of one batch.
"""

from itertools import accumulate, pairwise

import numpy as np
import torch

from .numerics import array, ieee
from .training import dropout_gen_mask
from .transformer import result, rounded, wide

ALL = 2147483647
LOWEST = float(np.finfo(np.float32).min)


def spelled(layout):
    return layout.upper().replace("H", "ND").replace("T", "S")


def from_layout(x, layout, heads=None, size=None):
    """An H axis needs the count or the size of the heads."""
    if "H" in layout.upper():
        heads = heads or x.shape[-1] // size
        x = x.reshape(*x.shape[:-1], heads, x.shape[-1] // heads)
    axes = spelled(layout)
    return np.einsum(f"{axes}->BNSD", x) if "B" in axes else np.einsum(f"{axes}->NSD", x)[None]


def to_layout(x, layout):
    axes = spelled(layout)
    x = np.einsum(f"BNSD->{axes}", x) if "B" in axes else np.einsum(f"NSD->{axes}", x[0])
    return x.reshape(*x.shape[:2], x.shape[2] * x.shape[3]) if "H" in layout.upper() else x


def end_to_end(totals):
    """Where each sequence lies. Zeros at the end are padding, which makes empty ones."""
    return [np.s_[0, :, a:b] for a, b in pairwise(accumulate([0, *totals], max))]


def batched(x, lengths=None):
    lengths = list(lengths or x.shape[2:3])
    return [np.s_[b, :, : lengths[b if len(lengths) > 1 else 0]] for b in range(len(x))]


def corner(x, b, rows, columns):
    """Sequence b's part of a [B or 1, N or 1, Sq or 1, Skv] mask or bias."""
    return x[b if len(x) > 1 else 0, :, :rows, :columns]


def four_axes(mask):
    return mask[None, None] if mask.ndim == 2 else mask[:, None] if mask.ndim == 3 else mask


def hidden(mask, mode, pre, following, b, rows, columns):
    if mask is None:
        return False
    if mode < 2:
        return corner(four_axes(mask), b, rows, columns) != 0
    ahead = np.arange(columns) - np.arange(rows)[:, None] - (0 if mode == 2 else columns - rows)
    return (ahead > following) | (ahead < -pre) if mode == 4 else ahead > 0


def for_each_head(x, q):
    return np.repeat(x, len(q) // len(x), axis=0)


def products(q, k):
    return q @ for_each_head(k, q).swapaxes(1, 2)


@ieee
def probabilities(scores, largest, total):
    return np.where(scores == -np.inf, 0, np.exp(scores - largest) / total)


@ieee
def softmax(scores, sink=None):
    """A sink is one more column, whose probability is left out."""
    columns = scores
    if sink is not None:
        columns = np.concatenate(
            [scores, np.zeros((*scores.shape[:2], 1)) + wide(sink)[:, None, None]], -1
        )
    largest = columns.max(-1, keepdims=True, initial=LOWEST)
    total = np.exp(columns - largest).sum(-1, keepdims=True)
    return probabilities(scores, largest, total), largest, total


class Fusion:
    """What the forward and the backward of npu_fusion_attention have in common."""

    def __init__(
        self,
        query,
        key,
        value,
        head_num,
        input_layout,
        pse=None,
        padding_mask=None,
        atten_mask=None,
        scale=1.0,
        keep_prob=1.0,
        pre_tockens=ALL,
        next_tockens=ALL,
        inner_precise=0,
        actual_seq_qlen=None,
        actual_seq_kvlen=None,
        sparse_mode=0,
        softmax_layout="",
        seed=None,
        offset=0,
        pse_type=1,
        query_rope=None,
        key_rope=None,
    ):
        self.q = q = from_layout(wide(query), input_layout, head_num)
        self.k = k = from_layout(wide(key), input_layout, size=q.shape[3])
        self.v = from_layout(wide(value), input_layout, k.shape[1])
        self.is_packed, self.by_token = input_layout.upper() == "TND", softmax_layout == "TND"
        self.queries = end_to_end(actual_seq_qlen) if self.is_packed else batched(q)
        self.keys = end_to_end(actual_seq_kvlen) if self.is_packed else batched(k)
        mask = None if atten_mask is None else array(atten_mask)
        self.scores = []
        for b, (i, j) in enumerate(zip(self.queries, self.keys, strict=True)):
            raw = products(q[i], k[j])
            where = b, *raw.shape[1:]
            if query_rope is not None:
                raw += products(
                    *(from_layout(wide(x), "TND")[at] for x, at in ((query_rope, i), (key_rope, j)))
                )
            bias = 0 if pse is None else corner(wide(pse), *where)
            is_hidden = hidden(mask, sparse_mode, pre_tockens, next_tockens, *where)
            self.scores.append(
                np.where(
                    is_hidden, -np.inf, scale * (raw + bias) if pse_type else scale * raw + bias
                )
            )
        ends = np.cumsum([0, *(scores.size for scores in self.scores)])
        kept = np.ones(ends[-1])
        if keep_prob < 1:
            seed = torch.randint(2**63 - 1, ()).item() if seed is None else seed
            bits = dropout_gen_mask([len(kept)], 1 - keep_prob, seed, offset)
            kept = np.unpackbits(array(bits), bitorder="little") / keep_prob
        self.factors = [
            kept[a:b].reshape(scores.shape)
            for (a, b), scores in zip(pairwise(ends), self.scores, strict=True)
        ]

    def __iter__(self):
        return zip(self.queries, self.keys, self.scores, self.factors, strict=True)

    def order(self):
        """For each row of the statistics as they are returned, its place in [B, N, Sq]."""
        places = np.arange(np.prod(self.q.shape[:3])).reshape(self.q.shape[:3])
        if not self.is_packed:
            return places
        if self.by_token:
            return places[0].T
        used = self.queries[-1][2].stop if self.queries else 0
        blocks = [places[i].ravel() for i in [*self.queries, np.s_[0, :, used:]]]
        return np.concatenate(blocks).reshape(places[0].T.shape)

    def store(self, statistic):
        return result(statistic.ravel()[self.order()][..., None].repeat(8, -1), torch.float32)

    def load(self, stored):
        statistic = np.empty(self.order().size)
        statistic[self.order()] = wide(stored)[..., 0]
        return statistic.reshape(*self.q.shape[:3], 1)


def npu_fusion_attention(query, key, value, head_num, input_layout, sink=None, **options):
    call = Fusion(query, key, value, head_num, input_layout, **options)
    rows = call.q.shape[:3]
    out = np.zeros((*rows, call.v.shape[3]))
    largest, total = np.zeros((2, *rows, 1))
    for i, j, scores, factors in call:
        p, largest[i], total[i] = softmax(scores, sink)
        out[i] = p * factors @ for_each_head(call.v[j], p)
    out = result(to_layout(out, input_layout), query.dtype)
    return out, call.store(largest), call.store(total), query.new_empty(0)


def npu_fusion_attention_v2(pre_tokens=ALL, next_tokens=ALL, **call):
    return npu_fusion_attention(pre_tockens=pre_tokens, next_tockens=next_tokens, **call)


@ieee
def npu_attention_update(lse, local_out, update_type):
    weights = np.array([np.where(wide(x) == np.inf, 0, np.exp(wide(x))) for x in lse])
    total = weights.sum(0)
    shares = np.nan_to_num(weights / total)[..., None]
    out = result((shares * np.array([wide(x) for x in local_out])).sum(0), local_out[0].dtype)
    return out, result(np.log(total), torch.float32) if update_type else None


def npu_fusion_attention_grad(
    query,
    key,
    value,
    dy,
    head_num,
    input_layout,
    softmax_max,
    softmax_sum,
    attention_in,
    scale_value=1.0,
    seed=0,
    numels=0,
    **options,
):
    call = Fusion(
        query, key, value, head_num, input_layout, scale=scale_value, seed=seed, **options
    )
    dy, out = (from_layout(wide(x), input_layout, head_num) for x in (dy, attention_in))
    largest, total = call.load(softmax_max), call.load(softmax_sum)
    dq, dk, dv = map(np.zeros_like, (call.q, call.k, call.v))

    def by_key_head(x):
        return x.reshape(dk.shape[1], head_num // dk.shape[1], *x.shape[1:]).sum(1)

    for i, j, scores, factors in call:
        p = probabilities(scores, largest[i], total[i])
        dp = products(dy[i], call.v[j]) * factors
        ds = scale_value * p * (dp - (dy[i] * out[i]).sum(-1, keepdims=True))
        dq[i] = ds @ for_each_head(call.k[j], p)
        dk[j] = by_key_head(ds.swapaxes(1, 2) @ call.q[i])
        dv[j] = by_key_head((p * factors).swapaxes(1, 2) @ dy[i])
    gradients = [result(to_layout(x, input_layout), query.dtype) for x in (dq, dk, dv)]
    return *gradients, query.new_empty(0), query.new_empty(0)


def pages(cache, heads):
    """A cache of npu_fused_infer_attention_score, or a tiled one, as [blocks, Nkv, rows, D]."""
    if cache.ndim == 3:
        return from_layout(cache, "BSH", heads)
    rows = np.moveaxis(cache, -2, 1)
    return pages(rows.reshape(*rows.shape[:2], -1), heads)


def gathered(cache, block_table, lengths):
    """As [B, Nkv, S, D], reading only what the lengths cover."""
    _, heads, rows, size = cache.shape
    x = np.zeros((len(lengths), heads, max(lengths, default=0), size))
    for b, (blocks, length) in enumerate(zip(block_table.tolist(), lengths, strict=False)):
        for j in range(length):
            x[b, :, j] = cache[blocks[j // rows], :, j % rows]
    return x


@ieee
def npu_fused_infer_attention_score(
    query,
    key,
    value,
    pse_shift=None,
    atten_mask=None,
    actual_seq_lengths=None,
    actual_seq_lengths_kv=None,
    key_antiquant_scale=None,
    key_antiquant_offset=None,
    value_antiquant_scale=None,
    value_antiquant_offset=None,
    block_table=None,
    query_rope=None,
    key_rope=None,
    num_heads=1,
    scale=1.0,
    pre_tokens=ALL,
    next_tokens=ALL,
    input_layout="BSH",
    num_key_value_heads=0,
    sparse_mode=0,
    inner_precise=0,
    block_size=0,
    softmax_lse_flag=False,
    kv_padding_size=None,
    sink=None,
):
    layout, out_layout = input_layout.split("_")[0], input_layout.split("_")[-1]
    is_packed, kv_heads = "T" in layout, num_key_value_heads or num_heads
    q = from_layout(wide(query), layout, num_heads)
    is_decoding = not is_packed and q.shape[2] == 1
    if is_packed:
        queries = end_to_end(actual_seq_lengths)
    else:
        queries = batched(q, None if is_decoding else actual_seq_lengths)

    def read(x, scales=None, offsets=None):
        if block_table is None:
            x = from_layout(wide(x), layout, kv_heads)
        else:
            lengths = (list(actual_seq_lengths_kv) * len(queries))[: len(queries)]
            x = gathered(pages(wide(x), kv_heads), block_table, lengths)
        if scales is None:
            return x
        scales, offsets = (
            np.reshape(p, (kv_heads, 1, -1) if np.size(p) > 1 else ())
            for p in (wide(scales), wide(offsets, 0))
        )
        return rounded((x + offsets) * scales, query.dtype)

    k = read(key, key_antiquant_scale, key_antiquant_offset)
    v = read(value, value_antiquant_scale, value_antiquant_offset)
    if query_rope is not None:
        q = np.concatenate([q, from_layout(wide(query_rope), layout, num_heads)], -1)
        k = np.concatenate([k, read(key_rope)], -1)
    if is_packed and block_table is None:
        keys = end_to_end(actual_seq_lengths_kv)
    else:
        keys = batched(k, actual_seq_lengths_kv)
    if kv_padding_size is not None and actual_seq_lengths_kv:
        end = k.shape[2] - max(int(kv_padding_size), 0)
        keys = [np.s_[b, :, end - span.stop : end] for b, _, span in keys]
    mask = None if atten_mask is None else array(atten_mask)
    if mask is not None and is_decoding and mask.shape != (2048, 2048):
        mask, sparse_mode = mask[:, None] if mask.ndim == 2 else mask, 1

    out, lse = np.zeros((*q.shape[:3], v.shape[3])), np.full((*q.shape[:3], 1), np.inf)
    for b, (i, j) in enumerate(zip(queries, keys, strict=True)):
        scores = scale * products(q[i], k[j])
        where = b, *scores.shape[1:]
        scores += 0 if pse_shift is None else corner(wide(pse_shift), *where)
        is_hidden = hidden(mask, sparse_mode, pre_tokens, next_tokens, *where)
        p, largest, total = softmax(np.where(is_hidden, -np.inf, scores), sink)
        out[i] = p @ for_each_head(v[j], p)
        lse[i] = np.where(total > 0, largest + np.log(total), np.inf)
    lse = to_layout(lse, "TND" if is_packed else "BNSD") if softmax_lse_flag else []
    return result(to_layout(out, out_layout), query.dtype), result(lse, torch.float32)


NAMES_OF_V2 = {
    "actual_seq_lengths": "actual_seq_qlen",
    "actual_seq_lengths_kv": "actual_seq_kvlen",
    **{
        f"{x}_antiquant_{y}": f"dequant_{y}_{x}"
        for x in ("key", "value")
        for y in ("scale", "offset")
    },
    "num_heads": "num_query_heads",
    "scale": "softmax_scale",
    "softmax_lse_flag": "return_softmax_lse",
    "sink": "learnable_sink",
}


def npu_fused_infer_attention_score_v2(**call):
    older = {new: old for old, new in NAMES_OF_V2.items()}
    return npu_fused_infer_attention_score(**{older.get(name, name): x for name, x in call.items()})


def npu_prompt_flash_attention(
    padding_mask=None, scale_value=1.0, next_tokens=0, sparse_mode=0, **call
):
    options = {"scale": scale_value, "next_tokens": next_tokens, "sparse_mode": sparse_mode % 10}
    return npu_fused_infer_attention_score(**call, **options)[0]


def npu_incre_flash_attention(actual_seq_lengths=None, **call):
    return npu_prompt_flash_attention(actual_seq_lengths_kv=actual_seq_lengths, **call)


def _npu_paged_attention(
    query,
    key_cache,
    value_cache,
    num_kv_heads,
    num_heads,
    scale_value,
    block_table,
    context_lens,
    out,
):
    is_plain = key_cache.shape[2:] == (num_kv_heads, query.size(2))
    y, _ = npu_fused_infer_attention_score(
        query[:, None],
        *(cache.flatten(2) if is_plain else cache for cache in (key_cache, value_cache)),
        actual_seq_lengths_kv=context_lens.tolist(),
        block_table=block_table,
        num_heads=num_heads,
        scale=scale_value,
        input_layout="BSND",
        num_key_value_heads=num_kv_heads,
    )
    return y.reshape(out.shape)


def paged_tokens(cache, heads, size, block_table, context_lens):
    form = cache.flatten(2) if cache.shape[2:] == (heads, size) else cache
    return gathered(pages(wide(form), heads), block_table, context_lens.tolist())


def paged_chunks(query, k, v, seq_len, context_lens, scale_value, out, bias_of):
    """`bias_of` takes a sequence's slice of the tokens, and its number of keys."""
    q = from_layout(wide(query), "TND")
    y = np.zeros((*q.shape[:3], v.shape[3]))
    for b, i in enumerate(end_to_end(accumulate(seq_len.tolist()))):
        keys = np.s_[b, :, : int(context_lens[b])]
        scores = scale_value * products(q[i], k[keys]) + bias_of(i[2], keys[2].stop)
        y[i] = softmax(scores)[0] @ for_each_head(v[keys], scores)
    return result(to_layout(y, "TND").reshape(out.shape), query.dtype)


def _npu_paged_attention_splitfuse(
    query,
    key_cache,
    value_cache,
    block_table,
    context_lens,
    mask,
    seq_len,
    num_kv_heads,
    num_heads,
    scale_value,
    out,
    bias_of=None,
):
    sizes = query.size(2), out.numel() // (len(query) * num_heads)
    k, v = (
        paged_tokens(x, num_kv_heads, size, block_table, context_lens)
        for x, size in zip((key_cache, value_cache), sizes, strict=True)
    )
    rows = wide(mask) if mask.dim() == 2 else np.concatenate(wide(mask)[0], -1)
    bias_of = bias_of or (lambda tokens, keys: rows[tokens, :keys])
    return paged_chunks(query, k, v, seq_len, context_lens, scale_value, out, bias_of)


def _npu_flash_attention_qlens(**call):
    def causal(tokens, keys):
        newest = keys - np.arange(tokens.stop - tokens.start)[::-1, None]
        return np.where(np.arange(keys) < newest, 0, -np.inf)

    return _npu_paged_attention_splitfuse(**call, bias_of=causal)


def _npu_paged_attention_mla(
    query,
    key_cache,
    num_kv_heads,
    num_heads,
    scale_value,
    block_table,
    context_lens,
    mla_vheadsize,
    out,
):
    k = paged_tokens(key_cache, num_kv_heads, query.size(2), block_table, context_lens)
    ones = torch.ones_like(context_lens)
    return paged_chunks(
        query, k, k[..., :mla_vheadsize], ones, context_lens, scale_value, out, lambda *_: 0
    )


def _npu_flash_attention(
    query, key, value, seq_len, scale_value, num_heads, num_kv_heads, out, mask=None
):
    q, k, v = (from_layout(wide(x), "TND") for x in (query, key, value))
    bias = wide(mask)
    if mask is not None and mask.dim() == 4:
        bias = bias.swapaxes(1, 2).reshape(len(bias), bias.shape[2], -1)
    if mask is not None and mask.dtype == torch.bfloat16:
        bias = np.where(bias != 0, -np.inf, 0)
    y = np.zeros((*q.shape[:3], v.shape[3]))
    for b, i in enumerate(end_to_end(accumulate(seq_len.tolist()))):
        scores = scale_value * products(q[i], k[i])
        scores += 0 if mask is None else corner(four_axes(bias), b, *scores.shape[1:])
        y[i] = softmax(scores)[0] @ for_each_head(v[i], scores)
    return result(to_layout(y, "TND").reshape(out.shape), query.dtype)


_npu_flash_attention_unpad = _npu_flash_attention
