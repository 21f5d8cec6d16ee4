import torch
from torch import float32, int8, int16, uint8

from helpers import FLOATS, random_scales
from reference import mobile, training

from .info import OpInfo, matrix


def architecture(chance):
    return "mips" if chance.spoils() else chance.choice(["x86", "aarch64"])


def onert_sample(rows, columns):
    output = {"scale": 0.3, "zero_point": 4, "dtype": int16, "arch": "aarch64"}
    return {"x": matrix(rows, columns), **output}


def draw_onert(chance):
    return {
        "x": chance.tensor(chance.shape(0), float32),
        "scale": chance.real(0.5),
        "zero_point": chance.integer(3),
        "dtype": chance.dtype(uint8, int8, int16),
        "arch": architecture(chance),
    }


def requantize_sample(rows, columns):
    given = {"q": matrix(rows, columns, int8), "in_scale": 0.3, "in_zero_point": 4}
    return given | {"out_scale": 0.7, "out_zero_point": 9, "dtype": uint8, "arch": "aarch64"}


def draw_requantize(chance):
    source, dtype = chance.sample([uint8, int8], 2)
    return {
        "q": chance.tensor(chance.shape(0), source),
        "in_scale": chance.real(chance.random()),
        "in_zero_point": chance.integer(9),
        "out_scale": chance.real(0.5),
        "out_zero_point": chance.integer(4),
        "dtype": chance.dtype(dtype),
        "arch": architecture(chance),
    }


def nnapi_sample(name, dtype):
    return lambda rows, columns: {
        name: matrix(rows, columns, dtype),
        "scales": random_scales(columns),
        "channel_dim": 1,
    }


def draw_nnapi(name, *dtypes):
    def draw(chance):
        x = chance.tensor(chance.shape(), *dtypes)
        dim = chance.randrange(max(x.dim(), 1))
        count = x.size(dim) if x.dim() and not chance.spoils() else 2
        return {name: x, "scales": torch.rand(count) + 0.01, "channel_dim": chance.integer(dim)}

    return draw


def draw_weights(chance):
    w = chance.tensor(chance.shape(), *FLOATS, extremes=False)
    return {"w": w, "channel_dim": chance.integer(chance.randrange(max(w.dim(), 1)))}


def draw_scales(chance):
    scales = torch.rand(chance.shape(0) if chance.spoils() else 9) + 0.01
    return {"scales": chance.laid_out(scales.double()), "channel_dim": chance.integer(0)}


BAD_NNAPI = {"scale_count is 24, expected 5": {"channel_dim": 0}}

OPINFOS = [
    OpInfo(
        "_onert_quantize",
        onert_sample,
        draw_onert,
        mobile.onert_quantize,
        {"scale is 0": {"scale": 0.0}, "zero_point is 40000": {"zero_point": 40000}},
    ),
    OpInfo(
        "_onert_requantize",
        requantize_sample,
        draw_requantize,
        mobile.onert_requantize,
        {"expected uint8 for int8": {"dtype": int8}},
    ),
    OpInfo(
        "_nnapi_quantize",
        nnapi_sample("w", float32),
        draw_nnapi("w", *FLOATS),
        mobile.nnapi_quantize,
        BAD_NNAPI,
    ),
    OpInfo(
        "_nnapi_dequantize",
        nnapi_sample("q", int8),
        draw_nnapi("q", int8),
        lambda q, scales, dim: training.dequantize(q, scales, None, dim),
        BAD_NNAPI,
    ),
    OpInfo(
        "_nnapi_scales_of_weights",
        lambda *size: {"w": matrix(*size), "channel_dim": 1},
        draw_weights,
        mobile.nnapi_scales,
        {"w is empty": {"w": torch.ones(2, 0)}},
        made_of_aten=True,
    ),
    OpInfo(
        "_nnapi_checked_scales",
        lambda rows, columns: {"scales": random_scales(columns), "channel_dim": 1},
        draw_scales,
        lambda scales, dim: scales.float(),
        {"greater than zero": {"scales": torch.zeros(3)}},
        checks_values=True,
    ),
]
