"""The mixture-of-experts operators, in float64. Arguments have the schemas' names."""

from itertools import pairwise

import numpy as np
import torch

from . import int8_linear
from .numerics import array, ieee, saturated
from .transformer import result, sigmoid, wide


def spans(group_list, group_list_type=0):
    """Each group's (expert, first row, end)."""
    values = group_list if isinstance(group_list, list) else group_list.tolist()
    experts = range(len(values))
    if group_list_type == 2:
        experts, values = zip(*values, strict=True)
    totals = np.cumsum(values).tolist() if group_list_type else values
    return [(e, *span) for e, span in zip(experts, pairwise([0, *totals]), strict=True)]


def product(
    x,
    weight,
    dtype,
    bias=None,
    scale=None,
    per_token_scale=None,
    antiquant_scale=None,
    antiquant_offset=None,
):
    if x.dtype == torch.int8:
        acc = wide(x) @ wide(weight)
        if bias is not None and bias.dtype == torch.int32:
            acc, bias = acc + wide(bias), None
        y = acc * wide(scale, 1) * wide(per_token_scale, np.ones(1))[:, None]
    elif antiquant_scale is None:
        y = wide(x) @ wide(weight)
    else:
        run = len(weight) // len(antiquant_scale) if antiquant_scale.dim() == 2 else 0
        y = wide(x) @ int8_linear.dequantized_weight(weight, antiquant_scale, antiquant_offset, run)
    return result(y + wide(bias, 0), dtype)


def npu_grouped_matmul(
    x,
    weight,
    group_list=None,
    split_item=0,
    group_type=0,
    group_list_type=0,
    output_dtype=None,
    per_token_scale=None,
    **companions,
):
    dtype = output_dtype or x[0].dtype
    if group_type == 2:
        groups = spans(group_list, group_list_type)
        return [torch.stack([product(x[0][:, a:b], weight[0][a:b], dtype) for _, a, b in groups])]
    if weight[0].dim() == 3:
        weight, companions = weight[0], {name: value[0] for name, value in companions.items()}

    def of_expert(e, rows, p=None):
        own = {name: value[e] for name, value in companions.items()}
        return product(rows, weight[e], dtype, per_token_scale=p, **own)

    if len(x) > 1 or group_list is None:
        parts = [of_expert(e, rows) for e, rows in enumerate(x)]
        return [torch.cat(parts)] if split_item > 1 else parts
    parts = [
        of_expert(e, x[0][a:b], per_token_scale and per_token_scale[0][a:b])
        for e, a, b in spans(group_list, group_list_type)
    ]
    if split_item < 2:
        return parts
    y = torch.cat(parts)
    return [torch.cat([y, y.new_zeros(len(x[0]) - len(y), y.size(1))])]


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def best(values, count):
    return np.argsort(-values, axis=-1, kind="stable")[..., :count]


def npu_moe_gating_top_k_softmax(x, finished=None, k=1):
    scores = softmax(wide(x))
    experts = best(scores, k)
    y = np.take_along_axis(scores, experts, -1)
    if finished is not None:
        experts = np.where(array(finished).reshape(*x.shape[:-1], 1), x.size(-1), experts)
    numbers = np.arange(y.size).reshape(k, x.shape[:-1].numel()).T.reshape(y.shape)
    return result(y, x.dtype), result(experts, torch.int32), result(numbers, torch.int32)


