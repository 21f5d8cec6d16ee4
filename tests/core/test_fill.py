import itertools

import numpy as np
import pytest
import torch

import npu_emu
from helpers import (
    CODES,
    FLOATS,
    INF,
    NAN,
    TAIL_LENGTHS,
    assert_same,
    every_pattern,
    refused,
    scrambled,
    shape_of_rank,
)
from reference.numerics import array

pytestmark = pytest.mark.kernel

ONE_PER_WIDTH = [torch.uint8, torch.float16, torch.float32, torch.int64, torch.complex128]
DTYPES = [
    *FLOATS,
    *CODES,
    torch.float64,
    torch.int16,
    torch.int64,
    torch.bool,
    torch.complex64,
    torch.complex128,
]


def distinct_bytes(dtype):
    return torch.arange(1, dtype.itemsize + 1, dtype=torch.uint8).view(dtype)


def fills_only_the_view(view):
    """Compares the whole storage with what NumPy's fill makes of a copy of it."""
    storage = torch.empty(0, dtype=view.dtype).set_(view.untyped_storage())
    expected, value = storage.clone(), distinct_bytes(view.dtype)
    array(expected.as_strided(view.shape, view.stride(), view.storage_offset()))[...] = array(
        value
    )[0]
    assert npu_emu.fill_(view, value) is view
    assert_same(storage, expected)


@pytest.mark.parametrize("dtype", ONE_PER_WIDTH)
def test_every_length_and_alignment(dtype):
    for length, offset in itertools.product([0, *TAIL_LENGTHS], [0, 1, 7, 31]):
        fills_only_the_view(torch.zeros(length + 64, dtype=dtype)[offset : offset + length])


@pytest.mark.parametrize("dtype", ONE_PER_WIDTH)
@pytest.mark.parametrize("rank", range(9))
def test_scrambled_strides(dtype, rank):
    for seed in range(6):
        fills_only_the_view(scrambled(torch.zeros(shape_of_rank(rank), dtype=dtype), seed))


@pytest.mark.parametrize("dtype", ONE_PER_WIDTH)
def test_threads(dtype, threads):
    fills_only_the_view(torch.zeros(200_003, dtype=dtype)[1:-1])
    fills_only_the_view(torch.zeros(3, 70_001, dtype=dtype)[:, 5:])
    fills_only_the_view(torch.zeros(301, 901, dtype=dtype)[:, ::2].t())


def test_past_the_cache():
    storage = torch.zeros(2**25 + 9, dtype=torch.int32)
    npu_emu.fill_(storage[3:-3], 0x01020304)
    assert storage[3:-3].aminmax() == (0x01020304, 0x01020304)
    assert storage[:3].tolist() == storage[-3:].tolist() == [0, 0, 0]


def test_views_that_overlap_themselves():
    fills_only_the_view(torch.zeros(9)[2:5].expand(4, 3))
    fills_only_the_view(torch.zeros(99)[2:90].unfold(0, 40, 3))


@pytest.mark.filterwarnings("ignore:Casting complex values to real")
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_tensor_converts_as_to_does(dtype):
    for source, number in itertools.product(DTYPES, [0, 1, 2.75, 100.5]):
        value = torch.tensor(number).to(source)
        assert_same(npu_emu.fill_(torch.empty(5, dtype=dtype), value), value.to(dtype).expand(5))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "number",
    [True, 0, -1, 127, 255, 256, -0.0, 2.75, 7e4, 1e39, 2**63 - 1, INF, NAN, 1 + 2j, 3 + 0j],
)
def test_a_number_converts_as_native_fill_does(dtype, number):
    target = torch.ones(5, dtype=dtype)
    try:
        expected = target.clone().fill_(number)
    except RuntimeError:
        for view in target, target.to("meta"):
            with refused("^fill_: value is .*without overflow", view):
                npu_emu.fill_(view, number)
    else:
        assert_same(npu_emu.fill_(target, number), expected)


