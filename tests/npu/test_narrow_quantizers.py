"""950's quantizers and casts: the published examples, and every code, 16-bit input and tie."""

import io

import numpy as np
import pytest
import torch
from torch import bfloat16, float8_e4m3fn, float8_e5m2, float16, float32, int8, uint8

import npu_emu
from helpers import (
    CHANNEL_LAYOUTS,
    FLOATS,
    INF,
    NAN,
    assert_all_same,
    assert_same,
    every_pattern,
    random_scales,
    refused,
    with_neighbours,
)
from npu_emu import torch_npu
from opinfo.info import A5, ALL
from reference import narrow_floats as reference
from reference.narrow_floats import (
    E1M2,
    E2M1,
    E4M3,
    E5M2,
    FLOAT4,
    FLOAT8,
    HIF8,
    LARGEST,
    OF_TORCH,
    values_of,
)
from reference.numerics import float_result, floats

OF_8_BITS = *FLOAT8, HIF8
ONE = torch.ones(1)


@pytest.fixture(autouse=True)
def on_950(known_state):
    npu_emu.set_product("950")


def every_code(kind):
    return torch.arange(256, dtype=uint8).view(OF_TORCH.get(kind, uint8))


def hard_inputs(kind):
    """Every 16-bit value, and in float32 both sides of every value and of every tie."""
    values = np.unique(np.abs(values_of(every_code(kind), kind)))
    values = values[np.isfinite(values)]
    values = np.append(values, values[-1] + (values[-1] - values[-2]) * (1 + (kind == HIF8)))
    points = torch.tensor([*values, *(values[1:] + values[:-1]) / 2, INF, 3e38])
    near = with_neighbours(torch.cat([points, -points]))
    return every_pattern(float16), every_pattern(bfloat16), near


@pytest.mark.kernel
@pytest.mark.parametrize("kind", OF_8_BITS)
@pytest.mark.parametrize("div_mode", [True, False])
def test_the_encoder_is_exact(kind, div_mode):
    for x in hard_inputs(kind):
        actual = torch_npu.npu_quantize(x, ONE.to(x.dtype), None, kind, -1, div_mode)
        assert_same(actual, reference.enc(floats(x), kind))


@pytest.mark.kernel
@pytest.mark.parametrize("kind", [*OF_8_BITS, *FLOAT4])
def test_the_casts_are_exact(kind):
    for x in hard_inputs(kind):
        assert_same(torch_npu.npu_dtype_cast(x, kind), reference.cast(x, kind))
    for dtype in FLOATS:
        expected = float_result(values_of(every_code(kind), kind).astype(np.float32), dtype)
        assert_same(torch_npu.npu_dtype_cast(every_code(kind), dtype, kind), expected)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", [*FLOAT8, *FLOAT4])
@pytest.mark.parametrize("axis", [0, 1])
def test_mx_rounds_every_input_once(kind, axis):
    """A block that starts with the format's largest value has the scale 1, if nothing is larger."""
    for x in hard_inputs(kind):
        blocks = torch.stack([torch.full_like(x, LARGEST[kind]), x], axis)
        for mode in ["rint", "round", "floor"] if kind in FLOAT4 else ["rint"]:
            options = {"axis": axis, "dst_type": kind, "round_mode": mode}
            expected = reference.npu_dynamic_mx_quant(blocks, **options)
            assert_all_same(torch_npu.npu_dynamic_mx_quant(blocks, **options), expected)


@pytest.mark.kernel
@pytest.mark.parametrize(("kind", "algorithm"), [(E4M3, 0), (E4M3, 1), (E5M2, 1), (E1M2, 0)])
def test_the_shared_scale_on_both_sides_of_every_step(kind, algorithm):
    powers = 2.0 ** torch.arange(-149, 128, dtype=torch.float64)
    peaks = with_neighbours(torch.cat([powers, powers * LARGEST[kind]]))
    x = torch.stack([peaks, peaks * -0.3], 1)
    options = {"dst_type": kind, "scale_alg": algorithm}
    expected = reference.npu_dynamic_mx_quant(x, **options)
    assert_all_same(torch_npu.npu_dynamic_mx_quant(x, **options), expected)


