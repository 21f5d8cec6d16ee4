"""Calls of the fused functions, by name."""

import torch
from torch.utils._pytree import tree_map_only

from npu_emu import torch_npu
from opinfo import attention, transformer
from opinfo.info import tensors_in

INFOS = {info.name: info for info in (*transformer.OPINFOS, *attention.OPINFOS)}


def sample(name, /, dtype=torch.float16, **changes):
    def converted(x):
        return x.to(dtype) if x.dtype == torch.float16 else x

    return tree_map_only(torch.Tensor, converted, INFOS[name].make()) | changes


def run(name, call):
    returned = tensors_in(getattr(torch_npu, name)(**call))
    return returned or [call[argument] for argument in INFOS[name].written]


def checked(name, /, **call):
    """The results, once they have been compared with the reference's."""
    expected, results = INFOS[name].expect(call), run(name, call)
    for pair in zip(results, expected, strict=True):
        INFOS[name].compare(*pair)
    return results
