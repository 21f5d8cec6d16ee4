"""Whole expert layers, made of torch_npu's functions in three ways."""

import torch

from opinfo import moe
from opinfo.fused import normal


def experts(npu, rows, up, down, counts, group_list_type=0):
    groups = {"group_list": counts, "group_list_type": group_list_type}
    groups |= {"split_item": 2, "group_type": 0}
    (hidden,) = npu.npu_grouped_matmul([rows], [up], **groups)
    return npu.npu_grouped_matmul([npu.npu_swiglu(hidden)], [down], **groups)[0]


def by_column(npu, x, logits, k, up, down):
    weights, chosen, numbers = npu.npu_moe_gating_top_k_softmax(logits, k=k)
    rows, index, sorted_experts = npu.npu_moe_init_routing(x, numbers, chosen, len(x))
    totals = npu.npu_moe_compute_expert_tokens(sorted_experts, len(up))
    rows = experts(npu, rows, up, down, totals.long())
    return npu.npu_moe_finalize_routing(rows, None, None, None, weights, index, chosen)


def by_row(npu, x, logits, k, up, down):
    weights, chosen, _ = npu.npu_moe_gating_top_k(logits, k)
    rows, index, sizes, _ = npu.npu_moe_init_routing_v2(
        x, chosen, expert_num=len(up), expert_tokens_num_type=1, expert_tokens_num_flag=True
    )
    rows = experts(npu, rows, up, down, sizes, group_list_type=1)
    return npu.npu_moe_finalize_routing(rows, None, None, None, weights, index, None, 2)


def by_permuting(npu, x, logits, k, up, down):
    weights, chosen = logits.float().softmax(-1).topk(k)
    rows, index = npu.npu_moe_token_permute(x, chosen)
    sizes = torch.nn.functional.one_hot(chosen.flatten(), len(up)).sum(0)
    rows = experts(npu, rows, up, down, sizes, group_list_type=1)
    return npu.npu_moe_token_unpermute(rows, index, weights)


LAYERS = [by_column, by_row, by_permuting]


def layer_inputs(dtype):
    """The last expert is never chosen."""
    logits = moe.logits(11, 6, dtype=dtype)
    logits[:, -1] = -9
    up, down = normal(6, 32, 96, dtype=dtype) / 6, normal(6, 48, 32, dtype=dtype) / 7
    return {"x": normal(11, 32, dtype=dtype), "logits": logits, "k": 2, "up": up, "down": down}


def plain_loop(x, logits, k, up, down):
    weights, chosen = logits.double().softmax(-1).topk(k)
    out = torch.zeros(x.shape, dtype=torch.float64)
    for expert in range(len(up)):
        tokens, choice = torch.where(chosen == expert)
        a, b = (x[tokens].double() @ up[expert].double()).chunk(2, dim=1)
        out[tokens] += weights[tokens, choice, None] * (a * a.sigmoid() * b @ down[expert].double())
    return out.to(x.dtype)
