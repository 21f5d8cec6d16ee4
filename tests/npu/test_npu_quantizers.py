"""npu_quantize, npu_anti_quant, npu_dynamic_quant and npu_trans_quant_param."""

import pytest
import torch
from torch import bfloat16, float16, float32, int8, int32, quint4x2

import npu_emu
from helpers import (
    FLOATS,
    INF,
    NAN,
    TAIL_LENGTHS,
    assert_same,
    every_pattern,
    random_scales,
    random_values,
    refused,
    scrambled,
    shape_of_rank,
    with_neighbours,
)
from npu_emu import torch_npu
from reference import core
from reference import int8_linear as reference

pytestmark = pytest.mark.kernel


def quantize_agrees(*arguments):
    assert_same(torch_npu.npu_quantize(*arguments, False), reference.npu_quantize(*arguments))


def dynamic_agrees(x, **options):
    expected = reference.npu_dynamic_quant(
        x, **options, on_310p=npu_emu.get_product() == "atlas_inference"
    )
    for pair in zip(torch_npu.npu_dynamic_quant(x, **options), expected, strict=True):
        assert_same(*pair)


def test_div_mode_is_quantize():
    arguments = random_values((5, 9), float32), random_scales(9), None
    assert_same(torch_npu.npu_quantize(*arguments, torch.qint32), core.quantize(*arguments, int32))


@pytest.mark.parametrize("dtype", [int8, torch.qint8, int32, quint4x2])
@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize(("scale", "zero_point"), [(1, 0), (0.1, 0.5), (-3, 1.25)])
def test_quantize_patterns_and_ties(source, dtype, scale, zero_point):
    ties = with_neighbours((torch.arange(-200, 200) + 0.5 - zero_point) / scale)
    x = ties if source == float32 else every_pattern(source)
    quantize_agrees(x, *torch.tensor([[scale], [zero_point]], dtype=source), dtype, -1)


@pytest.mark.parametrize("dtype", [int8, int32])
@pytest.mark.parametrize("axis", [-2, -1, 0, 1, 7])
def test_quantize_axes_and_tails(dtype, axis, threads):
    for shape in (3, 5, 8), (2, 3, 40), (7, 37, 264), (3, 701, 56):
        x, channels = scrambled(random_values(shape, float16, 6)), shape[min(axis, -1)]
        scales, zero_points = (
            random_scales(channels, float16),
            random_values((channels,), float16, 2),
        )
        quantize_agrees(x, scales, zero_points, dtype, axis)
        broadcast = (1, channels, 1) if axis == -2 else (1, 1, channels)
        quantize_agrees(x, scales.view(broadcast), zero_points.view(broadcast), dtype, axis)


def test_int4_is_packed_from_the_low_bits():
    x = torch.tensor([1.0, 2, 3, 4, -1, 100, -100, NAN])
    packed = torch_npu.npu_quantize(x, torch.ones(1), None, quint4x2, -1, False)
    assert packed.tolist() == [0x087F4321]
    assert torch_npu.npu_anti_quant(packed, torch.ones(1), src_dtype=quint4x2).tolist() == [
        1,
        2,
        3,
        4,
        -1,
        7,
        -8,
        0,
    ]


@pytest.mark.parametrize("source", [int8, int32])
@pytest.mark.parametrize("parameters", [float32, bfloat16])
@pytest.mark.parametrize("dtype", [float16, bfloat16])
def test_anti_quant(source, parameters, dtype, threads):
    for shape in *map(shape_of_rank, range(1, 9)), (0, 3), (301, 33), (1001, 75):
        x = scrambled(random_values(shape, source))
        for count in 1, shape[-1] * (8 if source == int32 else 1):
            scale = -random_scales(count, parameters)
            for offset in None, random_values((count,), parameters, 3).round():
                actual = torch_npu.npu_anti_quant(x, scale, offset=offset, dst_dtype=dtype)
                assert_same(actual, reference.npu_anti_quant(x, scale, offset, dtype))


@pytest.mark.parametrize("dtype", [float16, bfloat16])
@pytest.mark.parametrize("dst_type", [int8, quint4x2])
def test_dynamic_quant_on_a2(dtype, dst_type, threads):
    dynamic_agrees(every_pattern(dtype).view(-1, 64), dst_type=dst_type)
    dynamic_agrees(every_pattern(dtype).view(64, -1).t(), dst_type=dst_type)
    for length in 0, *TAIL_LENGTHS:
        if dst_type == int8 or length % 8 == 0:
            x = scrambled(random_values((2, 3, length), dtype), length)
            dynamic_agrees(x, dst_type=dst_type, smooth_scales=random_scales(length, dtype))


def test_dynamic_quant_on_310p(threads):
    x = random_values((64, 2, 512), float16)
    on_a2, _ = torch_npu.npu_dynamic_quant(x)
    with npu_emu.product("310p"):
        dynamic_agrees(x)
        dynamic_agrees(every_pattern(float16).view(-1, 32))
        dynamic_agrees(every_pattern(float16).view(64, -1).t())
        assert 0.002 < (torch_npu.npu_dynamic_quant(x)[0] != on_a2).float().mean() < 0.03


