"""The vector kernels of the fused layers: tails, strides, special values and large results."""

import pytest
import torch
from torch import bfloat16, float16, float32

from helpers import FLOATS, INF, NAN, assert_same, every_pattern, scrambled
from npu.fused_calls import checked
from npu_emu import torch_npu
from opinfo.fused import normal

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_tail(dtype):
    for length in (*range(1, 67), 2047, 2049):
        (x1, x2), gamma = normal(2, 3, length, dtype=dtype), normal(length, dtype=dtype)
        checked("npu_add_rms_norm", x1=x1, x2=scrambled(x2), gamma=gamma)
        checked("npu_swiglu", self=normal(3, 2 * length, dtype=dtype))
    for size in range(2, 134, 6):
        x = normal(2, 3, 5, size, dtype=dtype).transpose(1, 2)
        cos, sin = normal(2, 2, 1, 3, size, dtype=dtype)
        for mode in "half", "interleave":
            checked("npu_rotary_mul", self=x, r1=cos, r2=scrambled(sin), rotary_mode=mode)


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_swiglu_along_each_axis(dim, threads):
    checked("npu_swiglu", self=normal(6, 82, 302), dim=dim)


def test_each_sigmoid_is_near_its_own_value():
    """The manual's tolerance is relative to the largest result, which would hide a poor exp."""
    gates = torch.cat([every_pattern(float16).float(), torch.linspace(-87, 90, 65536)])
    gates = gates[gates.isfinite() & (gates > -87)]
    actual = torch_npu.npu_swiglu(torch.cat([gates, torch.ones_like(gates)]))
    expected = gates.double() * gates.double().sigmoid()
    torch.testing.assert_close(actual.double(), expected, rtol=5e-7, atol=0)


def test_swiglu_of_special_values():
    x = torch.tensor([INF, -INF, NAN, -200, -3e38, 3e38, 0, *[1] * 7])
    assert_same(torch_npu.npu_swiglu(x), torch.tensor([INF, NAN, NAN, -0.0, -0.0, 3e38, 0]))


@pytest.mark.parametrize("keys", [1, 31, 32, 70])
def test_the_softmax_of_training(keys):
    q, (k, v) = normal(1, 2, 5, 8, dtype=float32), normal(2, 1, 2, keys, 8, dtype=float32)
    options = {"head_num": 2, "input_layout": "BNSD", "atten_mask": torch.rand(5, keys) < 0.3}
    checked("npu_fusion_attention", query=q, key=k, value=v, inner_precise=2, **options)


def test_a_long_row_of_equal_values_does_not_drift():
    x = torch.full((1, 2**22), 1.1)
    torch.testing.assert_close(torch_npu.npu_rms_norm(x, x[0], 0.0)[0], x, rtol=2e-6, atol=0)


@pytest.mark.parametrize(("dtype", "length"), [(bfloat16, 1024), (float32, 1000)])
def test_results_that_bypass_the_cache_equal_those_of_a_few_rows(dtype, length):
    few, gamma = normal(1, 1, 7, length, dtype=dtype), normal(length, dtype=dtype)
    cos = normal(1, 1, 1, length // 2, dtype=dtype)
    copies = (34 << 20) // few.nbytes
    for function in (
        lambda x: torch_npu.npu_add_rms_norm(x, x, gamma)[0],
        lambda x: torch_npu.npu_add_rms_norm(x, x, gamma)[2],
        torch_npu.npu_swiglu,
        lambda x: torch_npu.npu_rotary_mul(x.view(-1, 1, 14, length // 2), cos, cos),
    ):
        many = function(few.repeat(copies, 1, 1, 1))
        assert many.equal(function(few).expand_as(many))
