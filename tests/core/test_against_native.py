"""Where we agree with torch's own operators, and one test for each place where we do not."""

import pytest
import torch

import npu_emu
from helpers import FLOATS, INF, NAN, assert_same, random_values, refused

pytestmark = pytest.mark.filterwarnings("ignore:.*quantize_per_channel.*deprecated")


def both_quantizers(x, scales, zero_points, dtype=torch.qint8):
    arguments = x, torch.tensor(scales, dtype=torch.float64), torch.tensor(zero_points), 0, dtype
    native = torch.quantize_per_channel(*arguments).int_repr()
    return npu_emu.quantize_per_channel(*arguments).tolist(), native.tolist()


def both_dropouts(x, keep, prob):
    native = torch.ops.aten.native_dropout_backward(x, keep, 1 / (1 - prob))
    return npu_emu.dropout_do_mask(x, npu_emu.pack_mask(keep), prob), native


@pytest.mark.parametrize("dtype", [torch.qint8, torch.quint8, torch.qint32])
def test_quantizers_agree_on_exact_reciprocals_and_even_zero_points(dtype):
    x = torch.randint(-4000, 4000, (3, 500)) / 16
    ours, native = both_quantizers(x, [0.25, 1, 4], [0, 2, 100], dtype)
    assert ours == native


def test_native_multiplies_by_a_reciprocal():
    assert both_quantizers(torch.tensor([757.5]), [15], [0]) == ([50], [51])


def test_some_native_builds_add_the_zero_point_after_rounding():
    ours, native = both_quantizers(torch.tensor([0.5, 1.5, 2.5]), [1] * 3, [1] * 3)
    before, after = [2, 2, 4], [1, 3, 3]
    measured = {"2.9.1+cu128": [after], "2.13.0+cpu": [before], "2.14.1+cu130": [after]}
    assert ours == before
    assert native in measured.get(str(torch.__version__), [before, after])


def test_native_turns_nan_into_the_lowest_code():
    assert both_quantizers(torch.tensor([NAN]), [1], [0], torch.qint32) == ([0], [-(2**31)])


def test_native_quantizes_only_float32():
    arguments = torch.ones(1).half(), torch.ones(1), torch.zeros(1).int(), 0, torch.qint8
    assert npu_emu.quantize_per_channel(*arguments).tolist() == [1]
    with pytest.raises(RuntimeError, match="Float"):
        torch.quantize_per_channel(*arguments)


def test_native_wants_the_zero_point_inside_the_code_range():
    arguments = torch.tensor([-150.0]), torch.ones(1), torch.tensor([200]), 0, torch.qint8
    assert npu_emu.quantize_per_channel(*arguments).tolist() == [50]
    with pytest.raises(RuntimeError, match="zero_point"):
        torch.quantize_per_channel(*arguments)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("prob", [0.5, 0.75])
def test_dropouts_agree_when_the_factor_is_exact(dtype, prob):
    x = random_values((999,), dtype).abs()
    assert_same(*both_dropouts(x, torch.rand(999) < 0.5, prob))


def test_native_dropout_does_not_round_keep():
    ours, native = both_dropouts(torch.tensor([202.0]).bfloat16(), torch.tensor([True]), 0.1)
    assert (ours.item(), native.item()) == (225, 224)


def test_native_dropout_lets_nan_and_signs_through():
    ours, native = both_dropouts(torch.tensor([NAN, INF, -1]), torch.zeros(3, dtype=bool), 0.5)
    assert_same(ours, torch.zeros(3))
    assert native[:2].isnan().all()
    assert native[2].signbit()


def test_native_fill_refuses_a_one_element_vector():
    assert npu_emu.fill_(torch.zeros(2), torch.ones(1)).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="0-dimension"):
        torch.zeros(2).fill_(torch.ones(1))


def test_native_fill_takes_any_rank():
    x = torch.zeros((1,) * 9)
    with refused("rank 9", x):
        npu_emu.fill_(x, 1)
    assert x.fill_(1).item() == 1


def test_native_fill_skips_its_overflow_check_for_one_half_precision_element():
    x = torch.zeros(1, dtype=torch.float16)
    with refused("without overflow", x):
        npu_emu.fill_(x, 7e4)
    assert x.fill_(7e4).item() == INF
