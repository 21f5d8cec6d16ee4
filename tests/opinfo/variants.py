"""Operators that are another form of one that has a reference, and the grouped product."""

from dataclasses import dataclass, fields, replace

import torch

from helpers import assert_same
from reference import moe as reference

from . import attention, npu, transformer
from .fused import Fused, assert_close, draw_exactly, draw_half, draw_values, normal
from .info import A2, ALL, INFERENCE, OpInfo, matrix
from .moe import draw_groups

WHOLES = {info.name: info for info in (*npu.OPINFOS, *transformer.OPINFOS, *attention.OPINFOS)}


@dataclass(frozen=True)
class Variant(OpInfo):
    def expect(self, call):
        return self.reference(call)


def variant(name, of, respelled=(), **extras):
    """`extras` are the arguments that the other operator's sample leaves at their defaults.

    `respelled` names those that the sample has, but that this form spells in another way.
    """
    whole = WHOLES[of]

    def sample(rows, columns):
        call = whole.sample(rows, columns)
        return call | {
            name: value for name, value in extras.items() if name not in call or name in respelled
        }

    def draw(chance):
        chance.spoiled = not chance.on_a2  # a sample is legal only there
        return sample(chance.randint(3, 9), chance.choice([32, 64]))

    def as_whole(call):
        usual = whole.sample(5, 24)
        return whole.expect(usual | {name: call[name] for name in usual if name not in respelled})

    own = {"name": name, "sample": sample, "draw": draw, "reference": as_whole}
    shared = {field.name: getattr(whole, field.name) for field in fields(OpInfo)}
    return Variant(**shared | own | {"through": ()})


def workspace(name, of):
    """It takes the call of the other operator, checks nothing, and returns a token."""
    return replace(
        variant(name, of),
        reference=lambda _: [torch.zeros(1, dtype=torch.uint8)],
        compare=assert_same,
        bad_calls={},
        products=ALL,
    )


def grouped_sample(rows, columns):
    return {
        "x": [normal(rows, columns)],
        "weight": [normal(2, columns, 32)],
        "group_list": torch.tensor([rows] * 2),  # totals in any order, for the tests of vmap
        "split_item": 2,
        "group_type": 0,
    }


def draw_grouped(chance):
    (sizes, rows), depth, dtype = draw_groups(chance), chance.choice([16, 48]), draw_half(chance)
    return {
        "x": [draw_values(chance, [rows, depth], dtype).contiguous()],
        "weight": [draw_values(chance, [len(sizes), depth, 32], dtype)],
        "group_list": draw_exactly(chance, sizes.cumsum(0)),
        "split_item": chance.integer(2),
        "group_type": 0,
    }


def grouped(name, sample, draw, expect, **options):
    bad_calls = {"split_item is 4": {"split_item": 4}, "weight has": {"weight": [normal(2, 3, 32)]}}
    options |= {"compare": assert_close, "checks_values": True}
    return Fused(name, sample, draw, expect, bad_calls, A2 + INFERENCE, **options)


def copy(name, *arguments, **options):
    def sample(rows, columns):
        return {argument: matrix(rows, columns) for argument in arguments}

    def draw(chance):
        return {argument: chance.tensor(chance.shape(), torch.float32) for argument in arguments}

    return OpInfo(name, sample, draw, lambda first, *_: first, {}, made_of_aten=True, **options)


OPINFOS = [
    variant("fast_gelu", "npu_fast_gelu"),
    # Only stored programs call these six.
    variant("_npu_anti_quant", "npu_anti_quant", offset=None, dst_dtype=torch.float16),
    variant(
        "_npu_dynamic_quant",
        "npu_dynamic_quant",
        smooth_scales=None,
        dst_type=torch.int8,
        int4=True,
        respelled=["dst_type"],
    ),
    variant("_npu_format_cast", "npu_format_cast"),
    variant("_npu_trans_quant_param", "npu_trans_quant_param"),
    variant(
        "_npu_quant_matmul",
        "npu_quant_matmul",
        offset=None,
        pertoken_scale=None,
        bias=None,
        output_dtype=torch.int8,
    ),
    variant(
        "_npu_weight_quant_batchmatmul",
        "npu_weight_quant_batchmatmul",
        antiquant_offset=None,
        bias=None,
        antiquant_group_size=0,
    ),
    grouped(
        "npu_grouped_matmul",
        grouped_sample,
        draw_grouped,
        reference.npu_grouped_matmul,
        through=["_grouped_matmul"],
    ),
    grouped(
        "npu_grouped_matmul.List",
        lambda *size: grouped_sample(*size) | {"group_list": [1, 2]},
        lambda chance: (
            draw_grouped(chance)
            | {
                "group_list": [1],
                "weight": [normal(1, 16, 32)],
                "x": [normal(chance.randint(1, 9), 16)],
            }
        ),
        lambda group_list, **call: reference.npu_grouped_matmul(
            group_list=torch.tensor(group_list), **call
        ),
    ),
    workspace(
        "_npu_fused_infer_attention_score_get_max_workspace", "npu_fused_infer_attention_score"
    ),
    workspace("_npu_paged_attention_get_workspace", "_npu_paged_attention"),
    copy("_opaque_copy", "x"),
    copy("_written_cache", "written", "cache", "tokens"),
]
