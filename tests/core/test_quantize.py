import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import npu_emu
from helpers import (
    CHANNEL_LAYOUTS,
    CODES,
    FLOATS,
    INF,
    NAN,
    TAIL_LENGTHS,
    assert_same,
    every_pattern,
    random_scales,
    random_values,
    random_zero_points,
    refused,
    scrambled,
    shape_of_rank,
    with_neighbours,
)
from reference import core as reference

pytestmark = pytest.mark.kernel


def agrees(*arguments):
    codes = npu_emu.quantize(*arguments)
    assert codes.is_contiguous()
    assert_same(codes, reference.quantize(*arguments))


def per_tensor(scale, zero_point):
    zero_points = None if zero_point is None else torch.tensor([zero_point], dtype=torch.int32)
    return torch.tensor([scale], dtype=torch.float32), zero_points


@pytest.mark.parametrize(
    ("x", "scale", "zero_point", "dtype", "expected"),
    [
        ([0.5, 1.5, 2.5], 1, 1, torch.int8, [2, 2, 4]),
        ([757.5], 15, None, torch.int8, [50]),
        ([0.49999997], 1, None, torch.int8, [0]),
        ([INF, -INF, NAN, 2.0**32], 1, 133, torch.uint8, [255, 0, 0, 255]),
        ([3e9, -3e9, NAN], 1, None, torch.int32, [2**31 - 1, -(2**31), 0]),
        ([4, -7.5], -3, 10, torch.int32, [9, 12]),
        ([1.0, -1.0, 0.0], 0, 5, torch.int8, [127, -128, 0]),
    ],
)
def test_worked_examples(x, scale, zero_point, dtype, expected):
    codes = npu_emu.quantize(torch.tensor(x), *per_tensor(scale, zero_point), dtype)
    assert_same(codes, torch.tensor(expected, dtype=dtype))


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("parameters", [(1, None), (0.1, 3), (-7, -100), (1e-6, 1), (0, 0)])
def test_every_16_bit_pattern(source, dtype, parameters):
    agrees(every_pattern(source), *per_tensor(*parameters), dtype)


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("scale", [1, 0.1, 3, 15, 1 / 7, -0.3])
@pytest.mark.parametrize("zero_point", [None, 1, -128, 2**24 + 1])
def test_at_and_beside_ties_and_limits(dtype, scale, zero_point):
    limits = torch.tensor([2.0**15, 2.0**16, 2.0**23, 2.0**24, 2.0**31, 2.0**32])
    targets = torch.cat([torch.arange(-400, 400) + 0.5, limits, -limits])
    agrees(with_neighbours(targets * scale), *per_tensor(scale, zero_point), dtype)


def hard_channels():
    """Scales and zero points on both sides of each condition of the guarded multiplication."""
    edges = torch.tensor([2.0**-149, 2.0**-126, 2.0**-112, 2.0**-111, 3e38, 0, INF, NAN, 1, -0.5])
    signs = torch.randn(118).sign()
    scales = torch.cat([edges, signs * 2 ** (torch.rand(118) * 40 - 30)])
    zero_points = torch.randint(-256, 257, (128,)).float()
    zero_points[10:20] = torch.tensor([256, -256, 258, -258, 0.5, -0.25, 2**-9, 4096, INF, NAN])
    return scales, zero_points


def whole(zero_points):
    return zero_points.nan_to_num(0, 0).int()


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
@pytest.mark.parametrize("has_fractions", [False, True])
def test_both_sides_of_every_tie_for_many_scales(dtype, has_fractions):
    """One value in 32 is near a tie, or the block would be divided for its neighbour's sake."""
    scales, zero_points = hard_channels()
    zero_points = whole(zero_points)
    if has_fractions:  # only bfloat16 zero points may have them
        scales, zero_points = scales.bfloat16(), (zero_points * torch.rand(128)).bfloat16()
    ties = torch.arange(256, dtype=torch.float64) + torch.iinfo(dtype).min - 0.5
    rows, columns = torch.meshgrid(torch.arange(128), torch.arange(256), indexing="ij")
    for units in [*(half / 2 for half in range(-6, 7)), -10, -9, -8, -5, 5, 7, 8, 9]:
        targets = (ties[:, None] + torch.full((32,), 0.3)).repeat(128, 1, 1)
        targets[rows, columns, rows % 32] = ties + units / 65536
        x = ((targets.flatten(1) - zero_points[:, None]) * scales[:, None]).float()
        x = x.bfloat16() if has_fractions else x
        agrees(x, scales, zero_points, dtype, 0)
        agrees(x.t().contiguous(), scales, zero_points, dtype, 1)


