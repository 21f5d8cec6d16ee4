"""The functions for floats of 8 and 4 bits.

The samples hold bytes, because torch's own checks cannot compute with float8.
"""

import torch
from torch import bfloat16, float16, float32, int8, uint8

from helpers import FLOATS, assert_same, scrambled
from reference import narrow_floats as reference
from reference.narrow_floats import E2M1, E4M3, FLOAT4, FLOAT8, HIF8, OF_TORCH

from .fused import Fused, normal, sometimes
from .info import A2, A5


def random_codes(kind, *shape):
    """Of values near 1."""
    return reference.enc(torch.randn(shape).numpy(), kind)


def mx_scales(*shape):
    return torch.randint(124, 130, (*shape, 2), dtype=uint8)


def draw_bytes(chance, shape, kind):
    """Any code, NaN too."""
    codes = scrambled(torch.randint(256, shape, dtype=uint8), chance.random())
    return codes.view(OF_TORCH.get(kind, uint8))


def draw_spread(chance, shape, *dtypes):
    return chance.tensor(shape, *dtypes, spread=chance.choice([1, 60, 9000]))


def draw_blocks(chance):
    has_all = chance.product in A5
    kind = chance.choice([int8, *FLOAT8, HIF8]) if has_all else int8
    shape = [chance.choice([1, 3, 70]), chance.choice([1, 33, 130, 300])]
    return {
        "x": draw_spread(chance, chance.choice([[], [2]]) + shape, *FLOATS[0 if has_all else 1 :]),
        "min_scale": chance.choice([0.0, 0.0, 3.0]),
        "round_mode": "round" if kind == HIF8 else "rint",
        "dst_type": kind,
        "row_block_size": chance.integer(chance.choice([1, 64, 512]) if has_all else 1),
        "col_block_size": chance.integer(chance.choice([64, 192, 256]) if has_all else 128),
        "dst_type_max": chance.choice([0.0, 15.0, 224.0]) if kind == HIF8 else 0.0,
    }


def draw_mx(chance):
    kind, dtype = chance.choice(FLOAT8 + FLOAT4), chance.choice(FLOATS)
    shape = [chance.choice([1, 2, 33, 70]) for _ in range(chance.randint(0, 2))]
    shape.append(chance.choice([2, 34, 130, *[1, 65] * (kind in FLOAT8)]))
    return {
        "input": draw_spread(chance, shape, dtype),
        "axis": chance.integer(chance.randrange(-len(shape), len(shape))),
        "round_mode": chance.choice(["rint", *["round", "floor"] * (kind in FLOAT4)]),
        "dst_type": kind,
        "block_size": chance.integer(32 if dtype == float32 else chance.choice([32, 64, 96])),
        "scale_alg": chance.integer(chance.randrange(2) if kind in FLOAT8 else 0),
    }


