"""The grouped product: its forms, its dtypes and its rules."""

import pytest
import torch
from torch import bfloat16, float16, float32, int8, int32
from torch.utils._pytree import tree_map_only

from helpers import (
    FLOATS,
    assert_all_same,
    assert_same,
    products_that_take,
    random_values,
    refused,
    scrambled,
)
from npu.moe_calls import grouped, grouped_int8, transposed
from npu_emu import torch_npu
from opinfo.fused import assert_close, integers, normal
from opinfo.info import A2, A5, INFERENCE, NONE
from reference import moe


def checked(call):
    results = torch_npu.npu_grouped_matmul(**call)
    assert isinstance(results, list)
    for actual, expected in zip(results, moe.npu_grouped_matmul(**call), strict=True):
        (assert_same if actual.dtype == int32 else assert_close)(actual, expected)
    return results


def scales(*shape, dtype=float32):
    return [((torch.rand(shape) + 0.5) / 100).to(dtype)]


def listed(call):
    """With a tensor for each expert."""
    stacked = {"weight", "bias", "scale", "antiquant_scale", "antiquant_offset"} & set(call)
    return call | {name: list(call[name][0]) for name in stacked}


def float_call(dtype):
    return grouped(dtype, bias=[normal(3, 32, dtype=float32 if dtype == bfloat16 else dtype)])


def scaled_call(dtype, scale_dtype=float32, **changes):
    return grouped(int8, scale=scales(3, 32, dtype=scale_dtype), output_dtype=dtype, **changes)


def weight_only_call(dtype, shape=(3, 32), packed=False, has_offset=True):
    call = float_call(dtype) | {"antiquant_scale": scales(*shape, dtype=dtype)}
    call["weight"] = [random_values(*(((3, 32, 4), int32) if packed else ((3, 32, 32), int8)))]
    return call | ({"antiquant_offset": [3 * normal(*shape, dtype=dtype)]} if has_offset else {})


def int32_bias():
    return [torch.randint(-30000, 30000, (3, 32), dtype=int32)]


def gradient_call(**changes):
    return grouped(x=[transposed(normal(5, 7))], weight=[normal(7, 32)], group_type=2) | changes


CALLS = {
    "float32": lambda: float_call(float32),
    "float16": lambda: float_call(float16),
    "bfloat16": lambda: float_call(bfloat16),
    "int32": lambda: grouped_int8(bias=int32_bias()),
    "scaled": lambda: scaled_call(float16, bias=int32_bias()),
    "per token": lambda: scaled_call(float16, per_token_scale=scales(7), bias=int32_bias()),
    "floating bias": lambda: scaled_call(float16, per_token_scale=scales(7), bias=[normal(3, 32)]),
    "to bfloat16": lambda: scaled_call(bfloat16, bfloat16, per_token_scale=scales(7)),
    "to bfloat16 by float32": lambda: scaled_call(bfloat16),
    "W8A16": lambda: weight_only_call(float16),
    "W8A16 in bfloat16": lambda: weight_only_call(bfloat16),
    "W8A16 without offset": lambda: weight_only_call(float16, has_offset=False),
    "W4A16": lambda: weight_only_call(float16, packed=True),
    "W4A16 in runs": lambda: weight_only_call(bfloat16, (3, 4, 32), packed=True),
}


@pytest.mark.parametrize("kind", CALLS)
def test_each_dtype_in_each_form(kind):
    call = CALLS[kind]()
    checked(call)
    checked(call | {"split_item": 3, "group_list": torch.tensor([3, 4, 0]), "group_list_type": 1})
    assert not checked(call | {"group_list": torch.tensor([0, 1, 4])})[0][4:].any()
    checked(listed(call))
    assert [len(y) for y in checked(listed(call) | {"split_item": 0})] == [2, 0, 5]
    if call["weight"][0].dtype != int32:
        checked(call | {"weight": [transposed(call["weight"][0])]})
    checked(call | {name: [scrambled(call[name][0])] for name in {"bias", "scale"} & set(call)})


def test_a_scale_keeps_all_of_its_bits():
    call = scaled_call(float16)
    (acc,) = checked(grouped_int8(x=call["x"], weight=call["weight"]))
    assert_same(checked(call)[0], (acc.float() * call["scale"][0][[0] * 2 + [2] * 5]).half())


