import torch
from torch import bfloat16, float16, float32, int8, int32, int64, uint8

from helpers import CODES, NAN, random_mask, random_scales, random_zero_points
from reference import core, training

from .chance import DTYPES
from .info import A2, INFERENCE, TRAINING, OpInfo, matrix


def channel_sample(rows, columns, name="x", dtype=float32):
    parameters = {"scales": random_scales(columns), "zero_points": random_zero_points(columns)}
    return {name: matrix(rows, columns, dtype), **parameters}


def draw_channels(chance, name, dtypes, scale_dtypes, zero_point_dtypes):
    shape = chance.shape()
    axis = chance.randrange(-len(shape), len(shape)) if shape else 0
    count = [shape[axis] if shape and chance.random() < 0.8 else 1]
    return {
        name: chance.tensor(shape, *dtypes),
        "scales": chance.tensor(count, *scale_dtypes, spread=1),
        "zero_points": chance.optional(count, *zero_point_dtypes),
    }, chance.integer(axis)


def draw_quantize(chance):
    if chance.on_a2 and chance.random() < 0.2:
        call, axis = draw_channels(chance, "x", [bfloat16], [bfloat16], [bfloat16])
    else:
        floats = float16, *chance.only_a2(float32)
        call, axis = draw_channels(chance, "x", (*floats, *chance.only_a2(bfloat16)), floats, CODES)
    return call | {"dtype": chance.dtype(*CODES), "axis": axis}


def draw_quantize_out(chance):
    call = draw_quantize(chance)
    return call | {"out": chance.tensor(call["x"].shape, call["dtype"], written=True)}


def draw_quantize_per_channel(chance):
    call = draw_quantize(chance)
    if call["scales"].dtype == float32:
        call["scales"] = call["scales"].double()
    if call["zero_points"] is not None and call["zero_points"].dtype == int32:
        call["zero_points"] = call["zero_points"].long()
    return call


def draw_dequantize(chance):
    floats = float32, float16, bfloat16
    call, axis = draw_channels(chance, "q", CODES, floats, [*CODES, bfloat16])
    return call | {"axis": axis, "dtype": chance.dtype(*floats)}


BAD_CHANNELS = {
    "scales has length 7, expected 1 or 24": {"scales": torch.ones(7), "zero_points": None},
    r"zero_points has shape \[1\]": {"zero_points": torch.ones(1, dtype=int32)},
    "axis is 2, expected -2 to 1": {"axis": 2},
}


def masked_sample(rows, columns):
    return {"self": matrix(rows, columns), "mask": random_mask(rows * columns), "prob": 0.3}


def dropout_dtypes(chance):
    return float32, float16, *chance.only_a2(bfloat16)


