"""The fused operators other than attention."""

from functools import partial

import torch
from torch import bfloat16, float16, float32, int8, int32, int64

from helpers import random_scales

from .fused import (
    draw_atb_form,
    draw_exactly,
    draw_float,
    draw_half,
    draw_values,
    fused,
    integers,
    normal,
    sometimes,
)
from .info import A2, INFERENCE


def norm_sample(rows, columns, inputs=("self",)):
    return {name: normal(rows, columns) for name in inputs} | {"gamma": normal(columns)}


sum_sample = partial(norm_sample, inputs=("x1", "x2"))


def draw_norm(chance, inputs=("self",), draw_dtype=draw_float, by_rows=False):
    dtype = draw_dtype(chance)
    shape = chance.shape(1 + by_rows, chance.choice([16, 33, *chance.only_a2(3)]))
    axes = 1 if by_rows else chance.choice([1, 1, 2, len(shape)])
    call = {name: draw_values(chance, shape, dtype) for name in inputs}
    call["gamma"] = draw_values(chance, shape[-axes:], dtype)
    return call | sometimes(chance, epsilon=0.25)


def draw_rms_norm(chance):
    call = draw_norm(chance)
    return call | sometimes(chance, 0.3 * chance.on_a2, gamma=call["gamma"].real.float())


def static_sample(rows, columns):
    scales = random_scales(columns) / 40
    return sum_sample(rows, columns) | {"scales1": scales, "zero_points1": None}


def draw_static(chance):
    call = draw_norm(chance, ("x1", "x2"), draw_half)
    shape, dtype, divides = call["gamma"].shape, call["x1"].dtype, chance.random() < 0.5
    scale_dtype, zero_dtype = chance.choice([(dtype, dtype), (float32, int32)])
    for pair in chance.choice(["1", "12"]):
        scales = (torch.rand(shape) + 0.5) * (1 / 40 if divides else 40)
        call[f"scales{pair}"] = draw_exactly(chance, scales.to(scale_dtype))
        call[f"zero_points{pair}"] = chance.optional(shape, zero_dtype, spread=9, extremes=False)
    call |= sometimes(chance, beta=draw_values(chance, shape, dtype))
    return call | {"div_mode": divides}


def draw_dynamic(chance):
    call = draw_norm(chance, ("x1", "x2"), draw_half, by_rows=True)
    for name in "smooth_scale1", "smooth_scale2", "beta":
        values = draw_values(chance, call["gamma"].shape, call["x1"].dtype)
        call |= sometimes(chance, **{name: values})
    masks = [True, True], [True, False], [False, True]
    return call | sometimes(chance, output_mask=chance.choice(masks))


def activation_sample(rows, columns):
    return {"self": normal(rows, columns)}


def draw_activation(chance):
    return {"self": draw_values(chance, chance.shape(1, 33), draw_float(chance))}


def draw_swiglu(chance):
    shape = chance.shape(1, chance.choice([32, 64, *chance.only_a2(14)]))
    dim = chance.randrange(-len(shape), len(shape)) if shape else 0
    if shape and not chance.spoils():
        shape[dim] += shape[dim] % 2
    return {"self": draw_values(chance, shape, draw_float(chance)), "dim": chance.integer(dim)}


def rotary_mul_sample(rows, columns):
    tables = {name: normal(1, 1, rows, columns) for name in ("r1", "r2")}
    return {"self": normal(2, 3, rows, columns), **tables}


def draw_rotary_mul(chance):
    dtype, rank = draw_float(chance), chance.choice([4, *chance.only_a2(3)])
    shape = [*(chance.randint(1, 3) for _ in range(rank - 1)), chance.choice([2, 6, 64])]
    table = [*(chance.choice([1, size]) for size in shape[:-1]), shape[-1]]
    table_dtype = chance.choice([dtype, draw_float(chance)])
    return {
        "self": draw_values(chance, shape, dtype),
        "r1": draw_values(chance, table, table_dtype),
        "r2": draw_values(chance, table, table_dtype),
        "rotary_mode": chance.choice(["half", *chance.only_a2("interleave")]),
    }


def apply_rotary_sample(rows, _, size=64):
    heads = {"query": 4, "key": 3, "cos": 1, "sin": 1}
    return {name: normal(2, rows, count, size) for name, count in heads.items()}


def draw_apply_rotary(chance):
    dtype, layout = draw_float(chance), chance.choice(["BSND", "TND", "BSH"])
    tokens = [chance.randint(1, 3) for _ in range(1 if layout == "TND" else 2)]
    size = chance.choice([64, 128])
    heads = {"query": chance.randint(1, 4), "key": chance.randint(1, 2), "cos": 1, "sin": 1}
    call = {
        name: draw_values(chance, [*tokens, count, size], dtype, name in ("query", "key"))
        for name, count in heads.items()
    }
    return call | {"layout": layout, "rotary_mode": chance.choice(["half", "interleave"])}


