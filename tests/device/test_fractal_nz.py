"""The rules for the weights of products: FRACTAL_NZ, and strides.

An option cannot be unset, and a warning comes once, so this file runs itself to judge the formats.
"""

import json
import warnings
from functools import partial

import pytest
import torch
import torch_npu
from torch import float16, int8, nn

import npu_emu
from helpers import assert_same, output_of, random_values, refused, run_python
from npu.moe_calls import (
    grouped,
    grouped_int8,
    on_device,
    sample,
    transposed,
)
from opinfo.fused import assert_close, normal


def nz(x):
    return torch_npu.npu_format_cast(x.npu(), 29)


def for_a2(weight):
    return nz(weight.contiguous())


def for_310p(weight):
    return nz(weight.mT.contiguous()).mT


plain = torch.Tensor.npu


def w8a8(recipe, depth=32, width=16, x=plain, per_token=False):
    return torch_npu.npu_quant_matmul(
        x(random_values((4, depth), int8)),
        recipe(random_values((depth, width), int8)),
        torch.full([width], 0.01).npu(),
        pertoken_scale=torch.ones(4).npu() if per_token else None,
        output_dtype=float16,
    )


def w8a16(recipe, group_size=0, packed=False):
    weight = random_values((64, 2), torch.int32) if packed else random_values((64, 16), int8)
    scale = normal(2 if group_size else 1, 16).npu()
    return torch_npu.npu_weight_quant_batchmatmul(
        normal(4, 64).npu(), recipe(weight), scale, antiquant_group_size=group_size
    )


def experts(recipe, make=grouped, **changes):
    call = make(**changes)
    return torch_npu.npu_grouped_matmul(**on_device(call) | {"weight": [recipe(*call["weight"])]})[
        0
    ]


def linear(x, weight):
    return nn.functional.linear(x, weight.t())


def floating(function, recipe, depth, width):
    return function(normal(4, depth).npu(), recipe(normal(depth, width)))


def fused_experts(recipe):
    call = sample("npu_grouped_matmul_swiglu_quant")
    call = on_device(call) | {"weight": recipe(call["weight"])}
    return torch_npu.npu_grouped_matmul_swiglu_quant(**call)[0]


QUANT, WEIGHT_ONLY = "aclnnQuantMatmulWeightNz", "aclnnWeightQuantBatchMatmul"
EXPERTS, MATMUL = "aclnnGroupedMatmulWeightNz", "aclnnMatmulWeightNz"
GRADIENT = {"x": [transposed(normal(5, 32))], "weight": [normal(32, 32)], "group_type": 2}

# A call of a recipe, that recipe, and the device call that refuses it on each product.
CASES = {
    "A2's recipe": (w8a8, for_a2, {"a2": None, "310p": QUANT}),
    "310P's recipe": (w8a8, for_310p, {"a2": None, "310p": None}),
    "a parameter": (w8a8, lambda w: nn.Parameter(for_a2(w), False).data[:], {"310p": QUANT}),
    "K of 1": (partial(w8a8, depth=1), for_310p, {"a2": QUANT, "310p": QUANT}),
    "N of 1": (partial(w8a8, width=1), for_310p, {"a2": QUANT, "310p": QUANT}),
    "x1 per token": (partial(w8a8, x=nz, per_token=True), for_310p, {"a2": None, "310p": None}),
    "experts": (partial(experts, depth=16, width=16), for_a2, {"a2": None, "310p": None}),
    "24 rows": (partial(experts, depth=24), for_a2, {"a2": EXPERTS, "310p": None}),
    "24 columns": (partial(experts, width=24), for_a2, {"a2": EXPERTS}),
    "int8 experts": (partial(experts, make=grouped_int8, depth=16), for_a2, {"a2": None}),
    "16 int8 columns": (partial(experts, make=grouped_int8, width=16), for_a2, {"a2": EXPERTS}),
    "16 stored rows": (partial(experts, make=grouped_int8, width=16), for_310p, {"a2": None}),
    "16 stored columns": (partial(experts, make=grouped_int8, depth=16), for_310p, {"a2": EXPERTS}),
    "group_type 2": (partial(experts, **GRADIENT), for_a2, {"a2": EXPERTS}),
    "W8A16": (w8a16, for_a2, {"a2": None, "310p": None}),
    "W8A16 in groups": (partial(w8a16, group_size=32), for_a2, {"a2": WEIGHT_ONLY, "310p": None}),
    "W4A16 in groups": (partial(w8a16, group_size=32, packed=True), for_a2, {"a2": None}),
}
CASES |= {
    f"{function.__name__} of {depth} by {width}": (
        partial(floating, function, depth=depth, width=width),
        for_a2,
        {"a2": MATMUL if 1 in (depth, width) else None, "310p": None},
    )
    for function in (torch.matmul, torch.mm, linear)
    for depth, width in [(1, 16), (16, 1), (2, 3)]
}