def draw_masked(chance):
    x = chance.tensor(chance.shape(0), *dropout_dtypes(chance))
    mask = chance.tensor([-(-x.numel() // 128) * 16], uint8)
    return {"self": x, "mask": mask, "prob": chance.real(chance.random())}


def draw_masked_out(chance):
    call = draw_masked(chance)
    return call | {"out": chance.tensor(call["self"].shape, *dropout_dtypes(chance), written=True)}


BAD_MASKING = {
    r"mask has shape \[32\], expected \[16\]": {"mask": torch.ones(32, dtype=uint8)},
    "DT_BOOL.*pack_mask": {"mask": torch.ones(16, dtype=torch.bool)},
}


def draw_mask_shape(chance):
    return [chance.choice([-1, 2**63 - 1]) if chance.spoils() else n for n in chance.shape(0)]


def draw_generation(chance):
    stream = {"seed": chance.integer(5), "offset": chance.integer(0)}
    return {"shape": draw_mask_shape(chance), "prob": chance.real(0.3), **stream}


def draw_generation_into(chance):
    call = draw_generation(chance)
    countable = all(0 <= size < 2**20 for size in call["shape"])
    length = len(training.dropout_gen_mask(call["shape"], 0, 0)) if countable else 16
    return call | {"out": chance.tensor([length], uint8, written=True)}


def generation_sample(rows, columns):
    return {"shape": [7, 50], "prob": 0.3, "seed": -(2**63) + 5, "offset": 2**40}


BAD_GENERATION = {"prob is nan": {"prob": NAN}, "no negative size": {"shape": [3, -1]}}


def fillable(chance):
    everywhere = [dtype for dtype in DTYPES if dtype not in (bfloat16, torch.uint16)]
    return *everywhere, *chance.only_a2(bfloat16)


def draw_fill_with_tensor(chance):
    return {
        "self": chance.tensor(chance.shape(0), *fillable(chance)),
        "value": chance.tensor(chance.choice([[], [1]]), *fillable(chance), extremes=False),
    }


def draw_fill_with_number(chance):
    number = chance.choice([True, 3, 2.5, chance.integer(1), chance.real(7.0)])
    return {
        "self": chance.tensor(chance.shape(0), *fillable(chance), *chance.only_a2(torch.uint16)),
        "value": 1j if chance.spoils() else number,
    }


def draw_unpack(chance):
    shape = chance.shape(0)
    length = len(training.dropout_gen_mask(shape, 0, 0))
    return {"mask": chance.tensor([length], uint8), "shape": shape}


def draw_peaks(chance):
    shape = [size or 1 for size in chance.shape()] or [1]
    x = chance.laid_out(torch.randn(shape).to(chance.choice([float32, float16, bfloat16])))
    return {"x": x, "axis": chance.choice([None, *range(-len(shape), len(shape))])}


OPINFOS = [
    OpInfo(
        "quantize",
        channel_sample,
        draw_quantize,
        core.quantize,
        BAD_CHANNELS,
        products=A2 + INFERENCE,
    ),
    OpInfo(
        "quantize.out",
        lambda *size: channel_sample(*size) | {"out": matrix(*size, int8)},
        draw_quantize_out,
        lambda *call: core.quantize(*call[:-1]),
        BAD_CHANNELS | {"out has dtype DT_INT8, expected DT_UINT8": {"dtype": uint8}},
        products=A2 + INFERENCE,
        through=["_quantize_into"],
    ),
    OpInfo(
        "quantize_per_channel",
        lambda *size: channel_sample(*size) | {"dtype": uint8, "axis": 1},
        draw_quantize_per_channel,
        core.quantize,
        BAD_CHANNELS | {"outside int32": {"zero_points": torch.full((24,), 2**31)}},
        products=A2 + INFERENCE,
    ),
    OpInfo(
        "dequantize",
        lambda *size: channel_sample(*size, "q", int8),
        draw_dequantize,
        training.dequantize,
        BAD_CHANNELS,
    ),
    OpInfo(
        "fake_quantize",
        channel_sample,
        draw_quantize,
        training.fake_quantize,
        BAD_CHANNELS,
        products=A2 + INFERENCE,
        differentiable=True,
        through=["_fake_quantize_with_mask", "_keep_where"],
    ),
    OpInfo(
        "dropout_do_mask",
        masked_sample,
        draw_masked,
        core.dropout_do_mask,
        BAD_MASKING | {"prob is 1.5": {"prob": 1.5}},
        products=A2 + TRAINING,
        differentiable=True,
    ),
    OpInfo(
        "dropout_do_mask.out",
        lambda *size: masked_sample(*size) | {"out": matrix(*size, float16)},
        draw_masked_out,
        lambda x, mask, prob, out: core.dropout_do_mask(x, mask, prob, out.dtype),
        BAD_MASKING | {"out has shape": {"out": torch.ones(3)}},
        products=A2 + TRAINING,
        through=["_dropout_do_mask_into"],
    ),
    OpInfo(
        "dropout_gen_mask",
        generation_sample,
        lambda chance: draw_generation(chance) | {"device": torch.device("cpu")},
        lambda *call: training.dropout_gen_mask(*call[:4]),
        BAD_GENERATION,
        products=A2 + TRAINING,
    ),
    OpInfo(
        "_dropout_gen_mask_into",
        lambda *size: generation_sample(*size) | {"out": random_mask(350)},
        draw_generation_into,
        lambda *call: training.dropout_gen_mask(*call[:4]),
        BAD_GENERATION | {r"out has shape \[48\], expected \[16\]": {"shape": [9]}},
        products=A2 + TRAINING,
    ),
    OpInfo(
        "fill_.Tensor",
        lambda *size: {"self": matrix(*size), "value": torch.tensor([2.5])},
        draw_fill_with_tensor,
        lambda x, value: value.to(x.dtype).reshape(()).expand(x.shape),
        {r"value has shape \[2\]": {"value": torch.ones(2)}},
        through=["_fill_with_tensor"],
    ),
    OpInfo(
        "fill_.Scalar",
        lambda *size: {"self": matrix(*size), "value": 2.5},
        draw_fill_with_number,
        lambda x, value: torch.empty(2, dtype=x.dtype).fill_(value)[0].expand(x.shape),
        {"without overflow": {"value": 1e300}},
        through=["_fill_with_scalar"],
    ),
    OpInfo(
        "_pack_mask",
        lambda *size: {"keep": matrix(*size) > 0},
        lambda chance: {"keep": chance.tensor(chance.shape(0), torch.bool, spread=1)},
        core.pack_mask,
        {"must be a bool tensor": {"keep": torch.ones(3, dtype=int64)}},
        made_of_aten=True,
    ),
    OpInfo(
        "_unpack_mask",
        lambda *size: {"mask": random_mask(350), "shape": [7, 50]},
        draw_unpack,
        lambda mask, shape: torch.from_numpy(core.mask_bits(mask, shape)),
        {"no negative size": {"shape": [-7, -50]}, "for 9 elements": {"shape": [9]}},
        made_of_aten=True,
    ),
    OpInfo(
        "_channel_peaks",
        lambda *size: {"x": matrix(*size), "axis": 0},
        draw_peaks,
        training.channel_peaks,
        {"out of range": {"axis": 2}},
        made_of_aten=True,
    ),
]