def test_pairs_of_expert_and_size_take_rows_in_their_order():
    pairs = torch.tensor([[2, 3], [0, 2], [1, 0]])
    call = grouped_int8(group_list=pairs, group_list_type=2, bias=int32_bias())
    checked(call)
    checked(scaled_call(float16, per_token_scale=scales(7), group_list=pairs, group_list_type=2))


@pytest.mark.parametrize("group_list", [None, torch.tensor([2, 2, 7])])
def test_several_inputs_are_concatenated(group_list):
    x = [normal(rows, 32) for rows in (2, 0, 5)]
    checked(listed(float_call(float16)) | {"x": x, "group_list": group_list})


def test_products_without_groups_have_their_own_shapes():
    call = {"x": [normal(2, 3, 4), normal(5, 6)], "weight": [normal(4, 7), normal(6, 8)]}
    checked(call | {"bias": [normal(7), normal(8)], "split_item": 0, "group_type": -1})


@pytest.mark.parametrize("dtype", FLOATS)
def test_types_0_and_2_make_the_gradients(dtype):
    call, dy = grouped(dtype, depth=24), normal(7, 32, dtype=dtype)
    x, weight = (call[name][0].double().requires_grad_() for name in ("x", "weight"))
    torch.cat([x[:2] @ weight[0], x[2:] @ weight[2]]).backward(dy.double())
    (dx,) = checked(call | {"x": [dy], "weight": [call["weight"][0].mT]})
    (dw,) = checked(call | {"x": [call["x"][0].t()], "weight": [dy], "group_type": 2})
    assert_close(dx, x.grad.to(dtype))
    assert_close(dw, weight.grad.to(dtype))
    assert not dw[1].any()


def test_it_has_no_gradient_of_its_own():
    call = grouped(float32)
    call["weight"][0].requires_grad_()
    (y,) = torch_npu.npu_grouped_matmul(**call)
    with pytest.raises(RuntimeError, match="npu_grouped_matmul"):
        y.sum().backward()


@pytest.mark.parametrize("split_item", range(4))
def test_a_python_list_of_totals_needs_no_group_type(split_item):
    call = listed(grouped(split_item=split_item))
    expected = checked(call)
    call |= {"group_list": [2, 2, 7], "group_type": None}
    assert_all_same(torch_npu.npu_grouped_matmul(**call), expected)
    assert_all_same(torch.ops.npu_emu.npu_grouped_matmul.List(**call), expected)


def on_meta(call):
    return tree_map_only(torch.Tensor, lambda x: x.to("meta"), call)


def test_one_result_has_a_size_without_values():
    for call in gradient_call(), *(make() for make in CALLS.values()):
        (meta,), (y,) = torch_npu.npu_grouped_matmul(**on_meta(call)), checked(call)
        assert (meta.shape, meta.dtype) == (y.shape, y.dtype)


def test_one_x_with_a_list_of_weights_needs_the_groups_values():
    with pytest.raises(NotImplementedError, match="a list of weights with one x"):
        torch_npu.npu_grouped_matmul(**on_meta(listed(float_call(float16))))


@pytest.mark.usefixtures("fresh_compiler")
def test_it_compiles_once_for_any_rows_and_groups():
    def product(call):
        return torch_npu.npu_grouped_matmul(**call)

    compiled = torch.compile(product, fullgraph=True, dynamic=True, backend="aot_eager")
    call = float_call(float16)
    assert_all_same(compiled(call), product(call))
    call |= {"x": [normal(9, 32)], "group_list": torch.tensor([1, 5, 9])}
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_all_same(compiled(call), product(call))


def many(count):
    return grouped(weight=[normal(count, 32, 16)], group_list=torch.full([count], 7))


