"""ONE's and NNAPI's quantizers."""

from collections.abc import Iterator
from functools import partial

import torch
from tests.mobile import litert

from npu_emu import nnapi, onert

from .core import LARGE, beside_float32_quantize
from .method import Case


def mobile() -> Iterator[Case]:
    x = torch.randn(LARGE)
    q = torch.randint(0, 256, LARGE, dtype=torch.uint8)
    for arch in "x86", "aarch64":
        quantize = partial(litert.quantizer, x, None, (0.03, 128), torch.uint8)
        yield beside_float32_quantize(
            f"onert.quantize 4096×4096, {arch}",
            partial(onert.quantize, x, 0.03, 128, torch.uint8, arch),
            quantize(arch)(),
            {"LiteRT": quantize("fastest")},
        )
    requantize = partial(litert.quantizer, q, (0.3, 128), (0.7, 5), torch.int8)
    yield beside_float32_quantize(
        "onert.requantize 4096×4096",
        partial(onert.requantize, q, 0.3, 128, 0.7, 5, torch.int8),
        requantize("x86")(),
        {"LiteRT": requantize("fastest")},
    )
    params = nnapi.SymmPerChannelQuantParams.from_weights(x, 0)
    scaled = (x * (1 / params.scales[:, None])).double()
    yield beside_float32_quantize(
        "NNAPI quantize 4096×4096",
        partial(params.quantize, x),
        (scaled + scaled.sign() / 2).to(torch.int8),
        {},
    )
