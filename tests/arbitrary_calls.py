"""Random calls of every operator: valid ones, in which any argument may then go wrong."""

import random

import torch
from torch import bfloat16, float16, float32, int8, int16, int32, int64, quint4x2, uint8

import npu_emu
from helpers import CODES, FLOATS, INF, NAN, scrambled
from npu_emu import onert, torch_npu
from reference import core, int8_linear, mobile, training
from reference.numerics import rounded_to

DTYPES = [*FLOATS, *CODES, int16, int64, torch.float64, torch.bool, torch.complex64, torch.uint16]
EXTREME_INTEGERS = [-(2**63), -9, -3, -2, -1, 0, 1, 2, 8, 32, 300, 2**31, 2**63 - 1]
EXTREME_FLOATS = [NAN, INF, -INF, -1.0, -0.0, 0.0, 1e-50, 1e-40, 1 - 1e-9, 1.0, 1.5, 1e30, 1e300]


class Chance(random.Random):
    def rarely(self):
        return self.random() < 0.04

    def dtype(self, *usual):
        return self.choice(DTYPES if self.rarely() else usual)

    def integer(self, usual):
        return self.choice(EXTREME_INTEGERS) if self.rarely() else usual

    def real(self, usual):
        return self.choice(EXTREME_FLOATS) if self.random() < 0.15 else usual

    def shape(self, lowest_rank=1, last=None):
        rank = self.randint(0, 9) if self.rarely() else self.randint(lowest_rank, 4)
        sizes = [0 if self.rarely() else self.randint(1, 4 if rank < 5 else 2) for _ in range(rank)]
        if sizes:
            sizes[-1 if last else self.randrange(rank)] = last or self.choice([1, 7, 33, 70, 260])
        return sizes

    def tensor(self, shape, *dtypes, spread=60, extremes=True):
        shape, dtype = self.shape(0) if self.rarely() else shape, self.dtype(*dtypes)
        values = (torch.randn(shape) * spread * 4).round() / 4
        if dtype.is_floating_point and extremes and values.numel() and self.random() < 0.3:
            values.view(-1)[self.randrange(values.numel())] = torch.tensor(
                self.choice(EXTREME_FLOATS)
            )
        return self.laid_out(
            values.to(dtype) if dtype.is_floating_point else values.long().to(dtype)
        )

    def laid_out(self, tensor):
        kind = self.random()
        if kind < 0.25:
            return scrambled(tensor, self.random())
        if kind < 0.4:
            order = self.sample(range(tensor.dim()), tensor.dim())
            return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)
        if kind < 0.45 and tensor.dim():
            return tensor[:1].expand(tensor.shape)
        if kind < 0.5 and tensor.dtype not in (torch.bool, torch.uint16):
            return tensor.conj() if tensor.is_complex() else tensor._neg_view()
        return tensor

    def optional(self, *description, **options):
        return self.tensor(*description, **options) if self.random() < 0.6 else None

    def channels(self, *dtypes):
        """A tensor, its scales and zero points, and an axis."""
        shape = self.shape()
        axis = self.randrange(-len(shape), len(shape)) if shape else 0
        count = [shape[axis] if shape and self.random() < 0.8 else 1]
        scales = self.tensor(count, float16, float16, float32, float32, bfloat16, spread=1)
        return self.tensor(shape, *dtypes), scales, self.optional(count, *CODES), self.integer(axis)


# Each function draws a call, as (ours, reference, arguments).


def quantize(chance):
    x, scales, zero_points, axis = chance.channels(*FLOATS)
    return npu_emu.quantize, core.quantize, (x, scales, zero_points, chance.dtype(*CODES), axis)


def quantize_out(chance):
    _, _, arguments = quantize(chance)
    return (
        lambda out, *rest: npu_emu.quantize(*rest, out=out),
        lambda out, *rest: core.quantize(*rest),
        (chance.tensor(arguments[0].shape, arguments[3]), *arguments),
    )


def quantize_per_channel(chance):
    x, scales, zero_points, axis = chance.channels(*FLOATS)
    return (
        npu_emu.quantize_per_channel,
        lambda x, s, z, axis, dtype: core.quantize(x, s, z, dtype, axis),
        (x, scales if scales.is_complex() else scales.double(), zero_points, axis, int8),
    )


def fake_quantize(chance):
    return npu_emu.fake_quantize, training.fake_quantize, quantize(chance)[2]


def dequantize(chance):
    return (
        npu_emu.dequantize,
        training.dequantize,
        (*chance.channels(*CODES), chance.dtype(*FLOATS)),
    )