def test_equal_dtypes_keep_their_bits():
    signalling_nan = torch.tensor(0x7F80_1234, dtype=torch.int32).view(torch.float32)
    values = [torch.tensor(2**63 - 1), torch.tensor(-0.0), signalling_nan]
    for value in *values, *every_pattern(torch.float16)[::97], *every_pattern(torch.bfloat16)[::97]:
        assert_same(npu_emu.fill_(torch.empty(37, dtype=value.dtype), value), value.expand(37))


def test_value_may_be_an_element_of_self(threads):
    x = torch.arange(200_000.0)
    assert npu_emu.fill_(x, x[123_456]).unique().tolist() == [123_456]


def test_the_raw_operator_picks_its_overload():
    assert torch.ops.npu_emu.fill_(torch.zeros(2), 3).tolist() == [3, 3]
    assert torch.ops.npu_emu.fill_(torch.zeros(2), torch.tensor([4])).tolist() == [4, 4]


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("shape", "value_shape", "message"),
    [
        ((3,), (2,), r"value has shape \[2\], expected \[\] or \[1\]"),
        ((3,), (1, 1), r"value has shape \[1, 1\]"),
        ((3,), (0,), r"value has shape \[0\]"),
        ((1,) * 9, (), "self has rank 9, expected 0 to 8"),
    ],
)
def test_bad_shapes(device, shape, value_shape, message):
    x = torch.zeros(shape, device=device)
    with refused(f"call aclnnInplaceFillTensor failed, error code is 161002 .*{message}", x):
        npu_emu.fill_(x, torch.ones(value_shape, device=device))


@pytest.mark.parametrize("value", [1.0, torch.tensor(1.0)])
class TestAutograd:
    def test_overwriting_a_saved_tensor_is_noticed(self, value):
        saved = torch.zeros(3)
        loss = (torch.ones(3, requires_grad=True) * saved).sum()
        npu_emu.fill_(saved[1:], value)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()

    def test_a_leaf_and_its_views_are_refused_untouched(self, value):
        leaf = torch.zeros(4, requires_grad=True)
        for target in leaf, leaf[1:], (leaf * 1).unbind()[0]:
            with refused("leaf Variable|modified inplace", target):
                npu_emu.fill_(target, value)
        with torch.no_grad():
            assert npu_emu.fill_(leaf, value).tolist() == [1] * 4

    def test_filled_elements_get_a_zero_gradient(self, value):
        leaf = torch.ones(4, requires_grad=True)
        doubled = leaf * 2
        npu_emu.fill_(doubled[1:3], value)
        doubled.sum().backward()
        assert leaf.grad.tolist() == [2, 0, 0, 2]


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64])
def test_value_gets_the_sum_of_the_gradient(shape, dtype):
    value = torch.ones(shape, requires_grad=True)
    npu_emu.fill_(torch.zeros(4, dtype=dtype), value).backward(torch.arange(4).to(dtype))
    assert_same(value.grad, torch.full(shape, 6.0))


def test_an_integer_tensor_takes_a_value_that_requires_a_gradient():
    filled = npu_emu.fill_(torch.zeros(2, dtype=torch.int32), torch.tensor(3.0, requires_grad=True))
    assert (filled.tolist(), filled.requires_grad) == ([3, 3], False)


@pytest.mark.parametrize(
    "value", [np.float32(2), np.float16(2), np.int64(2), np.uint8(2), np.True_]
)
def test_numpy_scalars_are_numbers(value):
    assert npu_emu.fill_(torch.zeros(2), value).tolist() == [float(value)] * 2


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_wide_unsigned_integers(bits):
    x = torch.zeros(70, dtype=getattr(torch, f"uint{bits}"))
    assert npu_emu.fill_(x, 2**bits - 1).tolist() == [2**bits - 1] * 70


def test_a_view_that_autograd_refuses_is_not_written():
    base = torch.zeros(4, requires_grad=True).clone()
    with torch.no_grad():
        made_without_gradients = base[:2]
    for view in base.unbind()[0], made_without_gradients:
        for value in 1, torch.ones(()), torch.ones((), requires_grad=True):
            with refused("view", base):
                npu_emu.fill_(view, value)
