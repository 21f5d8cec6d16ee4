"""npu_quant_matmul and npu_weight_quant_batchmatmul."""

import itertools

import pytest
import torch
from torch import bfloat16, float16, float32, int8, int32, int64

import npu_emu
from helpers import (
    assert_same,
    assert_within_rounding,
    every_pattern,
    output_of,
    random_scales,
    random_values,
    refused,
    run_python,
    scrambled,
)
from npu_emu.torch_npu import npu_quant_matmul, npu_trans_quant_param, npu_weight_quant_batchmatmul
from reference import int8_linear as reference

pytestmark = pytest.mark.kernel

LAYOUTS = {
    "row-major": lambda x: x,
    "transposed": lambda x: x.mT.contiguous().mT,
    "scrambled": lambda x: scrambled(x, 5),
}
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def agrees(*arguments, **options):
    assert_same(
        npu_quant_matmul(*arguments, **options), reference.npu_quant_matmul(*arguments, **options)
    )


def codes(*shape):
    return random_values(shape, int8)


@pytest.fixture(params=[True, False], ids=["library", "own loop"])
def route(request, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", request.param)


@every_layout
def test_large_products_on_either_route(layout, route):
    for left, right in [
        ((1, 1100), (1100, 1001)),
        ((1030, 65), (65, 67)),
        ((2, 99, 130), (2, 130, 101)),
    ]:
        options = {"pertoken_scale": random_scales(left[-2]), "output_dtype": bfloat16}
        bias = random_scales(2 * right[-1]).view(2, 1, -1) if len(left) == 3 else None
        agrees(codes(*left), layout(codes(*right)), random_scales(right[-1]), bias=bias, **options)


@every_layout
@pytest.mark.parametrize("rows", [1, 3, 4, 7, 16, 64, 65])
def test_a_few_rows_at_every_edge_of_the_vnni_loops(layout, rows, threads):
    for depth, columns in (63, 67), (64, 64), (65, 4171), (217, 129), (4099, 1), (1, 4099):
        agrees(codes(rows, depth), layout(codes(depth, columns)), torch.ones(1), output_dtype=int32)


def test_a_library_that_saturates_is_not_used():
    program = """
import torch
from npu_emu.torch_npu import npu_quant_matmul
x = torch.full((256, 256), 127, dtype=torch.int8)
print(npu_quant_matmul(x, x, torch.ones(1), output_dtype=torch.int32).unique().item())
"""
    assert int(output_of(run_python("-c", program, ONEDNN_MAX_CPU_ISA="AVX2"))) == 256 * 127**2


@every_layout
def test_the_accumulator_at_every_edge_of_the_tiling(layout, threads):
    for m, k, n in [
        *itertools.product([1, 3, 4, 5, 11], [1, 7, 16, 33], [1, 2, 8, 17, 97]),
        (2, 2049, 200), (6, 4113, 100), (515, 40, 70), (1, 300, 8300),
    ]:  # fmt: skip
        agrees(layout(codes(m, k)), layout(codes(k, n)), torch.ones(1), output_dtype=int32)


@every_layout
@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize(("a", "b"), [(-128, -128), (-128, 127), (127, -128), (127, 127)])
def test_the_accumulator_is_exact_at_the_extremes(layout, rows, a, b, route):
    x1, x2 = torch.full((rows, 65535), a, dtype=int8), torch.full((65535, 19), b, dtype=int8)
    product = npu_quant_matmul(x1, layout(x2), torch.ones(1), output_dtype=int32)
    assert_same(product, torch.full((rows, 19), a * b * 65535, dtype=int32))


@pytest.mark.parametrize(
    ("output", "scale_dtype", "per_token", "bias_dtype"),
    [
        *itertools.product([int8, float16], [int64, float32], [False], [None, int32]),
        *itertools.product([float16], [float32], [True], [None, int32, float16, float32]),
        *itertools.product(
            [bfloat16], [float32, bfloat16], [False, True], [None, int32, bfloat16, float32]
        ),
        *itertools.product([int32], [float32, bfloat16], [False], [None, int32]),
    ],
)
@pytest.mark.parametrize("scales", [1, 101])
def test_every_row_of_the_table(output, scale_dtype, per_token, bias_dtype, scales):
    x1, x2 = codes(2, 37, 70), codes(70, 101)
    x1[0, 0] = 0
    scale, offset = random_scales(scales) / -200, random_values((scales,), float32, 150)
    options = {"output_dtype": output, "pertoken_scale": random_scales(37) if per_token else None}
    if bias_dtype:
        options["bias"] = random_values((101,), float32, 900).to(bias_dtype)
    if scale_dtype == int64:
        agrees(x1, x2, npu_trans_quant_param(scale, offset, 1), **options)
        agrees(x1, x2, scale.view(int32).long(), **options)
    else:
        agrees(x1, x2, scale.to(scale_dtype), **options)
    if (output, scale_dtype) == (int8, float32):
        agrees(x1, x2, scale, offset=offset, **options)
        agrees(x1, x2, scale[:1], offset=offset, **options)


def test_a_float32_scale_keeps_ten_mantissa_bits():
    x1, x2 = torch.tensor([[3]], dtype=int8), torch.ones(1, 1, dtype=int8)
    scale = torch.tensor([1 + 0.99 / 1024])
    assert npu_quant_matmul(x1, x2, scale, output_dtype=float16).item() == 3
    assert npu_quant_matmul(x1, x2, scale, pertoken_scale=torch.ones(1), output_dtype=float16) > 3


def test_int8_output_rounds_and_clamps_before_the_offset():
    x1, x2 = torch.ones(1, 1, dtype=int8), torch.tensor([[1, 3, 100]], dtype=int8)
    scale, offset = torch.tensor([0.5, 0.5, 4]), torch.tensor([1.0, 1, -200])
    assert npu_quant_matmul(x1, x2, scale, offset=offset).tolist() == [[1, 3, 55]]


@every_layout
@pytest.mark.parametrize(
    ("left", "right"),
    [((), (3,)), ((2, 1), (3,)), ((1,), (1, 1)), ((2, 1, 3, 2), (2, 1, 1)), ((4,), (4,))],
)
def test_batches_broadcast(layout, left, right):
    options = {"pertoken_scale": random_scales(5), "output_dtype": bfloat16}
    agrees(layout(codes(*left, 5, 9)), layout(codes(*right, 9, 6)), random_scales(6), **options)


@pytest.mark.parametrize("bias_dtype", [int32, float32])
def test_a_bias_per_batch(bias_dtype):
    bias = random_values((3, 1, 6), float32, 900).to(bias_dtype)
    for x1, x2 in (codes(3, 5, 9), codes(9, 6)), (codes(5, 9), codes(3, 9, 6)):
        agrees(x1, x2, random_scales(6), bias=bias, output_dtype=bfloat16)


def test_an_offset_beside_a_packed_scale_is_ignored():
    arguments = codes(5, 9), codes(9, 6), npu_trans_quant_param(torch.ones(6) / 99, torch.ones(6))
    assert_same(
        npu_quant_matmul(*arguments, offset=torch.ones(6) * 9), npu_quant_matmul(*arguments)
    )


def int4_weights(depth, columns):
    """The values as int8, and both packed forms."""
    values = torch.randint(-8, 8, (depth, columns), dtype=int32)
    pack = npu_emu.torch_npu.npu_convert_weight_to_int4pack
    return values.char(), (pack(values), pack(values.t().contiguous()).t())


@pytest.mark.parametrize(("depth", "columns"), [(8, 8), (64, 8), (8, 64), (136, 72)])
def test_int4_gives_the_product_of_the_unpacked_operands(depth, columns):
    x = random_values((5, depth), float16)
    x1, per_token = npu_emu.torch_npu.npu_dynamic_quant(x, dst_type=torch.quint4x2)
    unpacked = torch.from_numpy(reference.unpacked(x1)).char()
    values, packed_forms = int4_weights(depth, columns)
    scale, options = random_scales(columns), {"pertoken_scale": per_token, "output_dtype": float16}
    for x2 in packed_forms:
        expected = reference.npu_quant_matmul(unpacked, values, scale, **options)
        assert_same(npu_quant_matmul(x1, x2, scale, **options), expected)
        exact = reference.weight_quant_product(x, values, scale.half())
        assert_within_rounding(npu_weight_quant_batchmatmul(x, x2, scale.half()), exact, float16)


@pytest.mark.parametrize("dtype", [float16, bfloat16])
@pytest.mark.parametrize("transposed", [False, True])
def test_one_row_meets_each_weight_as_the_device_rounds_it(dtype, transposed):
    """Every code, by every mantissa and by the largest and smallest scales."""
    patterns = every_pattern(dtype)
    patterns = patterns[patterns.isfinite()]
    scales = torch.cat([patterns[(patterns >= 1) & (patterns < 2)], patterns[::97], patterns[-1:]])
    for code in range(-128, 128):
        weight = torch.tensor([[code], [0]], dtype=int8).repeat(1, len(scales))
        weight = LAYOUTS["transposed"](weight) if transposed else weight
        result = npu_weight_quant_batchmatmul(torch.ones(1, 2, dtype=dtype), weight, scales)
        assert result.equal((code * scales.float()).to(dtype)[None])


@pytest.mark.parametrize("dtype", [float16, bfloat16])
@pytest.mark.parametrize("rows", [1, 6, 33])
@pytest.mark.parametrize("group", [0, 64])
def test_weight_only_reads_int4_where_it_lies(dtype, rows, group, threads):
    x, values = random_values((rows, 328), dtype, 1), torch.randint(-8, 8, (328, 1096), dtype=int32)
    scale, offset = random_scales(2 * 6 * 1096, dtype).view(2, 6, 1096)[:, : 6 if group else 1]
    pack = npu_emu.torch_npu.npu_convert_weight_to_int4pack
    for weight in pack(values), scrambled(pack(values), 1), pack(values.t().contiguous()).t():
        for given in None, offset:
            result = npu_weight_quant_batchmatmul(
                x, weight, scale, given, antiquant_group_size=group
            )
            exact = reference.weight_quant_product(x, values.to(int8), scale, given, None, group)
            assert_within_rounding(result, exact, dtype)


def test_int4_forms_that_are_not_emulated():
    words, one = torch.ones(8, 1, dtype=int32), torch.ones(1)
    for arguments in (
        (codes(2, 8), words, one),
        (words[None], words, one),
        (words, words, one[None]),
    ):
        with refused("not emulated", error=NotImplementedError):
            npu_quant_matmul(*arguments, output_dtype=float16)


@npu_emu.product("310p")
def test_weight_only_on_310p_takes_batches_and_any_size():
    for x, weight in [((2, 1, 3, 40), (40, 5)), ((1, 65536), (65536, 2)), ((2, 2), (2, 65536))]:
        arguments = random_values(x, float16, 0.1), codes(*weight), random_scales(1, float16)
        exact = reference.weight_quant_product(*arguments)
        assert_within_rounding(npu_weight_quant_batchmatmul(*arguments), exact, float16)


def test_only_the_stored_innermost_dimension_is_limited():
    tall, one = codes(65536, 2), torch.ones(1)
    agrees(tall, codes(2, 2), one)
    agrees(tall.t(), tall, one, output_dtype=int32)
    for x1, x2 in (tall.t().contiguous(), tall), (tall.t(), tall.t().contiguous().t()):
        with refused("at most 65535"):
            npu_quant_matmul(x1, x2, one)
    with refused("can overflow", error=NotImplementedError):
        npu_quant_matmul(tall.repeat(2, 1).t(), tall.repeat(2, 1), one)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"x1": (3,)}, "x1 has rank 1, expected 2 to 6"),
        ({"x2": (1, 1, 1, 1, 1, 3, 4)}, "x2 has rank 7"),
        ({"x1": (0, 3)}, "not empty"),
        ({"x2": (4, 3)}, r"expected \[K, N\] with K = 3"),
        ({"x1": (2, 2, 3), "x2": (3, 3, 4)}, "broadcast"),
        ({"scale": (1, 4)}, "scale has shape"),
        ({"bias": (1,)}, "bias has shape"),
        ({"x1": (2, 2, 3), "bias": (1, 1, 4)}, r"expected \[2, 1, 4\]"),
        ({"pertoken_scale": (2, 1)}, r"pertoken_scale has shape \[2, 1\], expected \[2\]"),
    ],
)
def test_quant_matmul_bad_shapes(device, shapes, message):
    arguments = {
        name: torch.ones(shape, dtype=int8 if name in ("x1", "x2") else float32, device=device)
        for name, shape in ({"x1": (2, 3), "x2": (3, 4), "scale": (4,)} | shapes).items()
    }
    with refused(f"call aclnnQuantMatmulV5 failed.*161002.*{message}"):
        npu_quant_matmul(**arguments, output_dtype=bfloat16)