@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16])
def test_every_16_bit_pattern_for_many_scales(source):
    scales, zero_points = hard_channels()
    x = every_pattern(source).expand(128, -1).contiguous()
    agrees(x, scales, whole(zero_points), torch.int8, 0)
    agrees(x.t().contiguous(), scales, whole(zero_points), torch.uint8, 1)
    if source == torch.bfloat16:  # the only dtype whose zero points may have a fraction
        agrees(x, scales.to(source), zero_points.to(source), torch.int8, 0)


@pytest.mark.parametrize(("shape", "axis"), [((41, 2500), 1), ((9, 67, 49), 1), ((3, 70001), 0)])
def test_stretches_of_ties_between_other_values(shape, axis, threads):
    x = random_values(shape, torch.float32).flatten()
    for start, length in zip(range(0, x.numel(), 1999), range(1, 1999, 37), strict=False):
        x[start : start + length] = x[start : start + length].round() + 0.5
    agrees(
        x.view(shape), torch.ones(shape[axis]), random_zero_points(shape[axis]), torch.int8, axis
    )


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("source", FLOATS)
def test_every_tail_length_writes_only_its_own_elements(source, dtype):
    for length in TAIL_LENGTHS:
        x = random_values((length + 1,), source)[1:]
        arguments = x, random_scales(length), random_zero_points(length), dtype, 0
        padded = torch.full((length + 66,), 77, dtype=dtype)
        expected = padded.clone()
        expected[33:-33] = reference.quantize(*arguments)
        npu_emu.quantize(*arguments, out=padded[33:-33])
        assert_same(padded, expected)


@pytest.mark.parametrize(("shape", "axis"), CHANNEL_LAYOUTS)
@pytest.mark.parametrize("source", FLOATS)
def test_channel_layouts(shape, axis, source, threads):
    parameters = random_scales(shape[axis]), random_zero_points(shape[axis])
    agrees(random_values(shape, source), *parameters, torch.int8, axis)


@pytest.mark.parametrize("rank", range(1, 9))
def test_every_axis_with_scrambled_strides(rank):
    shape = shape_of_rank(rank)
    for axis in range(-rank, rank):
        x = scrambled(random_values(shape, torch.float32), axis)
        scales = scrambled(random_scales(shape[axis]), axis)
        arguments = x, scales, scrambled(random_zero_points(shape[axis])), torch.int8, axis
        agrees(*arguments)
        out = scrambled(torch.zeros(shape, dtype=torch.int8), axis + 100)
        assert npu_emu.quantize(*arguments, out=out) is out
        assert_same(out, reference.quantize(*arguments))


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((333, 275), (1, 0)),
        ((512, 128), (1, 0)),
        ((3, 70, 19, 23), (0, 2, 3, 1)),
        ((2, 1, 40, 50), (0, 1, 3, 2)),
        ((5, 3, 1, 37), (0, 2, 3, 1)),
        ((4, 5, 6, 7), (2, 3, 0, 1)),
        ((4, 5, 6, 7), (3, 2, 1, 0)),
        ((4, 5, 6, 7), (1, 0, 2, 3)),
    ],
)
def test_transposed_and_channels_last(shape, order, dtype, threads):
    x = torch.empty_permuted(shape, order).copy_(random_values(shape, torch.float32))
    agrees(x, random_scales(1), None, dtype)
    for axis in range(-1, len(shape) - 1):
        agrees(x, random_scales(shape[axis]), random_zero_points(shape[axis]), dtype, axis)


@given(data=st.data(), source=st.sampled_from(FLOATS), dtype=st.sampled_from(CODES))
def test_arbitrary_values(data, source, dtype):
    def draw(count, elements):
        return torch.tensor(data.draw(st.lists(elements, min_size=count, max_size=count)))

    shape = data.draw(st.lists(st.integers(1, 5), min_size=1, max_size=3).map(torch.Size))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    x = draw(shape.numel(), st.floats(width=32)).to(source).view(shape)
    zero_points = draw(shape[axis], st.integers(-(2**31), 2**31 - 1)).int()
    agrees(x, draw(shape[axis], st.floats(width=32)), zero_points, dtype, axis)