def dropout_do_mask(chance):
    x = chance.tensor(chance.shape(0), *FLOATS)
    mask = chance.tensor([-(-x.numel() // 128) * 16], uint8)
    return npu_emu.dropout_do_mask, core.dropout_do_mask, (x, mask, chance.real(chance.random()))


def dropout_do_mask_out(chance):
    _, _, arguments = dropout_do_mask(chance)
    return (
        lambda out, *rest: npu_emu.dropout_do_mask(*rest, out=out),
        lambda out, *rest: core.dropout_do_mask(*rest, out.dtype),
        (chance.tensor(arguments[0].shape, *FLOATS), *arguments),
    )


def dropout_gen_mask(chance):
    shape = [chance.choice([-1, 2**63 - 1]) if chance.rarely() else n for n in chance.shape(0)]
    return (
        lambda like, *rest: torch.ops.npu_emu.dropout_gen_mask(*rest, device=like.device),
        lambda like, *rest: training.dropout_gen_mask(*rest),
        (torch.empty(0), shape, chance.real(0.3), chance.integer(5), chance.integer(0)),
    )


def fill_with_tensor(chance):
    return (
        npu_emu.fill_,
        lambda x, value: value.to(x.dtype).reshape(()).expand(x.shape),
        (
            chance.tensor(chance.shape(0), *DTYPES),
            chance.tensor(chance.choice([[], [1]]), *DTYPES, extremes=False),
        ),
    )


def fill_with_number(chance):
    number = chance.choice([True, 3, 2.5, 1j, chance.integer(1), chance.real(-7.0)])
    return (
        npu_emu.fill_,
        lambda x, value: torch.empty(2, dtype=x.dtype).fill_(value)[0].expand(x.shape),
        (chance.tensor(chance.shape(0), *DTYPES), number),
    )


def architecture(chance):
    return "mips" if chance.rarely() else chance.choice(["x86", "aarch64"])


def onert_quantize(chance):
    rest = (
        chance.real(0.5),
        chance.integer(3),
        chance.dtype(uint8, int8, int16),
        architecture(chance),
    )
    return onert.quantize, mobile.onert_quantize, (chance.tensor(chance.shape(0), float32), *rest)


def onert_requantize(chance):
    source, dtype = chance.sample([uint8, int8], 2)
    parameters = (
        chance.real(chance.random()),
        chance.integer(9),
        chance.real(0.5),
        chance.integer(4),
    )
    q = chance.tensor(chance.shape(0), source)
    return (
        onert.requantize,
        mobile.onert_requantize,
        (q, *parameters, chance.dtype(dtype), architecture(chance)),
    )


def nnapi_call(chance, *dtypes):
    x = chance.tensor(chance.shape(), *dtypes)
    dim = chance.randrange(max(x.dim(), 1))
    count = x.size(dim) if x.dim() and not chance.rarely() else 2
    return x, torch.rand(count) + 0.01, chance.integer(dim)


def nnapi_quantize(chance):
    return (
        lambda w, scales, dim: npu_emu.nnapi.SymmPerChannelQuantParams(dim, scales).quantize(w),
        mobile.nnapi_quantize,
        nnapi_call(chance, *FLOATS),
    )


def nnapi_dequantize(chance):
    return (
        lambda q, scales, dim: npu_emu.nnapi.SymmPerChannelQuantParams(dim, scales).dequantize(q),
        lambda q, scales, dim: training.dequantize(q, scales, None, dim),
        nnapi_call(chance, int8),
    )


def npu_quantize(chance):
    dtype, shape = chance.choice(FLOATS), chance.shape(2, last=chance.choice([5, 8, 40, 264]))
    axis = chance.choice([-1, -2]) if len(shape) > 1 else -1
    count = [chance.choice([1, *shape[axis:][:1]])]
    parameters = chance.tensor(count, dtype, spread=1), chance.optional(count, dtype, spread=2)
    return (
        lambda *arguments: torch_npu.npu_quantize(*arguments, div_mode=False),
        int8_linear.npu_quantize,
        (
            chance.tensor(shape, dtype),
            *parameters,
            chance.dtype(int8, int32, quint4x2),
            chance.integer(axis),
        ),
    )


def npu_anti_quant(chance):
    x, dtype = chance.tensor(chance.shape(), int8, int32), chance.choice([float32, bfloat16])
    count = [chance.choice([1, *(n * (8 if x.dtype == int32 else 1) for n in x.shape[-1:])])]
    return (
        lambda x, s, o, dst: torch_npu.npu_anti_quant(x, s, offset=o, dst_dtype=dst),
        int8_linear.npu_anti_quant,
        (
            x,
            chance.tensor(count, dtype),
            chance.optional(count, dtype),
            chance.dtype(float16, bfloat16),
        ),
    )


def npu_dynamic_quant(chance):
    dtype, length = chance.choice([float16, bfloat16]), chance.choice([3, 8, 32, 96])
    return (
        lambda x, smooth, dst: torch_npu.npu_dynamic_quant(x, smooth_scales=smooth, dst_type=dst),
        lambda *a: int8_linear.npu_dynamic_quant(*a, npu_emu.get_product() == "atlas_inference"),
        (
            chance.tensor(chance.shape(2, length), dtype),
            chance.optional([length], dtype),
            chance.dtype(int8, quint4x2),
        ),
    )


def npu_trans_quant_param(chance):
    shape = chance.choice([[1], [9], [1, 9]])
    scale, offset = chance.tensor(shape, float32, spread=9999), chance.optional(shape, float32)
    return (
        lambda *arguments: torch_npu.npu_trans_quant_param(*arguments).flatten(),
        lambda *arguments: int8_linear.npu_trans_quant_param(*arguments).flatten(),
        (scale, offset, chance.integer(chance.randrange(2))),
    )


def npu_quant_matmul(chance):
    m, k, n = (chance.choice([1, 2, 5, 19, 40]) for _ in range(3))
    left, right = (chance.choice([[], [], [1], [3], [2, 1]]) for _ in range(2))
    output = chance.dtype(int8, float16, bfloat16, int32)
    scale = chance.tensor([chance.choice([1, n])], float32, float32, int64, bfloat16, spread=0.3)
    offset = chance.optional([n], float32) if output == int8 or chance.rarely() else None
    per_token = chance.optional([m], float32, spread=0.3) if output.is_floating_point else None
    rest = scale, offset, per_token, chance.optional([n], int32, int32, output), output
    return (
        lambda x1, x2, s, o, p, b, dtype: torch_npu.npu_quant_matmul(
            x1, x2, s, offset=o, pertoken_scale=p, bias=b, output_dtype=dtype
        ),
        int8_linear.npu_quant_matmul,
        (chance.tensor([*left, m, k], int8), chance.tensor([*right, k, n], int8), *rest),
    )


def npu_weight_quant_batchmatmul(chance):
    """Each row of x picks one row of weights, so no order of summation can change the result."""
    k, n, dtype = (
        chance.choice([1, 33, 70, 300]),
        chance.choice([1, 5, 40]),
        chance.choice(FLOATS[1:]),
    )
    group = chance.choice([0, 32])
    shape = [-(-k // 32), n] if group else chance.choice([[1], [1, 1], [n], [1, n]])
    x = chance.laid_out(torch.eye(k)[:: chance.choice([7, 31])].to(chance.dtype(dtype)))
    finite = {"spread": 2, "extremes": False}
    parameters = chance.tensor(shape, dtype, **finite), chance.optional(shape, dtype, **finite)
    bias = chance.optional([n], float16 if dtype == float16 else float32, **finite)

    def ours(x, w, scale, offset, bias, group):
        return torch_npu.npu_weight_quant_batchmatmul(x, w, scale, offset, None, None, bias, group)

    def expected(x, *rest):
        sums = rounded_to(int8_linear.weight_quant_product(x, *rest), float32)
        return torch.from_numpy(sums).to(x.dtype)

    return (
        ours,
        expected,
        (x, chance.tensor([k, n], int8), *parameters, bias, chance.integer(group)),
    )


def npu_format_cast(chance):
    x = chance.tensor(chance.shape(0), *DTYPES)
    return torch_npu.npu_format_cast, lambda x, _: x, (x, chance.integer(29))


WRITERS = [quantize_out, dropout_do_mask_out, fill_with_tensor, fill_with_number]
"""These write to their first argument."""

CALLS = [
    *WRITERS,
    quantize,
    quantize_per_channel,
    fake_quantize,
    dequantize,
    dropout_do_mask,
    dropout_gen_mask,
    onert_quantize,
    onert_requantize,
    nnapi_quantize,
    nnapi_dequantize,
    npu_quantize,
    npu_anti_quant,
    npu_dynamic_quant,
    npu_trans_quant_param,
    npu_quant_matmul,
    npu_weight_quant_batchmatmul,
    npu_format_cast,
]