def rotary_embedding_sample(rows, columns):
    return {
        "positions": torch.randint(columns, (rows,)),
        "query": normal(rows, 48),
        "key": normal(rows, 32),
        "head_size": 16,
        "cos_sin_cache": normal(columns, 16),
        "is_neox_style": True,
    }


def draw_rotary_embedding(chance):
    dtype, tokens, size = draw_float(chance), 2 * chance.randint(1, 3), chance.choice([2, 6, 64])
    positions = torch.tensor([chance.integer(chance.randrange(9)) for _ in range(tokens)])
    positions = positions.view(chance.choice([[-1], [2, -1]])).to(chance.choice([int32, int64]))

    def heads(count):
        shape = chance.choice([[tokens, count * size], [tokens, count, size]])
        return draw_values(chance, shape, dtype, written=True)

    return {
        "positions": draw_exactly(chance, positions),
        "query": heads(chance.randint(1, 4)),
        "key": heads(chance.randint(1, 2)),
        "head_size": chance.integer(size),
        "cos_sin_cache": draw_values(chance, [9, size], chance.choice([dtype, float32])),
        "is_neox_style": chance.random() < 0.5,
    }


def writer_sample(rows, columns, slots="slot_indices"):
    return {
        "key": normal(rows, 2, 32),
        "value": normal(rows, 2, 32),
        "key_cache": normal(columns, 4, 16, 16),
        "value_cache": normal(columns, 4, 16, 16),
        slots: torch.randperm(16 * columns)[:rows].int(),
    }


def draw_writer(chance, is_atb):
    dtype, is_tiled = chance.choice([draw_float(chance), int8]), chance.random() < 0.5
    is_tiled |= not chance.on_a2
    tokens, heads, form = (
        chance.randint(1, 6),
        chance.randint(1, 3),
        draw_atb_form(chance, is_tiled),
    )
    sizes = {name: chance.choice([32, 64 if is_tiled else 5]) for name in ("key", "value")}
    call = {name: chance.tensor([tokens, heads, size], dtype) for name, size in sizes.items()}
    for name, size in sizes.items():
        cache = form((9 * torch.randn(3, 16, heads, size)).to(dtype))
        call[f"{name}_cache"] = draw_exactly(chance, cache.contiguous())
    slots = [chance.choice([slot] * 4 + [-1]) for slot in chance.sample(range(48), tokens)]
    slots = torch.tensor([*slots[1:], chance.integer(slots[0])])
    if is_atb:
        return call | {"slot_indices": draw_exactly(chance, slots.int())}
    call["slot_mapping"] = draw_exactly(chance, slots.to(chance.choice([int32, int64])))
    return call | {"cache_mode": "PA_NZ" if is_tiled else chance.choice(["Norm", None])}


def sampling_sample(rows, columns):
    k = torch.randint(1, columns, (rows,), dtype=int32)
    return {"logits": normal(rows, columns), "p": torch.rand(rows).half(), "k": k}


def draw_sampling(chance):
    dtype, rows, size = draw_float(chance), chance.randint(1, 4), chance.choice([1, 7, 70])
    p = torch.tensor(chance.choices([0, 0.37, 0.83, 1], k=rows), dtype=dtype)
    k = integers(chance.choices([-1, 0, 1, 3, 20, size, 2000], k=rows))
    limits = {"p": draw_exactly(chance, p), "k": draw_exactly(chance, k)}
    call = {"logits": draw_values(chance, [rows, size], dtype)}
    return call | {name: limits[name] for name in chance.choice(["p", "k", "pk"])}


def scatter_sample(rows, columns):
    indices = torch.randint(-1, rows, (7, 1))
    return {"self": normal(rows, columns), "indices": indices, "updates": normal(7, columns)}


def draw_scatter(chance, written):
    dtype = chance.choice([float32, float16, torch.bool, *chance.only_a2(bfloat16, int64, int8)])
    shape = [chance.randint(1, 4) for _ in range(chance.randint(1, 4))]
    depth, rows = chance.randint(1, len(shape)), chance.choice([[1], [5], [2, 3]])
    indices = torch.stack([torch.randint(-1, size, rows) for size in shape[:depth]], -1)
    indices.view(-1)[0] = chance.integer(0)
    return {
        "self": chance.tensor(shape, dtype, written=written),
        "indices": draw_exactly(chance, indices.to(chance.choice([int32, int64]))),
        "updates": chance.tensor(rows + shape[depth:], dtype),
    }


