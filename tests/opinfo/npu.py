import torch
from torch import bfloat16, float16, float32, int8, int32, int64, quint4x2

import npu_emu
from helpers import random_scales
from reference import core, int8_linear, training
from reference.numerics import rounded_to

from .chance import DTYPES
from .core import BAD_MASKING, draw_mask_shape, draw_masked, masked_sample
from .info import A2, A5, INFERENCE, TRAINING, OpInfo, matrix


def is_on_950():
    return npu_emu.get_product() in A5


def quantize_sample(rows, columns):
    parameters = {"scales": random_scales(columns), "zero_points": random_scales(columns)}
    options = {"dtype": int32, "axis": -1, "div_mode": False}
    return {"input": matrix(rows, columns), **parameters, **options}


def draw_quantize(chance):
    dtype = chance.choice([float32, float16, *chance.only_a2(bfloat16)])
    codes = chance.dtype(int8, *chance.only_a2(int32, quint4x2))
    shape = chance.shape(2, last=chance.choice([8, 40, 264, 5 if codes == int8 else 16]))
    axis = chance.choice([-1, *chance.only_a2(-2)]) if len(shape) > 1 else -1
    count = [chance.choice([1, *shape[axis:][:1]])]
    narrower = (float16, *chance.only_a2(bfloat16)) if dtype == float32 else ()
    scale_dtype = chance.choice([dtype, *narrower])
    return {
        "input": chance.tensor(shape, dtype),
        "scales": chance.tensor(count, scale_dtype, spread=1),
        "zero_points": chance.optional(count, scale_dtype, spread=2),
        "dtype": codes,
        "axis": chance.integer(axis),
        "div_mode": False,
    }


def draw_anti_quant(chance):
    shape = chance.shape(0)
    x = chance.tensor(shape, int8, *(chance.only_a2(int32) if shape else ()))
    dtype = chance.choice([float32, *chance.only_a2(bfloat16)])
    count = [chance.choice([1, *(n * (8 if x.dtype == int32 else 1) for n in x.shape[-1:])])]
    return {
        "x": x,
        "scale": chance.tensor(count, dtype),
        "offset": chance.optional(count, dtype),
        "dst_dtype": chance.dtype(float16, *chance.only_a2(bfloat16)),
    }


def dynamic_quant_sample(rows, columns):
    smooth = random_scales(columns, float16)
    return {"input": matrix(rows, columns, float16), "smooth_scales": smooth, "dst_type": quint4x2}


def draw_dynamic_quant(chance):
    dtype = chance.choice([float16, *chance.only_a2(bfloat16)])
    codes = chance.dtype(int8, *chance.only_a2(quint4x2))
    length = chance.choice([32, 96, *chance.only_a2(8, 3 if codes == int8 else 16)])
    return {
        "input": chance.tensor(chance.shape(2, length), dtype),
        "smooth_scales": chance.choice([None, *chance.only_a2(chance.tensor([length], dtype))]),
        "dst_type": codes,
    }


def draw_trans_quant_param(chance):
    shape = chance.choice([[1], [9], [1, 9]])
    return {
        "scale": chance.tensor(shape, float32, spread=9999),
        "offset": chance.optional(shape, float32),
        "round_mode": chance.integer(chance.randrange(2)),
    }


def packed_scales(scale, offset=None, round_mode=0):
    """In the shape of the longer argument."""
    longer = offset if offset is not None and offset.numel() > scale.numel() else scale
    return int8_linear.npu_trans_quant_param(scale, offset, round_mode).reshape(longer.shape)


def w8a8_sample(rows, columns):
    return {
        "x1": matrix(rows, columns, int8),
        "x2": matrix(rows + 1, columns, int8).t(),
        "scale": random_scales(rows + 1),
        "offset": None,
        "pertoken_scale": random_scales(rows),
        "bias": random_scales(rows + 1),
        "output_dtype": bfloat16,
    }