def outcome(call, recipe):
    """A refusal's words, or None once the values are known to be those of a plain weight."""
    torch.manual_seed(0)
    expected = call(plain).cpu()
    torch.manual_seed(0)
    try:
        assert_close(call(recipe).cpu(), expected)
    except RuntimeError as error:
        return str(error)
    return None


def warnings_of(function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function()
    return [str(warning.message) for warning in caught]


def outcomes(product):
    with npu_emu.product(product):
        return {name: outcome(*case[:2]) for name, case in CASES.items() if product in case[2]}


def judge():
    seen = {"310p": outcomes("310p"), "format at first": torch_npu.get_npu_format(nz(normal(2, 2)))}
    for attempt in "first", "again":
        seen[attempt] = warnings_of(lambda: seen.update(lenient=outcomes("a2")))
    early = for_a2(normal(1, 16))
    torch.npu.config.allow_internal_format = True
    return seen | {
        "a2": outcomes("a2"),
        "format later": torch_npu.get_npu_format(early),
        "fused": [warnings_of(partial(fused_experts, recipe)) for recipe in (nz, plain, plain)],
    }


@pytest.fixture(scope="module")
def seen():
    return json.loads(output_of(run_python(__file__, NPU_EMU_PRODUCT="a2")))


def test_the_rules_of_fractal_nz(seen):
    for name, (_, _, refusers) in CASES.items():
        for product, device_call in refusers.items():
            message = seen[product][name]
            assert (message is None) == (device_call is None), (name, product, message)
            assert message is None or message.startswith(f"call {device_call}")


def test_a2_only_warns_until_internal_formats_are_allowed(seen):
    assert set(seen["lenient"].values()) == {None}
    assert seen["first"]
    assert all("allow_internal_format" in warning for warning in seen["first"])
    assert seen["again"] == []
    assert (seen["format at first"], seen["format later"]) == (2, 29)


def test_the_fused_product_warns_once_of_a_plain_weight(seen):
    counts = [sum("FRACTAL_NZ" in str(one) for one in caught) for caught in seen["fused"]]
    assert counts == [0, 1, 0]


def test_310p_refuses_a2s_recipe_with_the_one_that_works():
    with npu_emu.product("310p"), refused(r"npu_format_cast\(.*29\)\.t\(\)") as caught:
        w8a8(for_a2)
    assert all(token in str(caught.value) for token in (QUANT, "transpose_x2", "E69999"))


def test_310p_needs_scales_per_token_for_an_input_in_fractal_nz():
    w8a8(for_310p, x=nz)
    with npu_emu.product("310p"), refused("pertoken_scale"):
        w8a8(for_310p, x=nz)


@pytest.mark.filterwarnings("error")
def test_cpu_tensors_meet_no_rule_of_formats():
    npu, ones = npu_emu.torch_npu, torch.ones(4, 1, dtype=int8)
    with npu_emu.product("310p"):
        y = npu.npu_quant_matmul(ones.t(), npu.npu_format_cast(ones, 29), torch.ones(1))
    assert y.item() == 4


@pytest.mark.parametrize("product", ["a2", "310p"])
@pytest.mark.parametrize(
    ("view_x", "view_weight", "reason"),
    [
        (lambda x: x[:, :32], lambda w: w[:32], "contiguous"),
        (lambda x: x[::2], lambda w: w, "contiguous"),
        (lambda x: x, lambda w: w[:, :16], "contiguous"),
        (lambda x: x, lambda w: transposed(w)[:, ::2], "contiguous"),
        (lambda x: x[:0], lambda w: w, "empty"),
        (lambda x: x, lambda w: w[:, :0], "empty"),
        (lambda x: x[1:], lambda w: w, None),
        (transposed, transposed, None),
    ],
)
def test_the_weight_only_product_takes_whole_matrices(product, view_x, view_weight, reason):
    def multiply(x, weight, scale):
        return npu_emu.torch_npu.npu_weight_quant_batchmatmul(view_x(x), view_weight(weight), scale)

    operands = normal(4, 64), random_values((64, 32), int8), normal(1)
    with npu_emu.product(product):
        expected = multiply(*operands)
        if reason is None:
            assert_same(multiply(*on_device(operands)).cpu(), expected)
        else:
            with refused(f"^call {WEIGHT_ONLY}.*{reason}"):
                multiply(*on_device(operands))


if __name__ == "__main__":
    print(json.dumps(judge()))