def anti_mx_sample(rows, columns):
    codes = random_codes(E2M1, rows, 16 * columns)
    return {"x": codes, "mxscale": mx_scales(rows, columns // 4), "src_type": E2M1}


def draw_anti_mx(chance):
    kind = chance.choice(FLOAT8 + FLOAT4)
    rows, length = chance.choice([[], [3], [2, 2]]), chance.choice([1, 17, 32, 65])
    pairs = -(-length * (2 if kind in FLOAT4 else 1) // 64)
    return {
        "x": draw_bytes(chance, [*rows, length], kind),
        "mxscale": draw_bytes(chance, [*rows, pairs + chance.spoils(), 2], uint8),
        "axis": chance.integer(-1),
        "dst_type": chance.dtype(*FLOATS),
        "src_type": kind,
    }


def draw_cast(chance):
    kind = chance.choice([*FLOAT8, HIF8, *FLOAT4])
    shape = [chance.randint(1, 3), chance.choice([2, 34, 70])]
    if chance.random() < 0.5:
        return {"self": draw_spread(chance, shape, *FLOATS), "dtype": kind}
    call = {"self": draw_bytes(chance, shape, kind), "dtype": chance.dtype(*FLOATS)}
    return call | ({} if kind in FLOAT8 else {"input_dtype": kind})


def experts_sample(rows, columns):
    """The sums are exact, and the sigmoid of such a large gate is 1."""
    x, weight = torch.randint(4, 8, (rows, columns)), torch.randint(4, 8, (2, columns, 6))
    return {
        "x": reference.enc(x.numpy(), HIF8),
        "weight": [reference.enc(weight.numpy(), HIF8)],
        "weight_scale": [2.0 ** torch.randint(2, (2, 6))],
        "x_scale": torch.ones(rows),
        "group_list": torch.tensor([1, rows - 1]),
        "group_list_type": 1,
        **dict.fromkeys(["quant_dtype", "x_dtype", "weight_dtype"], HIF8),
    }


def draw_experts(chance):
    call = experts_sample(chance.randint(1, 5), chance.choice([8, 70]))
    call |= sometimes(chance, group_list=torch.tensor([1, 1]), group_list_type=0)
    return call | {"quant_dtype": chance.dtype(HIF8), "quant_mode": chance.integer(0)}


def assert_same_but_for_nan(actual, expected):
    """torch's own casts give other bits for NaN."""
    assert_same(*(x.where(~x.isnan(), 1) for x in (actual, expected)))


def narrow(name, sample, draw, bad_calls, **options):
    options = {"products": A5, "compare": assert_same, "costly": False} | options
    return Fused(name, sample, draw, getattr(reference, name), bad_calls, **options)


OPINFOS = [
    narrow(
        "npu_dynamic_block_quant",
        lambda rows, columns: {"x": normal(rows, 16 * columns)},
        draw_blocks,
        {
            "x has rank 1": {"x": normal(8)},
            "min_scale is -1": {"min_scale": -1.0},
            "round_mode is 'round', expected 'rint'": {"round_mode": "round"},
            "dst_type_max is 15": {"dst_type_max": 15.0},
            "128 columns is not emulated": {"col_block_size": 64},
            "atlas_a5 accepts float8_e4m3fn": {"dst_type": E4M3},
        },
        products=A2,
    ),
    narrow(
        "npu_dynamic_mx_quant",
        lambda rows, columns: {"input": normal(rows, 8 * columns, dtype=bfloat16)},
        draw_mx,
        {
            "axis is 2": {"axis": 2},
            "even last dimension": {"input": normal(2, 3)},
            "input has rank 8": {"input": normal(*[2] * 8)},
            "round_mode is 'floor'": {"round_mode": "floor", "dst_type": E4M3},
            "round_mode is 'ceil'": {"round_mode": "ceil"},
            "scale_alg is 1": {"scale_alg": 1},
            "scale_alg is 2": {"scale_alg": 2, "dst_type": E4M3},
            "scale_alg is 3": {"scale_alg": 3},
            "block_size is 48": {"block_size": 48},
            "block_size is 1056": {"block_size": 1056},
            "32 for float32": {"block_size": 64, "input": torch.ones(2, 64)},
            "DT_HIFLOAT8": {"dst_type": HIF8},
            "scale_alg 2 is not emulated": {"scale_alg": 2},
            "dst_type_max is not emulated": {"dst_type_max": 6.0},
            "max_low_bound is not emulated": {"max_low_bound": 1.0},
            "e2m1fn_x2, which is not emulated": {"dst_type": torch.float4_e2m1fn_x2},
        },
    ),
    narrow(
        "npu_anti_mx_quant",
        anti_mx_sample,
        draw_anti_mx,
        {
            "axis is 0": {"axis": 0},
            r"expected \[5, 6, 2\]": {"mxscale": mx_scales(5, 5)},
            "src_type not implemented for DT_FLOAT8_E4M3FN": {"src_type": E4M3},
        },
        compare=assert_same_but_for_nan,
    ),
    narrow(
        "npu_dtype_cast",
        lambda *size: {"self": normal(*size, dtype=float16), "dtype": E2M1},
        draw_cast,
        {
            "even last dimension": {"self": normal(3)},
            "aclnnCast.*DT_FLOAT8_E5M2": {"self": random_codes(E4M3, 2), "dtype": FLOAT8[1]},
            "aclnnCast.*DT_INT32": {"self": torch.ones(2).int()},
            "aclnnCast.*DT_FLOAT8_E8M0": {"dtype": reference.E8M0},
            "float4_e2m1fn_x2, which is not emulated": {"self": random_codes(E4M3, 2)},
            "int4.*not emulated": {"dtype": 285},
        },
        through=["_npu_dtype_cast"],
        checks_values=True,
    ),
    narrow(
        "npu_grouped_matmul_swiglu_quant_v2",
        experts_sample,
        draw_experts,
        {
            "quant_mode is 2": {"quant_mode": 2},
            "dequant_mode is 2": {"dequant_mode": 2},
            "group_list_type is 2": {"group_list_type": 2},
            "quant_dtype not implemented for DT_INT8": {"quant_dtype": int8},
            "sizes of at most 5": {"group_list": torch.tensor([3, 3])},
            "is bfloat16, which is not emulated": {"dequant_dtype": bfloat16},
            "bias is not emulated": {"bias": normal(6)},
        },
        checks_values=True,
        costly=True,
    ),
]