def npu_moe_gating_top_k(
    x,
    k,
    bias=None,
    k_group=1,
    group_count=1,
    group_select_mode=0,
    renorm=0,
    norm_type=0,
    out_flag=False,
    routed_scaling_factor=1.0,
    eps=1e-20,
):
    scores = sigmoid(wide(x)) if norm_type else softmax(wide(x))
    groups = (scores + wide(bias, 0)).reshape(len(x), group_count, x.size(1) // group_count)
    ratings = np.sort(groups)[..., -1 - group_select_mode :].sum(-1)
    kept = np.zeros(ratings.shape, dtype=bool)
    np.put_along_axis(kept, best(ratings, k_group), True, -1)
    experts = best(np.where(kept[..., None], groups, -np.inf).reshape(x.shape), k)
    y = np.take_along_axis(scores, experts, -1)
    if norm_type or renorm:
        y = y / (y.sum(-1, keepdims=True) + eps)
    return (
        result(y * routed_scaling_factor, x.dtype),
        result(experts, torch.int32),
        result(scores * out_flag, torch.float32),
    )


def by_expert(experts):
    """The by-row numbers of the choices, in sorted order."""
    return np.argsort(array(experts).ravel(), kind="stable")


def inverse(numbers, size):
    index = np.full(size, -1)
    index[numbers] = np.arange(len(numbers))
    return result(index, torch.int32)


def padded(values, size):
    """Cut to that many rows, or filled up with the zeros that stand for undefined ones."""
    values = values[:size]
    return np.concatenate([values, np.zeros((size - len(values), *values.shape[1:]))])


@ieee
def dynamic_quant(v):
    scale = np.abs(v).max(-1, initial=0) / 127
    return saturated(np.rint(v / scale[:, None]), torch.int8), result(scale, torch.float32)


def npu_moe_init_routing(x, row_idx, expert_idx, active_num):
    order = by_expert(expert_idx)
    r = array(row_idx).ravel()[order]
    rows = wide(x)[r[: active_num * row_idx.size(1)] % max(len(x), 1)]
    experts = array(expert_idx).ravel()[order]
    return result(rows, x.dtype), inverse(r, r.size), result(experts, torch.int32)


def npu_moe_init_routing_v2(
    x,
    expert_idx,
    scale=None,
    active_num=-1,
    expert_num=-1,
    expert_tokens_num_type=0,
    expert_tokens_num_flag=False,
    quant_mode=-1,
    active_expert_range=(),
    row_idx_type=0,
    on_310p=False,
):
    start, end = active_expert_range or (0, expert_num)
    experts, order = array(expert_idx).ravel(), by_expert(expert_idx)
    size = min(active_num, experts.size) if active_num > 0 else experts.size
    if on_310p:
        return (
            result(wide(x)[order[:size] // expert_idx.size(1)], x.dtype),
            inverse(order, experts.size),
            npu_moe_compute_expert_tokens(expert_idx, end - start),
            torch.zeros(expert_num, dtype=torch.int32),
        )
    order = order[(start <= experts[order]) & (experts[order] < end)]
    tokens = order // expert_idx.size(1)
    index = inverse(order, experts.size)
    if row_idx_type:
        index = result(padded(order, experts.size), torch.int32)

    counts = np.array([(experts == e).sum() for e in range(start, end)])
    if expert_tokens_num_type == 0:
        counts = counts.cumsum()
    if expert_tokens_num_type == 2:
        counts = padded(np.stack([np.arange(start, end), counts], 1)[counts > 0], expert_num)

    rows = wide(x)[tokens]
    if quant_mode == 1:
        if scale is not None:
            rows = rows * wide(scale)[experts[order] - start if len(scale) > 1 else 0]
        rows, scales = dynamic_quant(padded(rows, size))
    else:
        rows = result(padded(rows, size), x.dtype)
        scales = result(padded(wide(scale, np.zeros(len(x)))[tokens], size), torch.float32)
    return rows, index, result(counts, torch.int64), scales


def npu_moe_compute_expert_tokens(sorted_expert_for_source_row, num_expert):
    experts = array(sorted_expert_for_source_row)
    return result([(experts <= e).sum() for e in range(num_expert)], torch.int32)


def npu_moe_finalize_routing(
    expanded_permuted_rows,
    skip1,
    skip2,
    bias,
    scales,
    expanded_src_to_dst_row,
    export_for_source_row,
    drop_pad_mode=0,
    k=1,
):
    rows, index = wide(expanded_permuted_rows.flatten(0, -2)), expanded_src_to_dst_row.tolist()
    tokens, k = (len(index) // k, k) if scales is None else scales.shape
    out = np.zeros((tokens, rows.shape[1])) + wide(skip1, 0) + wide(skip2, 0)
    for t, choice in np.ndindex(tokens, k):
        position = index[t * k + choice if drop_pad_mode > 1 else choice * tokens + t]
        if position != -1:
            shift = 0 if bias is None else wide(bias)[int(export_for_source_row[t, choice])]
            out[t] += (1 if scales is None else float(scales[t, choice])) * (rows[position] + shift)
    return result(out, expanded_permuted_rows.dtype)


def npu_moe_token_permute(tokens, indices, num_out_tokens=None):
    order = by_expert(indices)
    rows = wide(tokens)[order // indices.shape[1:].numel()][: num_out_tokens or None]
    return result(rows, tokens.dtype), inverse(order, order.size)


def npu_moe_token_unpermute(permuted_tokens, sorted_indices, probs=None):
    rows, weights = wide(permuted_tokens), wide(probs, np.ones((len(sorted_indices), 1)))
    out = np.zeros((len(weights), rows.shape[1]))
    for (t, k), position in zip(np.ndindex(weights.shape), sorted_indices.tolist(), strict=True):
        if weights[t, k] != 0 and 0 <= position < len(rows):
            out[t] += weights[t, k] * rows[position]
    return result(out, permuted_tokens.dtype)


@ieee
def npu_dequant_swiglu_quant(
    x,
    weight_scale=None,
    activation_scale=None,
    bias=None,
    quant_scale=None,
    quant_offset=None,
    group_index=None,
    activate_left=False,
    quant_mode=0,
    swiglu_mode=0,
    clamp_limit=7.0,
    glu_alpha=1.702,
    glu_bias=1.0,
):
    sizes = [len(x)] if group_index is None else group_index.tolist()

    def per_row(parameter, absent):
        if parameter is None:
            return absent
        return wide(parameter).reshape(len(sizes), -1).repeat(sizes, axis=0)

    v = wide(x)[: sum(sizes)]
    if x.dtype == torch.int32:
        if bias is not None and bias.dtype == torch.int32:
            v, bias = v + wide(bias), None
        per_token = wide(activation_scale, np.ones(len(x))).reshape(-1, 1)[: len(v)]
        v = v * per_row(weight_scale, 1) * per_token + wide(bias, 0)
    a, b = np.split(v, 2, axis=1)[:: 1 if activate_left else -1]
    if swiglu_mode == 1:
        a, b = v[:, ::2], v[:, 1::2]
    if swiglu_mode:
        a, b = np.minimum(a, clamp_limit), np.clip(b, -clamp_limit, clamp_limit)
        u = a * sigmoid(glu_alpha * a) * (b + glu_bias)
    else:
        u = a * sigmoid(a) * b
    if quant_mode:
        return dynamic_quant(padded(u * per_row(quant_scale, 1), len(x)))
    codes = np.rint(u / per_row(quant_scale, 1) + per_row(quant_offset, 0))
    return saturated(padded(codes, len(x)), torch.int8), torch.zeros(len(x))


def npu_grouped_matmul_swiglu_quant(x, weight, group_list, weight_scale, x_scale):
    v = np.zeros((len(x), weight.size(2)))
    for e, a, b in spans(group_list):
        v[a:b] = wide(x[a:b]) @ wide(weight[e]) * wide(weight_scale[e]) * wide(x_scale[a:b, None])
    a, b = np.split(v, 2, axis=1)
    return *dynamic_quant(a * sigmoid(a) * b), torch.zeros(())