@pytest.mark.parametrize(
    ("kind", "algorithm"), [(E4M3, 0), (E4M3, 1), (E5M2, 0), (E5M2, 1), (E2M1, 0)]
)
def test_mx_blocks_are_torchaos(kind, algorithm, threads):
    from torchao.prototype.mx_formats.mx_tensor import ScaleCalculationMode, to_mx

    x = (torch.randn(300, 512) * torch.randn(300, 1).mul(9).exp()).bfloat16()
    mode = ScaleCalculationMode.RCEIL if algorithm else ScaleCalculationMode.FLOOR
    scales, codes = to_mx(x, OF_TORCH.get(kind, torch.float4_e2m1fn_x2), 32, mode)
    y, scale = torch_npu.npu_dynamic_mx_quant(x, dst_type=kind, scale_alg=algorithm)
    assert_same(y.view(uint8), codes.view(uint8))
    assert_same(scale.flatten(1), scales.view(uint8))


@pytest.mark.kernel
@pytest.mark.parametrize(("shape", "axis"), CHANNEL_LAYOUTS)
def test_quantize_walks_every_layout(shape, axis, threads):
    scales, zero_points = random_scales(shape[axis]), torch.randn(shape[axis])
    for x in torch.randn(shape) * 90, torch.randn(shape[::-1]).permute(*range(len(shape))[::-1]):
        for kind in E4M3, HIF8, int8:
            actual = torch_npu.npu_quantize(x, scales, zero_points, kind, axis)
            assert_same(actual, reference.quantize(x, scales, zero_points, kind, axis))


@pytest.mark.kernel
@pytest.mark.parametrize("kind", [*OF_8_BITS, int8])
def test_dynamic_quant_of_hard_rows(kind):
    x, smooth = every_pattern(bfloat16).view(-1, 64)[:, :45], random_scales(45, bfloat16)
    x = torch.cat([x, torch.zeros(1, 45, dtype=bfloat16)])
    actual = torch_npu.npu_dynamic_quant(x, smooth_scales=smooth, dst_type=kind, dst_type_max=56)
    largest = 56 if kind == HIF8 else None
    assert_all_same(actual, reference.dynamic_quant(floats(x) * floats(smooth), kind, largest))


def same_values(carrier, expected, kind=None):
    assert_same(
        *(float_result(np.float32(v), float32) for v in (values_of(carrier, kind), expected))
    )


@pytest.mark.parametrize(
    ("kind", "encoded", "cast"),
    [
        (E4M3, [1, 16, 448, 448, -448, 0, -0.0], [1, 16, NAN, NAN, NAN, NAN, -0.0]),
        (E5M2, [1, 16, 448, 57344, -57344, 0, -0.0], [1, 16, 448, INF, -INF, NAN, -0.0]),
        (HIF8, [1.125, 16, 512, 32768, -32768, 0, 0], [1.125, 16, 512, INF, -INF, NAN, 0]),
    ],
)
def test_the_two_conversions(kind, encoded, cast):
    x = torch.tensor([1.0625, 17, 465, 100000, -INF, NAN, -1e-9])
    same_values(torch_npu.npu_quantize(x, ONE, None, kind), encoded, kind)
    same_values(torch_npu.npu_dtype_cast(x, kind), cast, kind)


def test_the_codes_of_the_formats():
    codes = torch.tensor([0x01, 0x08, 0x10, 0x18, 0x29, 0x6E, 0x7E], dtype=uint8)
    values = [2**-22, 1, 2, 0.5, 9, 32768, 2**-15]
    assert torch_npu.npu_dtype_cast(codes, float32, HIF8).tolist() == values
    assert torch_npu.npu_dtype_cast(torch.tensor([1.0, -6]), E2M1).tolist() == [0xF2]
    same_values(torch_npu.npu_dtype_cast(torch.tensor([2.505, NAN]), E2M1), [2, 0], E2M1)
    same_values(torch_npu.npu_dynamic_mx_quant(torch.tensor([2.505, 6]))[0], [3, 6], E2M1)