@every_layout
@pytest.mark.parametrize(("dtype", "bias_dtype"), [(float16, float16), (bfloat16, float32)])
@pytest.mark.parametrize(
    ("shape", "group"),
    [((1,), 0), ((1, 1), 0), ((45,), 0), ((1, 45), 0), ((10, 45), 32), ((2, 45), 288)],
)
def test_weight_only(layout, dtype, bias_dtype, shape, group):
    weight, scale = layout(codes(300, 45)), (torch.rand(shape) / 50).to(dtype)
    for offset in None, random_values(shape, dtype, 3):
        arguments, options = (weight, scale, offset), {"antiquant_group_size": group}
        # An identity matrix shows the weights themselves, and they are exact.
        shown = npu_weight_quant_batchmatmul(torch.eye(300, dtype=dtype), *arguments, **options)
        assert shown.tolist() == reference.dequantized_weight(*arguments, group).tolist()
        for rows in torch.eye(300, dtype=dtype).split([1, 2, 9, *[32] * 9]):  # another route
            few = npu_weight_quant_batchmatmul(rows, *arguments, **options)
            assert few.tolist() == shown[rows.argmax(1)].tolist()

        x, bias = scrambled(random_values((7, 300), dtype, 1)), random_values((1, 45), bias_dtype)
        actual = npu_weight_quant_batchmatmul(x, *arguments, bias=bias, **options)
        assert_within_rounding(
            actual, reference.weight_quant_product(x, *arguments, bias, group), dtype
        )
        with torch.autocast("cpu"):
            assert_same(
                npu_weight_quant_batchmatmul(x, *arguments, bias=bias[0], **options), actual
            )


