import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import npu_emu
from helpers import (
    FLOATS,
    INF,
    NAN,
    TAIL_LENGTHS,
    assert_same,
    every_pattern,
    random_mask,
    random_values,
    refused,
    scrambled,
    shape_of_rank,
)
from reference import core as reference

pytestmark = pytest.mark.kernel


def agrees(x, mask, prob):
    assert_same(npu_emu.dropout_do_mask(x, mask, prob), reference.dropout_do_mask(x, mask, prob))


def keep_all(elements):
    return random_mask(elements).fill_(255)


def test_worked_example():
    mask = torch.tensor([0b0110] + [0] * 15, dtype=torch.uint8)
    assert npu_emu.dropout_do_mask(torch.tensor([1.0, 2, 3, 4]), mask, 0.5).tolist() == [0, 4, 6, 0]


@pytest.mark.parametrize(
    ("dtype", "factor"), [*zip(FLOATS, [1.1111112, 1.1112317, 1.1130434], strict=True)]
)
def test_keep_is_rounded_to_the_dtype(dtype, factor):
    x = torch.arange(1, 257).to(dtype)
    assert_same(npu_emu.dropout_do_mask(x, keep_all(256), 0.1), (x.float() * factor).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("prob", [0, 1e-9, 0.1, 0.2, 1 / 3, 0.5, 0.999, 1 - 1e-7, 1 - 1e-9, 1])
def test_every_16_bit_pattern(dtype, prob):
    for mask in keep_all(2**16), random_mask(2**16):
        agrees(every_pattern(dtype), mask, prob)


@pytest.mark.parametrize("dtype", FLOATS)
def test_dropped_values_become_positive_zero(dtype):
    x = torch.tensor([NAN, INF, -INF, -1, -0.0], dtype=dtype)
    assert_same(npu_emu.dropout_do_mask(x, ~keep_all(5), 0.5), torch.zeros_like(x))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("out_dtype", FLOATS)
def test_every_tail_length_writes_only_its_own_elements(dtype, out_dtype):
    for length in TAIL_LENGTHS:
        x, mask = random_values((length + 1,), dtype)[1:], random_mask(length)
        padded = torch.full((length + 66,), 77, dtype=out_dtype)
        expected = padded.clone()
        expected[33:-33] = reference.dropout_do_mask(x, mask, 0.3, out_dtype)
        npu_emu.dropout_do_mask(x, mask, 0.3, out=padded[33:-33])
        assert_same(padded, expected)


@pytest.mark.parametrize("dtype", FLOATS)
def test_threads(dtype, threads):
    agrees(random_values((200_003,), dtype), random_mask(200_003), 0.3)


@pytest.mark.parametrize("rank", range(9))
@pytest.mark.parametrize("seed", range(3))
def test_bits_follow_row_major_order_whatever_the_strides(rank, seed):
    x = scrambled(random_values(shape_of_rank(rank), torch.float32), seed)
    mask = scrambled(random_mask(x.numel()), seed + 3)
    agrees(x, mask, 0.25)
    expected = reference.dropout_do_mask(x, mask, 0.25)
    for out in scrambled(torch.zeros_like(x), seed + 6), x:
        assert npu_emu.dropout_do_mask(x, mask, 0.25, out=out) is out
        assert_same(out, expected)


@given(st.lists(st.floats(width=32), min_size=1), st.floats(0, 1), st.sampled_from(FLOATS))
def test_arbitrary_values(values, prob, dtype):
    agrees(torch.tensor(values).to(dtype), random_mask(len(values)), prob)


@pytest.mark.parametrize("dtype", FLOATS)
def test_gradient_is_the_same_operator(dtype):
    x, mask = random_values((7, 9), dtype).requires_grad_(), random_mask(63)
    incoming = random_values((9, 7), dtype).t()
    npu_emu.dropout_do_mask(x, mask, 0.3).backward(incoming)
    assert_same(x.grad, reference.dropout_do_mask(incoming, mask, 0.3))


def test_out_refuses_to_lose_a_gradient():
    out = torch.ones(4)
    with refused("out= does not support automatic differentiation", out):
        npu_emu.dropout_do_mask(torch.ones(4, requires_grad=True), keep_all(4), 0.5, out=out)


def test_overwriting_a_saved_tensor_is_noticed():
    saved = torch.ones(4)
    loss = (torch.ones(4, requires_grad=True) * saved).sum()
    npu_emu.dropout_do_mask(saved, keep_all(4), 0.5, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize(
    ("shape", "mask_shape", "mask_dtype", "prob", "message"),
    [
        ((1111,), (139,), torch.uint8, 0.5, r"mask has shape \[139\], expected \[144\]"),
        ((129,), (48,), torch.uint8, 0.5, r"mask has shape \[48\], expected \[32\]"),
        ((4,), (1, 16), torch.uint8, 0.5, r"mask has shape \[1, 16\], expected \[16\]"),
        ((40,), (40,), torch.uint8, 0.5, "one bit per element.*pack_mask"),
        ((40,), (40,), torch.bool, 0.5, "DT_BOOL.*one bit per element.*pack_mask"),
        ((0, 3), (0,), torch.uint8, 0.5, "not empty"),
        ((1,) * 9, (16,), torch.uint8, 0.5, "self has rank 9, expected 0 to 8"),
        ((4,), (16,), torch.uint8, -0.1, "prob is -0.1, expected 0 to 1"),
        ((4,), (16,), torch.uint8, 1.1, "prob is 1.1, expected 0 to 1"),
        ((4,), (16,), torch.uint8, NAN, "prob is nan, expected 0 to 1"),
    ],
)
def test_bad_arguments(device, shape, mask_shape, mask_dtype, prob, message):
    x = torch.ones(shape, device=device)
    mask = torch.zeros(mask_shape, dtype=mask_dtype, device=device)
    for out in None, x:
        with refused(f"call aclnnDropoutDoMask failed, error code is 161002 .*{message}", x):
            npu_emu.dropout_do_mask(x, mask, prob, out=out)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (128,), (129,), (11, 101)])
def test_pack_and_unpack(shape):
    keep = scrambled(torch.rand(shape) < 0.5)
    mask = npu_emu.pack_mask(keep)
    assert mask.shape == random_mask(keep.numel()).shape
    bits = reference.mask_bits(mask, (8 * len(mask),)).tolist()
    assert bits == keep.flatten().tolist() + [False] * (len(bits) - keep.numel())
    assert_same(npu_emu.unpack_mask(mask, shape), keep)


def test_pack_and_unpack_refuse_other_formats():
    with refused("keep must be a bool tensor", error=TypeError):
        npu_emu.pack_mask(torch.ones(3))
    with refused("mask must be a uint8 tensor", error=TypeError):
        npu_emu.unpack_mask(torch.ones(16), (3,))
    with refused(r"expected \[32\] for 129 elements", error=ValueError):
        npu_emu.unpack_mask(random_mask(128), (129,))