def test_the_static_examples():
    x, scale, zero_point = torch.tensor([1.0, 35, 1000]), 2 * ONE, ONE / 4
    codes = npu_emu.quantize(x, scale, zero_point, float8_e4m3fn)
    same_values(codes, [0.75, 18, 448])
    assert npu_emu.dequantize(codes, scale, zero_point).tolist() == [1, 35.5, 895.5]
    same_values(torch_npu.npu_quantize(x, scale, zero_point, E4M3, 0, False), [2.25, 72, 448])
    hif8 = torch.tensor([0x08, 0x29], dtype=uint8)
    for told in None, HIF8:
        assert torch_npu.npu_anti_quant(hif8, scale, offset=ONE, src_dtype=told).tolist() == [4, 20]
    assert torch_npu.npu_anti_quant(codes, ONE * 200).tolist() == [150, 3600, INF]
    with refused("src_dtype is torch.float8_e5m2, but x holds torch.float8_e4m3fn"):
        torch_npu.npu_anti_quant(codes, scale, src_dtype=E5M2)
    with refused("another axis.*not emulated", error=NotImplementedError):
        torch_npu.npu_anti_quant(codes.expand(3, 3), torch.ones(3, 1))


def test_the_dynamic_examples():
    assert torch_npu.npu_dynamic_quant(torch.tensor([[11, 22]]).half())[0].tolist() == [[63, 127]]
    with npu_emu.product("a2"):
        assert torch_npu.npu_dynamic_quant(torch.tensor([[11, 22]]).half())[0][0, 0] == 64
    x = torch.tensor([[1, -3, 7]]).half()
    for (y, scale), expected, step in (
        (torch_npu.npu_dynamic_quant(x, dst_type=E4M3), [64, -192, 448], 1 / 64),
        (torch_npu.npu_dynamic_block_quant(x, dst_type=E4M3), [64, -192, 448], 1 / 64),
        (
            torch_npu.npu_dynamic_block_quant(x, dst_type=E4M3, min_scale=128),
            [128, -384, 448],
            1 / 128,
        ),
    ):
        same_values(y, [expected])
        assert scale.item() == pytest.approx(step, rel=2e-7)
    with refused("expected 'round'"):
        torch_npu.npu_dynamic_block_quant(x, dst_type=HIF8)
    with refused("not implemented for DT_FLOAT,"):
        torch_npu.npu_dynamic_quant(x.float())
    with refused("dst_type_max is 40000"):
        torch_npu.npu_dynamic_quant(x, dst_type=HIF8, dst_type_max=40000)


@pytest.mark.parametrize(
    ("options", "values", "byte"),
    [
        ({"dst_type": E4M3}, [64, -160, 320, 448], 121),
        ({"dst_type": E4M3, "scale_alg": 1}, [32, -80, 160, 240], 122),
        ({}, [1, -2, 4, 6], 127),
        ({"round_mode": "round"}, [1, -3, 6, 6], 127),
        ({"round_mode": "floor"}, [1, -3, 4, 6], 127),
        ({"dst_type": E1M2}, [0.25, -0.5, 1.25, 1.75], 129),
    ],
)
def test_the_mx_examples(options, values, byte):
    y, scale = torch_npu.npu_dynamic_mx_quant(torch.tensor([[1, -2.5, 5, 7.5]]), **options)
    kind = options.get("dst_type", E2M1)
    same_values(y, [values], kind)
    assert scale.tolist() == [[[byte, 0]]]
    back = torch_npu.npu_anti_mx_quant(y, scale, src_type=kind)
    assert_same(back, torch.tensor([values]).bfloat16() * 2.0 ** (byte - 127))