@pytest.mark.parametrize(
    ("shapes", "group", "message"),
    [
        ({"x": (1, 2, 64)}, 0, "x has rank 3"),
        ({"x": (2, 63)}, 0, r"expected \[K, N\] with K = 63"),
        ({"weight": (64, 65536)}, 0, "at most 65535"),
        ({"antiquant_scale": (2, 4)}, 0, "antiquant_scale has shape"),
        ({}, 32, r"antiquant_scale has shape \[4\], expected \[2, 4\]"),
        *(({}, group, "a multiple of 32 below K") for group in (-32, 16, 64)),
        ({"antiquant_offset": (1, 4)}, 0, "antiquant_offset has shape"),
        ({"bias": (4, 1)}, 0, "bias has shape"),
    ],
)
def test_weight_only_bad_shapes(shapes, group, message):
    arguments = {
        name: torch.ones(shape, dtype=int8 if name == "weight" else float16)
        for name, shape in (
            {"x": (2, 64), "weight": (64, 4), "antiquant_scale": (4,)} | shapes
        ).items()
    }
    with refused(f"call aclnnWeightQuantBatchMatmulV2 failed.*161002.*{message}"):
        npu_weight_quant_batchmatmul(**arguments, antiquant_group_size=group)


def test_vllm_ascend_7443_a_float16_scale():
    x1, x2, scale = codes(2, 8), codes(8, 4), random_scales(4, float16)
    options = {"pertoken_scale": random_scales(2), "output_dtype": float16}
    with refused(r"Tensor scale not implemented for DT_FLOAT16.*Pass scale.float\(\)"):
        npu_quant_matmul(x1, x2, scale, **options)
    agrees(x1, x2, scale.float(), **options)


@npu_emu.product("310p")
def test_vllm_ascend_14152_a_float16_bias_on_310p():
    arguments = codes(2, 8), codes(8, 4), random_scales(4)
    options = {"pertoken_scale": random_scales(2), "output_dtype": float16}
    with refused(r"Tensor bias .*\[DT_INT32,\].*a5 accept float16.*add it to the result"):
        npu_quant_matmul(*arguments, bias=random_scales(4, float16), **options)
    agrees(*arguments, **options)


def test_vllm_ascend_7039_a_bfloat16_bias():
    arguments = random_values((2, 8), bfloat16), codes(8, 4), random_scales(4, bfloat16)
    bias = random_scales(4, bfloat16)
    with refused(r"Tensor bias not implemented for DT_BFLOAT16.*bias.float\(\) with bfloat16 x"):
        npu_weight_quant_batchmatmul(*arguments, bias=bias)
    actual = npu_weight_quant_batchmatmul(*arguments, bias=bias.float())
    assert_within_rounding(actual, reference.weight_quant_product(*arguments, None, bias), bfloat16)
