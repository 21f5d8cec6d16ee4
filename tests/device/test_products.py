"""16-bit matrix products sum in float32 and round once, whichever route they take."""

import pytest
import torch
from torch import bfloat16, float16

from helpers import NAN, assert_same, scrambled

LAYOUTS = [lambda x: x, lambda x: x.mT.contiguous().mT, scrambled]


def whole_numbers(*shape, dtype):
    """Their sums are exact in float32, in any order, and far from exact in 16 bits."""
    return torch.randint(-3, 9, shape).to(dtype)


def on_card(x):
    """With the same strides."""
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="npu").copy_(x)


@pytest.mark.parametrize("dtype", [float16, bfloat16])
@pytest.mark.parametrize("rows", [1, 3, 4, 5, 16, 17, 70])
@pytest.mark.parametrize(("depth", "columns"), [(1, 1), (33, 7), (2051, 131), (7, 4133)])
def test_each_form_and_layout(dtype, rows, depth, columns, threads):
    x, addend = whole_numbers(2, rows, depth, dtype=dtype), whole_numbers(columns, dtype=dtype)
    weight = whole_numbers(2, depth, columns, dtype=dtype)
    exact = x.double() @ weight.double()
    for layout in LAYOUTS:
        a, b, c = on_card(layout(x)), on_card(layout(weight)), addend.npu()
        for actual, expected in (
            (a @ b, exact),
            (a[1] @ b[1], exact[1]),
            (torch.mm(a[0], b[0], out=a.new_empty(0)), exact[0]),
            (torch.addmm(c, a[0], b[0]), exact[0] + addend),
            (c.repeat(rows, 1).addmm_(a[0], b[0], beta=3), exact[0] + 3 * addend),
            (torch.baddbmm(c, a, b, alpha=0.375, beta=-2), 0.375 * exact - 2 * addend),
            (torch.baddbmm(c * NAN, a, b, beta=0), exact),
            (torch.baddbmm(c, a, b, alpha=0, beta=-2), 0 * exact - 2 * addend),
            (torch.addmm(c, a[0] * NAN, b[0], alpha=0), 0 * exact[0] + addend),
        ):
            torch.testing.assert_close(actual.cpu(), expected.float().to(dtype), rtol=0, atol=0)


def test_one_weight_for_all_batches():
    x, weight = whole_numbers(3, 1, 40, dtype=float16), whole_numbers(40, 9, dtype=float16)
    product = torch.bmm(x.npu(), weight.npu().expand(3, -1, -1))
    assert_same(product.cpu(), (x.double() @ weight.double()).half())


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w: torch.mm(x, w.t()),
        lambda x, w: torch.mm(x[None], w[None]),
        lambda x, w: torch.bmm(x, w),
        lambda x, w: torch.bmm(x.expand(2, -1, -1), w[None]),
        lambda x, w: torch.addmm(x, x, w),
        lambda x, w: w[0].addmm_(x, w),
    ],
)
def test_few_rows_of_a_wrong_shape_get_torchs_error(call):
    with pytest.raises(RuntimeError):
        call(torch.ones(2, 5).half().npu(), torch.ones(5, 3).half().npu())