@pytest.mark.parametrize(("product", "tie"), [("a2", 2), ("310p", 3)])
def test_dynamic_quant_ties_and_zero_rows_also_compiled(product, tie, fresh_compiler):
    x = torch.zeros(2, 32, dtype=float16)
    x[0, :2] = torch.tensor([127, 2.5])
    compiled = torch.compile(torch_npu.npu_dynamic_quant, fullgraph=True, backend="aot_eager")
    compiled(x)
    with npu_emu.product(product):
        for y, scale in torch_npu.npu_dynamic_quant(x), compiled(x):
            assert y.tolist() == [[127, tie] + [0] * 30, [0] * 32]
            assert scale.tolist() == [1, 0]


@pytest.mark.parametrize("mode", [0, 1])
def test_trans_quant_param(mode):
    ties = 1 + (torch.arange(8) + 0.5) / 1024
    scale = torch.cat([with_neighbours(ties), -ties, torch.tensor([0, INF, NAN, 3.4028e38])])
    offset = torch.cat([torch.tensor([NAN, 300, -300]), torch.arange(-24, 25) + 0.5])
    for arguments in (
        (scale, None),
        (scale[None], offset),
        (scale[:1], offset),
        (scale, offset[1:2]),
    ):
        assert_same(
            torch_npu.npu_trans_quant_param(*arguments, mode),
            reference.npu_trans_quant_param(*arguments, mode),
        )


def test_rounding_flushes_a_subnormal_scale_and_truncating_keeps_it():
    scale = torch.tensor([0x007FFFFF, 0x00800000, 0x00002000 - 2**31]).int().view(torch.float32)
    for mode, expected in (0, [0x007FE000, 0x00800000, 0x80002000]), (1, [0, 0x00800000, 2**31]):
        assert (torch_npu.npu_trans_quant_param(scale, None, mode) % 2**32).tolist() == expected
    assert_same(
        torch_npu.npu_trans_quant_param(scale, None, None), torch_npu.npu_trans_quant_param(scale)
    )


def test_dynamic_quant_has_the_name_that_devices_log():
    with refused("call aclnnDynamicQuantV2 failed"):
        torch_npu.npu_dynamic_quant(torch.ones(2, 32))


def test_the_packed_bits():
    packed = torch_npu.npu_trans_quant_param(torch.tensor([-1.9999]), torch.tensor([-2.0]))
    assert packed.item() == 1 << 46 | 0b111111110 << 37 | 0xBFFFE000


def multiply(x, scales, zero_points=None, dtype=int8, axis=-1):
    return torch_npu.npu_quantize(x, scales, zero_points, dtype, axis, False)


ones = torch.ones


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("product", "call", "message"),
    [
        ("a2", lambda: multiply(ones(()), ones(1)), "input has rank 0"),
        ("a2", lambda: multiply(ones(2, 3, 4), ones(2), axis=-3), "axis is -3"),
        ("a2", lambda: multiply(ones(4), ones(1), axis=-2), "axis is -2"),
        ("310p", lambda: multiply(ones(2, 4), ones(2), axis=-2), "axis is -2.*a5 accept it"),
        ("a2", lambda: multiply(ones(2, 4), ones(2)), r"scales has shape \[2\]"),
        ("a2", lambda: multiply(ones(4, 4), ones(4, 1)), r"expected \[1, 4\]"),
        ("a2", lambda: multiply(ones(2, 4), ones(4), ones(1)), "zero_points has shape"),
        ("a2", lambda: multiply(ones(12), ones(1), dtype=quint4x2), "divides by 8"),
        ("a2", lambda: torch_npu.npu_anti_quant(ones(2).int(), ones(2)), r"\[1\] or \[16\]"),
        ("a2", lambda: torch_npu.npu_anti_quant(ones(2).char(), ones(2), offset=ones(1)), "offset"),
        ("a2", lambda: torch_npu.npu_dynamic_quant(ones(8).half()), "rank 1, expected 2 to 8"),
        ("a2", lambda: torch_npu.npu_dynamic_quant(ones(2, 4).half(), dst_type=quint4x2), "by 8"),
        (
            "a2",
            lambda: torch_npu.npu_dynamic_quant(ones(2, 4).half(), smooth_scales=ones(1).half()),
            "smooth_scales has shape",
        ),
        ("310p", lambda: torch_npu.npu_dynamic_quant(ones(2, 48).half()), "multiple of 32"),
        ("910", lambda: torch_npu.npu_dynamic_quant(ones(2, 48).half()), "multiple of 32"),
        ("a2", lambda: torch_npu.npu_trans_quant_param(ones(2, 2)), "scale has shape"),
        ("a2", lambda: torch_npu.npu_trans_quant_param(ones(2), ones(3)), "offset has shape"),
        ("a2", lambda: torch_npu.npu_trans_quant_param(ones(2), None, 2), "round_mode is 2"),
    ],
)
def test_bad_arguments(device, product, call, message):
    with torch.device(device), npu_emu.product(product), refused(f"161002.*{message}"):
        call()