def draw_int4_weight(chance, k, n):
    if chance.random() < 0.5:
        return chance.tensor([k, n // 8], int32, spread=1e8)
    return chance.tensor([n, k // 8], int32, spread=1e8).contiguous().transpose(0, -1)


def draw_w8a8(chance):
    m, k, n = (chance.choice([1, 2, 5, 19, 40]) for _ in range(3))
    left, right = (chance.choice([[], [], [1], [3], [2, 1]]) for _ in range(2))
    output = chance.dtype(int8, float16, *chance.only_a2(bfloat16, int32))
    if chance.on_a2 and output.is_floating_point and chance.random() < 0.3:
        left, right, k, n = [], [], 8 * k, 8 * n
        x1, x2 = chance.tensor([m, k // 8], int32, spread=1e8), draw_int4_weight(chance, k, n)
    else:
        x1, x2 = chance.tensor([*left, m, k], int8), chance.tensor([*right, k, n], int8)
    batch = torch.broadcast_shapes(left, right)
    bias_shape = chance.choice([[n], [*batch, 1, n]]) if len(batch) == 1 else [n]
    per_token = chance.optional([m], float32, spread=0.3) if output.is_floating_point else None
    packs = output == int8 or (output == float16 and per_token is None)
    other_scale = int64 if packs else float32 if output == float16 else bfloat16
    float_biases = () if packs or output == int32 else chance.only_a2(output, float32)
    return {
        "x1": x1,
        "x2": x2,
        "scale": chance.tensor([chance.choice([1, n])], float32, other_scale, spread=0.3),
        "offset": chance.optional([n], float32) if output == int8 or chance.spoils() else None,
        "pertoken_scale": per_token,
        "bias": chance.optional(bias_shape, int32, *float_biases),
        "output_dtype": output,
    }


def w8a16_sample(rows, columns):
    """Each row of x picks one row of weights, so no order of summation can change the result."""
    return {
        "x": torch.eye(rows, columns, dtype=bfloat16),
        "weight": matrix(columns, rows + 1, int8),
        "antiquant_scale": random_scales(rows + 1, bfloat16),
        "antiquant_offset": None,
        "bias": random_scales(rows + 1),
    }


def draw_w8a16(chance):
    k, n = chance.choice([1, 33, 70, 300]), chance.choice([1, 5, 40])
    if chance.on_a2 and chance.random() < 0.3:
        k, n = 8 * k, 8 * n
        weight = draw_int4_weight(chance, k, n)
    else:
        weight = chance.tensor([k, n], int8)
    x = torch.eye(k)[:: chance.choice([7, 31])]
    if not chance.on_a2 and chance.random() < 0.3:
        x = torch.stack([x, -x])
    dtype = chance.choice([float16, *chance.only_a2(bfloat16)])
    group = chance.choice([0, 32]) if k > 32 else 0
    shape = [-(-k // 32), n] if group else chance.choice([[1], [1, 1], [n], [1, n]])
    finite = {"spread": 2, "extremes": False}
    return {
        "x": chance.laid_out(x.to(chance.dtype(dtype))),
        "weight": weight,
        "antiquant_scale": chance.tensor(shape, dtype, **finite),
        "antiquant_offset": chance.optional(shape, dtype, **finite),
        "bias": chance.optional([n], float16 if dtype == float16 else float32, **finite),
        "antiquant_group_size": chance.integer(group),
    }


def rounded_product(x, *rest):
    sums = rounded_to(int8_linear.weight_quant_product(x, *rest), float32)
    return torch.from_numpy(sums).to(x.dtype)


def draw_int4_values(chance):
    shape = [chance.randint(1, 5), chance.choice([8, 24, 72, *[5] * chance.spoils()])]
    values = torch.randint(-40, 40, shape).to(chance.dtype(int32))
    return {"weight": chance.laid_out(values) if chance.spoils() else values}


def with_p(call):
    """torch_npu's name for `prob`."""
    return {"p" if name == "prob" else name: value for name, value in call.items()}


def draw_dropout(chance):
    call = draw_masked(chance)
    return {"self": call["self"], "p": call["prob"]}


def seeded_mask(shape, p, *_):
    return training.dropout_gen_mask(shape, p, torch.randint(2**63 - 1, ()).item())


def masked_and_mask(x, mask, p):
    return core.dropout_do_mask(x, mask, p), mask


def dropped_and_mask(x, p):
    mask = seeded_mask(x.shape, p)
    return (core.multiplying_dropout if is_on_950() else core.dropout_do_mask)(x, mask, p), mask


OPINFOS = [
    OpInfo(
        "npu_quantize",
        quantize_sample,
        draw_quantize,
        lambda *call: int8_linear.npu_quantize(*call[:-1]),
        {"axis is -3": {"axis": -3}, "scales has shape": {"scales": torch.ones(5)}},
        products=A2 + INFERENCE,
        through=["_npu_quantize"],
    ),
    OpInfo(
        "npu_anti_quant",
        lambda rows, n: {"x": matrix(rows, n, int32), "scale": random_scales(8 * n)},
        draw_anti_quant,
        int8_linear.npu_anti_quant,
        {r"expected \[1\] or \[192\]": {"scale": torch.ones(24)}},
        products=A2 + INFERENCE,
    ),
    OpInfo(
        "npu_dynamic_quant",
        dynamic_quant_sample,
        draw_dynamic_quant,
        lambda *call: int8_linear.npu_dynamic_quant(
            *call, npu_emu.get_product() not in A2, is_on_950()
        ),
        {"input has rank 1": {"input": torch.ones(24, dtype=float16)}},
    ),
    OpInfo(
        "npu_trans_quant_param",
        lambda _, n: {"scale": random_scales(n), "offset": random_scales(n), "round_mode": 1},
        draw_trans_quant_param,
        packed_scales,
        {"round_mode is 2": {"round_mode": 2}},
        products=A2 + INFERENCE,
    ),
    OpInfo(
        "npu_quant_matmul",
        w8a8_sample,
        draw_w8a8,
        int8_linear.npu_quant_matmul,
        {"pertoken_scale has shape": {"pertoken_scale": torch.ones(6)}},
        products=A2 + INFERENCE,
    ),
    OpInfo(
        "npu_weight_quant_batchmatmul",
        w8a16_sample,
        draw_w8a16,
        rounded_product,
        {"a multiple of 32": {"antiquant_group_size": 8}},
        products=A2 + INFERENCE,
        made_of_aten=True,
    ),
    OpInfo(
        "npu_convert_weight_to_int4pack",
        lambda *size: {"weight": matrix(*size, int32) >> 28},
        draw_int4_values,
        int8_linear.npu_convert_weight_to_int4pack,
        {
            "expected a contiguous": {"weight": torch.ones(8, 8, dtype=int32).t()},
        },
        products=A2,
        needs_contiguous=True,
        made_of_aten=True,
    ),
    OpInfo(
        "npu_format_cast.Tensor",
        lambda *size: {"self": matrix(*size), "dst": matrix(*size)},
        lambda chance: {name: chance.tensor(chance.shape(0), *DTYPES) for name in ("self", "dst")},
        lambda x, _: x,
        {"input_dtype is not emulated": {"input_dtype": 1}},
        differentiable=True,
        made_of_aten=True,
    ),
    OpInfo(
        "npu_format_cast",
        lambda *size: {"input": matrix(*size), "acl_format": 29},
        lambda chance: {
            "input": chance.tensor(chance.shape(0), *DTYPES),
            "acl_format": chance.integer(29),
        },
        lambda x, _: x,
        {"acl_format is 99": {"acl_format": 99}},
        differentiable=True,
        made_of_aten=True,
    ),
    OpInfo(
        "npu_dropout_do_mask",
        lambda *size: with_p(masked_sample(*size)),
        lambda chance: with_p(draw_masked(chance)),
        masked_and_mask,
        BAD_MASKING,
        products=A2 + TRAINING,
        differentiable=True,
    ),
    # Compilers draw other seeds than eager code, so these samples drop all or nothing.
    OpInfo(
        "npu_dropout_gen_mask",
        lambda *size: {"size": [7, 50], "p": 1.0},
        lambda chance: {
            "size": draw_mask_shape(chance),
            "p": chance.real(0.3),
            "device": torch.device("cpu"),
        },
        seeded_mask,
        {"prob is -1": {"p": -1.0}},
        products=A2 + TRAINING,
        through=["_dropout_gen_mask_from"],
    ),
    OpInfo(
        "_npu_dropout",
        lambda *size: {"self": matrix(*size), "p": 0.0},
        draw_dropout,
        dropped_and_mask,
        {"prob is 2": {"p": 2.0}},
        products=A2 + TRAINING,
        differentiable=True,
        through=["_apply_dropout"],
    ),
    OpInfo(
        "_dropout",
        lambda *size: {"x": matrix(*size), "p": 0.0},
        lambda chance: dict(zip("xp", draw_dropout(chance).values(), strict=True)),
        lambda x, p: dropped_and_mask(x, p)[0] if x.numel() else x,
        {"prob is 2": {"p": 2.0}},
        products=A2 + TRAINING,
        differentiable=True,
    ),
]