BAD_GAMMA = {"gamma": {"gamma": normal(23)}}
BAD_SUM = BAD_GAMMA | {"x2": {"x2": normal(1, 24)}}
BAD_RANK = {"rank": {"self": normal(*[2] * 9)}}
BAD_SCATTER = {
    "updates": {"updates": normal(7, 23)},
    "indices": {"indices": integers([[0]] * 6 + [[5]])},
}

OPINFOS = [
    fused("npu_rms_norm", norm_sample, draw_rms_norm, BAD_GAMMA, differentiable=True),
    fused("npu_gemma_rms_norm", norm_sample, draw_norm, BAD_GAMMA, products=A2),
    fused(
        "npu_add_rms_norm",
        sum_sample,
        partial(draw_norm, inputs=("x1", "x2")),
        BAD_SUM,
        products=A2 + INFERENCE,
    ),
    fused(
        "npu_add_rms_norm_quant",
        static_sample,
        draw_static,
        BAD_SUM | {"axis": {"axis": 0}, "scales1": {"scales1": torch.ones(23)}},
        products=A2 + INFERENCE,
    ),
    fused(
        "npu_add_rms_norm_dynamic_quant",
        sum_sample,
        draw_dynamic,
        BAD_SUM | {"output_mask": {"output_mask": [False, False]}},
        products=A2,
    ),
    fused(
        "npu_swiglu",
        lambda rows, columns: activation_sample(rows, 4 * columns),
        draw_swiglu,
        BAD_RANK | {"even": {"dim": 0}, "dim is 2": {"dim": 2}},
        products=A2 + INFERENCE,
        differentiable=True,
    ),
    fused(
        "npu_gelu",
        activation_sample,
        lambda chance: draw_activation(chance) | sometimes(chance, approximate="tanh"),
        BAD_RANK | {"approximate": {"approximate": "erf"}},
        differentiable=True,
    ),
    fused("npu_fast_gelu", activation_sample, draw_activation, BAD_RANK, differentiable=True),
    fused(
        "npu_rotary_mul",
        rotary_mul_sample,
        draw_rotary_mul,
        {"r2": {"r2": normal(2, 1, 5, 24)}, "rotary_mode": {"rotary_mode": "third"}},
        differentiable=True,
    ),
    fused(
        "npu_apply_rotary_pos_emb",
        apply_rotary_sample,
        draw_apply_rotary,
        {
            "BNSD": {"layout": "BNSD"},
            "SBND": {"layout": "SBND"},
            "cos has": {"cos": normal(2, 5, 64)},
        },
        products=A2 + INFERENCE,
        through=["_apply_rotary_pos_emb"],
    ),
    fused(
        "_npu_rotary_embedding",
        rotary_embedding_sample,
        draw_rotary_embedding,
        {
            "positions": {"positions": torch.tensor([0, 1, 2, 3, 24])},
            "whole heads": {"key": normal(5, 9)},
        },
        products=A2 + INFERENCE,
        through=["_rotary_embedding"],
        checks_values=True,
    ),
    fused(
        "npu_scatter_pa_kv_cache",
        partial(writer_sample, slots="slot_mapping"),
        partial(draw_writer, is_atb=False),
        {
            "slot": {"slot_mapping": integers([0, 1, 2, 3, 384])},
            "key_cache": {"cache_mode": "Norm"},
        },
        exact=True,
        products=A2,
        through=["_scatter_pa_kv_cache"],
        checks_values=True,
    ),
    fused(
        "_npu_reshape_and_cache",
        writer_sample,
        partial(draw_writer, is_atb=True),
        {
            "slot": {"slot_indices": integers([0, 1, 2, 3, 384])},
            "value": {"value": normal(4, 2, 32)},
        },
        exact=True,
        products=A2 + INFERENCE,
        through=["_reshape_and_cache"],
        checks_values=True,
    ),
    fused(
        "npu_top_k_top_p",
        sampling_sample,
        draw_sampling,
        {"p and k are None": {"p": None, "k": None}, "k has shape": {"k": integers([1])}},
        exact=True,
        products=A2,
    ),
    fused(
        "npu_scatter_nd_update",
        scatter_sample,
        partial(draw_scatter, written=False),
        BAD_SCATTER,
        exact=True,
        checks_values=True,
    ),
    fused(
        "npu_scatter_nd_update_",
        scatter_sample,
        partial(draw_scatter, written=True),
        BAD_SCATTER,
        exact=True,
        through=["_scatter_nd_update"],
        checks_values=True,
    ),
]
