"""The mixture-of-experts operators. The grouped product is in variants.py."""

import torch
from torch import float32, int8, int32, int64

import npu_emu
from helpers import assert_same, random_scales, random_values
from reference import moe

from .fused import (
    Fused,
    assert_close,
    draw_exactly,
    draw_float,
    draw_half,
    draw_values,
    integers,
    normal,
    sometimes,
)
from .info import A2, BEFORE_A5, INFERENCE, matrix

EXPERTS = 4


def assert_close_with_exact_indices(actual, expected):
    (assert_same if expected.dtype in (int32, int64) else assert_close)(actual, expected)


def info(name, sample, draw, bad_calls, products=A2, reference=None, **options):
    options = {"compare": assert_close_with_exact_indices} | options
    return Fused(
        name, sample, draw, reference or getattr(moe, name), bad_calls, products, **options
    )


def logits(*shape, dtype=torch.float16):
    """No two in a row are equal or opposite, so that rounding cannot change a selection."""
    return ((torch.rand(shape).argsort(-1) - shape[-1] // 2) / 8 + 1 / 32).to(dtype)


def choices(tokens, k=2, experts=EXPERTS):
    return torch.randint(experts, (tokens, k), dtype=int32)


def by_column(tokens, k=2):
    return torch.arange(tokens * k, dtype=int32).view(k, tokens).t().contiguous()


def draw_sizes(chance):
    """T, K and H."""
    return chance.choice([0, 1, 2, 5, 9]), chance.randint(1, 3), chance.choice([1, 7, 32])


def draw_groups(chance):
    """The groups' sizes, and a number of rows that holds them."""
    sizes = [chance.choice([0, 1, 2, 5]) for _ in range(chance.randint(1, 4))]
    return torch.tensor(sizes), max(sum(sizes), 1) + chance.choice([0, 0, 2])


def draw_scales(chance, shape, size=1.0, dtype=float32):
    return draw_exactly(chance, ((torch.rand(shape) + 0.5) * size).to(dtype))


def gate_sample(rows, columns):
    return {"x": logits(rows, columns), "k": 2}


def draw_softmax_gate(chance):
    tokens, experts = chance.choice([[1], [5], [2, 3]]), chance.choice([1, 7, 33])
    dtype = draw_float(chance) if chance.on_a2 else torch.float16
    return {
        "x": draw_exactly(chance, logits(*tokens, experts, dtype=dtype)),
        "k": chance.integer(chance.randint(1, experts)),
    } | sometimes(chance, finished=draw_exactly(chance, torch.rand(tokens) < 0.3))


def draw_gate(chance):
    groups, size, dtype = chance.randint(1, 4), chance.choice([2, 3, 8]), draw_float(chance)
    kept = chance.randint(1, groups)
    call = {
        "x": draw_exactly(chance, logits(chance.randint(1, 5), groups * size, dtype=dtype)),
        "k": chance.integer(chance.randint(1, kept * size)),
        "k_group": chance.integer(kept),
        "group_count": chance.integer(groups),
        "out_flag": chance.random() < 0.5,
    }
    call |= {name: chance.randrange(2) for name in ("group_select_mode", "renorm", "norm_type")}
    call |= sometimes(chance, bias=draw_exactly(chance, normal(groups * size, dtype=dtype) / 4))
    return call | sometimes(chance, routed_scaling_factor=2.5, eps=0.25)


def routing_sample(rows, columns):
    indices = {"row_idx": by_column(rows), "expert_idx": choices(rows)}
    return {"x": normal(rows, columns), **indices, "active_num": 99}


def draw_routing(chance):
    tokens, k, width = draw_sizes(chance)
    numbers = chance.choice([by_column(tokens, k), torch.randperm(tokens * k).view(tokens, k)])
    return {
        "x": draw_values(chance, [tokens, width], draw_float(chance)),
        "row_idx": draw_exactly(chance, numbers.int()),
        "expert_idx": draw_exactly(chance, choices(tokens, k)),
        "active_num": chance.integer(chance.choice([tokens, tokens, 0, 1, 99])),
    }


def routing_v2_sample(rows, columns):
    return {"x": normal(rows, columns), "expert_idx": choices(rows), "expert_num": EXPERTS}


def draw_routing_v2(chance):
    tokens, k, width = draw_sizes(chance)
    start, end = chance.choice([(0, EXPERTS), sorted(chance.sample(range(EXPERTS + 1), 2))])
    mode = chance.choice(["copies", *chance.only_a2("copies codes", "quantizes")])
    dtype = int8 if mode == "copies codes" else draw_float(chance)
    call = {
        "x": draw_values(chance, [tokens, width], dtype),
        "expert_idx": draw_exactly(chance, choices(tokens, k)),
        "active_num": chance.integer(chance.choice([-1, 0, 1, 4, 99])),
        "expert_num": EXPERTS,
        "expert_tokens_num_type": chance.randrange(3),
        "expert_tokens_num_flag": chance.random() < 0.5,
        "row_idx_type": chance.randrange(2),
    }
    if end - start < EXPERTS:
        call["active_expert_range"] = [start, end]
    if mode == "quantizes":
        scale = draw_scales(chance, [chance.choice([1, end - start]), width])
        return call | {"quant_mode": 1} | sometimes(chance, 0.7, scale=scale)
    return call | sometimes(chance, 0.5 * chance.on_a2, scale=draw_scales(chance, [tokens]))


def routing_v2_reference(**call):
    return moe.npu_moe_init_routing_v2(**call, on_310p=npu_emu.get_product() in INFERENCE)


def counting_sample(rows, _):
    experts = choices(rows).flatten().sort().values
    return {"sorted_expert_for_source_row": experts, "num_expert": EXPERTS}


def draw_counting(chance):
    experts = choices(chance.choice([0, 1, 9]), experts=6).flatten().sort().values
    return {
        "sorted_expert_for_source_row": draw_exactly(chance, experts),
        "num_expert": chance.integer(chance.randint(1, 8)),
    }


def finalize_sample(rows, columns):
    return {
        "expanded_permuted_rows": normal(2 * rows, columns),
        "skip1": normal(rows, columns),
        "skip2": None,
        "bias": normal(EXPERTS, columns),
        "scales": normal(rows, 2),
        "expanded_src_to_dst_row": torch.randperm(2 * rows).int(),
        "export_for_source_row": choices(rows),
    }


def draw_finalize(chance):
    (tokens, k, width), dtype, mode = draw_sizes(chance), draw_float(chance), chance.randrange(4)
    rows = torch.Size([EXPERTS, 3] if mode % 2 else [tokens * k])
    index = integers([chance.randrange(-1, rows.numel()) for _ in range(tokens * k)])
    skips, has_bias = chance.randrange(3), chance.random() < 0.5
    scales = draw_values(chance, [tokens, k], chance.choice([dtype, float32]))
    return {
        "expanded_permuted_rows": draw_values(chance, [*rows, width], dtype),
        "skip1": draw_values(chance, [tokens, width], dtype) if skips > 0 else None,
        "skip2": draw_values(chance, [tokens, width], dtype) if skips > 1 else None,
        "bias": draw_values(chance, [EXPERTS, width], dtype) if has_bias else None,
        "scales": None,
        "expanded_src_to_dst_row": draw_exactly(chance, index),
        "export_for_source_row": draw_exactly(chance, choices(tokens, k)) if has_bias else None,
        "drop_pad_mode": chance.integer(mode),
    } | chance.choice([{"scales": scales}, {"k": k}])


def permute_sample(rows, columns):
    return {"tokens": normal(rows, columns), "indices": choices(rows)}


def draw_permute(chance):
    tokens, k, width = draw_sizes(chance)
    indices = chance.choice([choices(tokens, k), choices(tokens)[:, 0]])
    return {
        "tokens": draw_values(chance, [tokens, width], chance.choice([draw_float(chance), int8])),
        "indices": draw_exactly(chance, indices.to(chance.choice([int32, int64]))),
        "num_out_tokens": chance.integer(chance.choice([None, 0, 3, -2, 99])),
    }


def unpermute_sample(rows, columns):
    return {
        "permuted_tokens": normal(2 * rows, columns),
        "sorted_indices": torch.randperm(2 * rows).int(),
        "probs": normal(rows, 2),
    }


def draw_unpermute(chance):
    (tokens, k, width), rows = draw_sizes(chance), chance.randint(1, 9)
    index = integers([chance.randint(-1, rows) for _ in range(tokens * k)])
    return {
        "permuted_tokens": draw_values(chance, [rows, width], draw_float(chance)),
        "sorted_indices": draw_exactly(chance, index),
    } | sometimes(chance, 0.7, probs=draw_values(chance, [tokens, k], draw_float(chance)))


def swiglu_sample(rows, columns):
    return {
        "x": torch.randint(-200, 200, (rows, 8 * columns), dtype=int32),
        "weight_scale": torch.rand(2, 8 * columns) / 50,
        "activation_scale": random_scales(rows),
        "group_index": torch.tensor([1, rows - 1]),
        "quant_mode": 1,
    }


def draw_swiglu(chance):
    (sizes, rows), is_grouped = draw_groups(chance), chance.random() < 0.6
    width = chance.choice([32, 64] if is_grouped else [3, 32])
    groups = [len(sizes)] if is_grouped else chance.choice([[], [1]])
    call = {"activate_left": chance.random() < 0.5, "swiglu_mode": chance.randrange(3)}
    call |= sometimes(chance, clamp_limit=1.0, glu_alpha=0.5, glu_bias=-0.25)
    if is_grouped:
        call["group_index"] = draw_exactly(chance, sizes)
    if chance.random() < 0.3:
        call["x"] = draw_values(chance, [rows, 2 * width], draw_half(chance))
    else:
        call["x"] = chance.tensor([rows, 2 * width], int32, extremes=False)
        call["weight_scale"] = draw_scales(chance, [*groups, 2 * width], 1 / 30)
        per_token = draw_scales(chance, chance.choice([[rows], [rows, 1]]))
        bias = chance.tensor([2 * width], int32, float32, spread=3, extremes=False)
        call |= sometimes(chance, 0.8, activation_scale=per_token) | sometimes(chance, bias=bias)
    if chance.random() < 0.5:
        smooth = draw_scales(chance, [*groups, width])
        return call | {"quant_mode": 1} | sometimes(chance, quant_scale=smooth)
    shape = [*groups, chance.choice([1, width])]
    call["quant_scale"] = draw_scales(chance, shape, 1 / 20)
    return call | sometimes(chance, quant_offset=draw_scales(chance, shape, 9))


def grouped_swiglu_sample(rows, columns):
    return {
        "x": matrix(rows, columns, int8),
        "weight": random_values((2, columns, 32), int8),
        "group_list": torch.tensor([rows - 1] * 2),  # totals in any order, for the tests of vmap
        "weight_scale": torch.rand(2, 32) / 200,
        "x_scale": random_scales(rows) / 100,
    }


def draw_grouped_swiglu(chance):
    (sizes, rows), depth, width = draw_groups(chance), *chance.choices([1, 7, 32], k=2)
    return {
        "x": chance.tensor([rows, depth], int8, extremes=False),
        "weight": chance.tensor([len(sizes), depth, 2 * width], int8, extremes=False),
        "group_list": draw_exactly(chance, sizes.cumsum(0)),
        "weight_scale": draw_scales(chance, [len(sizes), 2 * width], 0.01, draw_float(chance)),
        "x_scale": draw_scales(chance, [rows], 0.01),
    }


BAD_EXPERTS = {"expert_idx": {"expert_idx": choices(4)}, "INT64": {"expert_idx": choices(5).long()}}

OPINFOS = [
    info(
        "npu_moe_gating_top_k_softmax",
        gate_sample,
        draw_softmax_gate,
        {"k is 25": {"k": 25}, "finished": {"finished": torch.ones(4, dtype=torch.bool)}},
        A2 + INFERENCE,
    ),
    info(
        "npu_moe_gating_top_k",
        gate_sample,
        draw_gate,
        {
            "5 equal groups": {"group_count": 5},
            "k_group": {"k_group": 2},
            "bias": {"bias": normal(5)},
        },
    ),
    info(
        "npu_moe_init_routing",
        routing_sample,
        draw_routing,
        BAD_EXPERTS | {"active_num": {"active_num": -1}},
        compare=assert_same,
        checks_values=True,
    ),
    info(
        "npu_moe_init_routing_v2",
        routing_v2_sample,
        draw_routing_v2,
        BAD_EXPERTS | {"scale": {"scale": torch.ones(4)}},
        A2 + INFERENCE,
        routing_v2_reference,
        through=["_moe_init_routing_v2"],
    ),
    info(
        "npu_moe_compute_expert_tokens",
        counting_sample,
        draw_counting,
        {"num_expert": {"num_expert": 0}},
    ),
    info(
        "npu_moe_finalize_routing",
        finalize_sample,
        draw_finalize,
        {
            "skip1": {"skip1": None, "skip2": normal(5, 24)},
            "export_for_source_row": {"export_for_source_row": None},
            "drop_pad_mode": {"drop_pad_mode": 4},
        },
        checks_values=True,
    ),
    info(
        "npu_moe_token_permute",
        permute_sample,
        draw_permute,
        {"padded_mode": {"padded_mode": True}, "indices": {"indices": choices(4)}},
        compare=assert_same,
        differentiable=True,
    ),
    info(
        "npu_moe_token_unpermute",
        unpermute_sample,
        draw_unpermute,
        {"padded_mode": {"padded_mode": True}, "probs|sorted_indices": {"probs": normal(5, 3)}},
        A2 + INFERENCE,
        differentiable=True,
    ),
    info(
        "npu_dequant_swiglu_quant",
        swiglu_sample,
        draw_swiglu,
        {
            "weight_scale": {"weight_scale": None},
            "activation_scale": {"activation_scale": torch.ones(4)},
            "group_index": {"group_index": torch.tensor([1, 5])},
        },
        checks_values=True,
    ),
    info(
        "npu_grouped_matmul_swiglu_quant",
        grouped_swiglu_sample,
        draw_grouped_swiglu,
        {"x_scale": {"x_scale": torch.ones(4)}, "group_list": {"group_list": torch.tensor([3, 2])}},
        products=BEFORE_A5,
        checks_values=True,
    ),
]
