"""Calls of the mixture-of-experts functions."""

import torch
from torch import float16, int8
from torch.utils._pytree import tree_map_only

from helpers import random_values
from opinfo import moe
from opinfo.fused import normal

INFOS = {info.name: info for info in moe.OPINFOS}
GROUPED = "npu_grouped_matmul"


def grouped(dtype=float16, weight_dtype=None, depth=32, width=32, **changes):
    """Seven rows for three experts, of which the second gets none."""

    def values(shape, dtype):
        return (
            normal(*shape, dtype=dtype) if dtype.is_floating_point else random_values(shape, dtype)
        )

    return {
        "x": [values((7, depth), dtype)],
        "weight": [values((3, depth, width), weight_dtype or dtype)],
        "group_list": torch.tensor([2, 2, 7]),
        "split_item": 2,
        "group_type": 0,
    } | changes


def grouped_int8(**changes):
    return grouped(int8, **{"output_dtype": torch.int32} | changes)


def sample(name, /, **changes):
    return (grouped() if name == GROUPED else INFOS[name].make()) | changes


def on_device(call):
    return tree_map_only(torch.Tensor, lambda x: x.to("npu"), call)


def transposed(x):
    """The same values, as a transposed view."""
    return x.mT.contiguous().mT
