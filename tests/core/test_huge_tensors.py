"""Past 2^31 elements. They need 12 GiB of memory, so only `make huge` runs them."""

import pytest
import torch

import npu_emu
from helpers import assert_same, random_scales, random_values
from npu_emu import torch_npu
from reference import core, int8_linear, mobile, training

pytestmark = pytest.mark.huge

ROWS, COLUMNS = 2**19 + 3, 4096
ENDS = [0, ROWS // 2, -4, -3, -1]  # -3 is the first row past 2^31


def huge(dtype):
    x = npu_emu.fill_(torch.empty(ROWS, COLUMNS, dtype=dtype), 1)
    assert x.view(-1)[2**31 - 1 :].unique().tolist() == [1]
    x[ENDS] = random_values((len(ENDS), COLUMNS), dtype)
    return x


@pytest.mark.parametrize("axis", [0, 1])
def test_quantizers(axis):
    x = huge(torch.float16)
    scales = random_scales(x.size(axis))
    arguments = x[ENDS], scales[ENDS] if axis == 0 else scales, None, torch.int8, axis
    assert_same(npu_emu.quantize(x, scales, axis=axis)[ENDS], core.quantize(*arguments))
    assert_same(npu_emu.quantize(x.t(), scales, axis=1 - axis).t()[ENDS], core.quantize(*arguments))
    faked = npu_emu.fake_quantize(x.requires_grad_(), scales, axis=axis)
    assert_same(faked[ENDS], training.fake_quantize(*arguments))


def test_dropout():
    x = huge(torch.bfloat16)
    mask = npu_emu.dropout_gen_mask(x.shape, 0.5, 9)
    last_bits = training.uniforms(range(2**29, x.numel() // 4), 9, 0) < 0.5
    assert core.mask_bits(mask[2**28 :], [3 * COLUMNS]).tolist() == last_bits.tolist()
    expected = core.dropout_do_mask(x[-3:], mask[2**28 :], 0.5)
    assert_same(npu_emu.dropout_do_mask(x, mask, 0.5, out=x)[-3:], expected)


def test_dynamic_quant():
    x = huge(torch.float16)
    for ours, expected in zip(
        torch_npu.npu_dynamic_quant(x), int8_linear.npu_dynamic_quant(x[ENDS]), strict=True
    ):
        assert_same(ours[ENDS], expected)


def test_codes():
    q, scales, weight = (
        huge(torch.int8),
        random_scales(COLUMNS),
        random_values((COLUMNS, 3), torch.int8),
    )
    arguments = scales, None, 1, torch.float16
    assert_same(npu_emu.dequantize(q, *arguments)[ENDS], training.dequantize(q[ENDS], *arguments))
    arguments = 0.3, 1, 0.7, 9, torch.uint8
    assert_same(
        npu_emu.onert.requantize(q, *arguments)[ENDS], mobile.onert_requantize(q[ENDS], *arguments)
    )
    product = torch_npu.npu_quant_matmul(q, weight, scales[:1], output_dtype=torch.int32)
    assert_same(
        product[ENDS], int8_linear.npu_quant_matmul(q[ENDS], weight, None, output_dtype=torch.int32)
    )