RULES = [
    (grouped(), A2 + INFERENCE),
    (float_call(float16), A2 + INFERENCE),
    (grouped(tuning_config=[3]), A2 + INFERENCE),
    (grouped(weight=[transposed(normal(3, 32, 32))]), A2 + INFERENCE),
    (grouped(width=24), A2),
    (grouped(float32), A2),
    (grouped(bfloat16), A2),
    (listed(grouped()), A2),
    (grouped_int8(), A2),
    (weight_only_call(float16), A2),
    (gradient_call(), A2),
    (grouped(torch.float64), NONE),
    (grouped(float16, float32), NONE),
    (grouped(float16, int8), NONE),
    (grouped(bfloat16, bias=[normal(3, 32, dtype=bfloat16)]), A5),
    (grouped(bias=[torch.ones(3, 32)]), A5),
    (grouped(bias=[normal(3, 31)]), NONE),
    (grouped(scale=scales(3, 32)), NONE),
    (scaled_call(float16, float16), NONE),
    (scaled_call(float16, bfloat16), NONE),
    (scaled_call(float16, per_token_scale=scales(6)), NONE),
    (scaled_call(float16, offset=scales(3, 32)), NONE),
    (grouped(activation_input=[normal(7, 32)]), NONE),
    (grouped(group_type=None), NONE),
    (grouped(group_type=1), NONE),
    (grouped(group_type=-1), NONE),
    (grouped(split_item=0), NONE),
    (grouped(split_item=4), NONE),
    (grouped(group_list=None), NONE),
    (grouped(group_list=integers([2, 2, 7])), NONE),
    (grouped(group_list=torch.tensor([2, 7])), NONE),
    (grouped(group_list=torch.tensor([[0, 2], [1, 0], [2, 5]]), group_list_type=2), NONE),
    (listed(grouped(split_item=0, group_list=torch.tensor([2, 0, 5]), group_list_type=1)), NONE),
    (grouped(x=[normal(7, 31)]), NONE),
    (grouped(weight=[normal(32, 32), normal(32, 16), normal(32, 32)]), NONE),
    (grouped(weight=[normal(32, 32), normal(32, 32, dtype=float32), normal(32, 32)]), NONE),
    (grouped(x=[]), NONE),
    (grouped(weight=[]), NONE),
    (grouped(x=[transposed(normal(7, 32))]), NONE),
    (grouped(x=[normal(32, 1).t()], group_list=torch.tensor([0, 1, 1])), A2 + INFERENCE),
    (gradient_call(x=[normal(5, 7)]), NONE),
    (gradient_call(x=[normal(1, 7)]), A2),
    (gradient_call(bias=[normal(3, 32)]), NONE),
    (many(1024), A2 + INFERENCE),
    (many(1025), A5),
    (listed(many(128)), A2),
    (listed(many(129)), A5),
    (grouped(depth=65535, width=2), A2),
    (grouped(depth=65536, width=2), A5),
    (grouped(depth=2, width=65536), A5),
]


@pytest.mark.parametrize(("call", "products"), RULES)
def test_a_rule(call, products):
    assert products_that_take(torch_npu.npu_grouped_matmul, **call) == products


@pytest.mark.parametrize(
    ("group_list", "group_list_type"),
    [
        ([2, 2, 8], 0),
        ([3, 2, 7], 0),
        ([-1, 2, 7], 0),
        ([2, 2, 4], 1),
        ([2, -1, 4], 1),
        ([2**63 - 1, 2**63 - 1, 4], 1),
        ([[0, 2], [3, 1], [1, 1]], 2),
        ([[0, 2], [-1, 1], [1, 1]], 2),
    ],
)
def test_groups_out_of_bounds_are_our_own_error(group_list, group_list_type):
    call = grouped_int8(group_list=torch.tensor(group_list), group_list_type=group_list_type)
    with refused("group_list") as caught:
        torch_npu.npu_grouped_matmul(**call)
    assert "161002" not in str(caught.value)


def test_groups_that_contradict_a_list_of_x():
    call = listed(grouped()) | {"x": [normal(rows, 32) for rows in (2, 1, 4)]}
    with refused("group_list gives 3 rows to expert 0"):
        torch_npu.npu_grouped_matmul(**call | {"group_list": torch.tensor([3, 3, 7])})


@pytest.mark.parametrize(
    "call",
    [
        grouped(int8, depth=0),
        grouped(int8, scale=[torch.ones(3, 32, dtype=torch.int64)]),
        grouped(act_type=1),
        grouped(x_dtype=torch_npu.int4),
    ],
)
def test_what_is_not_emulated_is_no_refusal(call):
    with refused("not emulated", error=NotImplementedError):
        torch_npu.npu_grouped_matmul(**call)