@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.parametrize("dtype", [float8_e4m3fn, float8_e5m2, HIF8])
def test_quantize_compiled_and_exported(dtype):
    class Quantizer(torch.nn.Module):
        def forward(self, x, scales):
            if dtype == HIF8:
                return torch_npu.npu_quantize(x * 2, scales, None, dtype, 1)
            return torch.ops.npu_emu.quantize(x * 2, scales, None, dtype, 1)

    inputs, saved = (torch.randn(5, 40) * 300, random_scales(40)), io.BytesIO()
    torch.export.save(torch.export.export(Quantizer(), inputs).run_decompositions(), saved)
    expected = reference.quantize(inputs[0] * 2, inputs[1], None, dtype, 1)
    for run in torch.compile(Quantizer(), fullgraph=True), torch.export.load(saved).module():
        assert_same(run(*inputs), expected)
        with npu_emu.product("a2"), pytest.raises(RuntimeError, match="atlas_a5 accepts"):
            run(*inputs)


HALVES = torch.ones(2, 64, dtype=float16)
NEW_FORMATS = {
    "quantize": lambda: npu_emu.quantize(HALVES, ONE.half(), dtype=float8_e5m2),
    "float32 zero points": lambda: npu_emu.quantize(HALVES, ONE.half(), ONE),
    "dividing": lambda: torch_npu.npu_quantize(HALVES, ONE.half(), None, HIF8),
    "multiplying": lambda: torch_npu.npu_quantize(HALVES, ONE.half(), None, E4M3, -1, False),
    "anti_quant": lambda: torch_npu.npu_anti_quant(every_code(HIF8), ONE),
    "dynamic_quant": lambda: torch_npu.npu_dynamic_quant(HALVES, dst_type=float8_e4m3fn),
    "block_quant": lambda: torch_npu.npu_dynamic_block_quant(HALVES, dst_type=E5M2),
    "mx_quant": lambda: torch_npu.npu_dynamic_mx_quant(HALVES),
    "cast": lambda: torch_npu.npu_dtype_cast(HALVES, HIF8),
    "cast back": lambda: torch_npu.npu_dtype_cast(every_code(E4M3), float16),
}


@pytest.mark.parametrize("name", NEW_FORMATS)
def test_the_other_products_refuse_and_name_950(name):
    NEW_FORMATS[name]()
    for product in set(ALL) - set(A5):
        with npu_emu.product(product), refused("^call aclnn.*atlas_a5") as caught:
            NEW_FORMATS[name]()
        assert caught.type is RuntimeError


def test_an_ordinary_cast_is_to():
    x = torch.randn(3, requires_grad=True)
    torch_npu.npu_dtype_cast(x, torch_npu.bfloat16).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]
    with npu_emu.product("310p"):
        assert_same(torch_npu.npu_dtype_cast(x, int8), x.to(int8))
        with refused("aclnnCast.*bfloat16"):
            torch_npu.npu_dtype_cast(x, bfloat16)


def test_the_gradient_of_a_narrow_cast_is_not_emulated():
    codes = torch_npu.npu_dtype_cast(torch.ones(2, requires_grad=True), E4M3)
    with refused("gradient of npu_dtype_cast is not emulated", error=NotImplementedError):
        torch_npu.npu_dtype_cast(codes, float32).sum().backward()


def test_another_dtype_of_another_function_is_not_emulated():
    with refused("self is float64.*not emulated", error=NotImplementedError):
        torch_npu.npu_swiglu(torch.ones(2, 4).double())
    with refused("not emulated", error=NotImplementedError):
        npu_emu.fake_quantize(HALVES, ONE, dtype=float8_e4m3fn)


def test_dropout_multiplies_and_its_backward_does_not():
    x = torch.tensor([1.0, -1, INF, NAN]).bfloat16().repeat(64).requires_grad_()
    y, mask = torch_npu._npu_dropout(x, 0.1)
    kept = npu_emu.unpack_mask(mask, x.shape)
    assert_same(y[~kept & (x == -1)][:1], -torch.zeros(1).bfloat16())
    assert y[~kept & ~x.isfinite()].isnan().all()
    gradient = torch.randn_like(x)
    assert_same(
        torch.autograd.grad(y, x, gradient)[0], npu_emu.dropout_do_mask(gradient, mask, 0.1)
    )
    assert torch_npu._npu_dropout(torch.full((64,), 90.0).bfloat16(), 0.1)[0].max() == 100