@pytest.mark.parametrize(
    ("scale_dtype", "zero_point_dtype"),
    [(torch.float16, torch.int8), (torch.float32, torch.uint8), (torch.bfloat16, torch.bfloat16)],
)
def test_parameter_dtypes(scale_dtype, zero_point_dtype):
    x = random_values((9, 50), torch.bfloat16)
    agrees(x, random_scales(50, scale_dtype), random_values((50,), zero_point_dtype), torch.int32)


@pytest.mark.parametrize(("shape", "channels"), [((0, 3), 3), ((3, 0), 0), ((0,), 1)])
def test_empty(shape, channels):
    agrees(torch.empty(shape), torch.ones(channels))


def test_one_scale_ignores_the_axis():
    agrees(random_values((4, 5), torch.float32), torch.tensor([0.3]), None, torch.int8, 99)


@pytest.mark.parametrize(
    ("alias", "dtype"), [*zip([torch.qint8, torch.quint8, torch.qint32], CODES, strict=True)]
)
def test_per_channel_takes_what_torch_observers_give(alias, dtype):
    x, scales = random_values((6, 40), torch.float32), torch.rand(6, dtype=torch.float64)
    zero_points = random_zero_points(6)
    codes = npu_emu.quantize_per_channel(x, scales, zero_points.long(), 0, alias)
    assert_same(codes, reference.quantize(x, scales.float(), zero_points, dtype, 0))


def test_per_channel_refuses_a_zero_point_that_narrowing_would_change():
    with refused("zero_points has a value outside int32"):
        npu_emu.quantize_per_channel(
            torch.ones(1), torch.ones(1), torch.tensor([2**32]), 0, torch.int8
        )


def test_codes_need_no_gradient():
    assert not npu_emu.quantize(torch.ones(2, requires_grad=True), torch.ones(1)).requires_grad


def test_out_moves_the_version_counter():
    out = torch.zeros(2, dtype=torch.int8)
    npu_emu.quantize(torch.ones(2), torch.ones(1), out=out)
    assert out._version > 0


def test_out_may_interleave_its_dimensions():
    out = torch.zeros(8, dtype=torch.int8).as_strided((2, 3), (3, 2))
    x = random_values((2, 3), torch.float32)
    assert_same(npu_emu.quantize(x, torch.ones(1), out=out), reference.quantize(x, torch.ones(1)))


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("x", "scales", "zero_points", "axis", "message"),
    [
        ((), (1,), None, 0, "x has rank 0, expected 1 to 8"),
        ((1,) * 9, (1,), None, 0, "x has rank 9, expected 1 to 8"),
        ((2, 3), (), None, 1, "scales has rank 0, expected 1"),
        ((2, 3), (1, 3), None, 1, "scales has rank 2, expected 1"),
        ((2, 3), (2,), None, 1, "scales has length 2, expected 1 or 3"),
        ((2, 3), (0,), None, 1, "scales has length 0, expected 1 or 3"),
        ((2, 3), (3,), (1,), 1, r"zero_points has shape \[1\], expected \[3\]"),
        ((2, 3), (3,), None, 2, "axis is 2, expected -2 to 1"),
        ((2, 3), (2,), None, -3, "axis is -3, expected -2 to 1"),
    ],
)
def test_bad_shapes(device, x, scales, zero_points, axis, message):
    with torch.device(device):
        out = torch.ones(x, dtype=torch.int8)
        zero_points = zero_points and torch.zeros(zero_points, dtype=torch.int32)
        arguments = torch.zeros(x), torch.ones(scales), zero_points, torch.int8, axis
    for destination in None, out:
        with refused(f"call aclnnQuantize failed, error code is 161002 .*{message}", out):
            npu_emu.quantize(*arguments, out=destination)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (torch.ones(3, 2, dtype=torch.int8), r"161002.*out has shape \[3, 2\], expected \[2, 3\]"),
        (torch.ones(2, 3, dtype=torch.uint8), "161002.*out has dtype DT_UINT8, expected DT_INT8"),
        (torch.ones(3, dtype=torch.int8).expand(2, 3), "^quantize: .*do not overlap"),
        (torch.ones(9, dtype=torch.int8).as_strided((2, 3), (4, 2)), "^quantize: .*do not overlap"),
    ],
)
def test_bad_out(out, message):
    with refused(message, out):
        npu_emu.quantize(torch.zeros(2, 3), torch.ones(3), out=out)
