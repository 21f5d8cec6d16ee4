"""Calls of the fused functions, by name."""

import torch
from torch.utils._pytree import tree_map_only

from npu_emu import torch_npu
from opinfo import attention, attention_forms, layers, mla, transformer
from opinfo.info import tensors_in

FAMILIES = transformer, attention, attention_forms, mla, layers
INFOS = {
    info.name: info for one in FAMILIES for info in one.OPINFOS if hasattr(torch_npu, info.name)
}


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


def difference_quotient(name, call, argument, dy):
    """The gradient of the reference, in float64."""

    def widened(x):
        return x.detach().to(torch.float64, copy=True).contiguous() if x.is_floating_point() else x

    call = tree_map_only(torch.Tensor, widened, call)
    x, step = call[argument].view(-1), 1e-6
    gradient = torch.empty_like(x)
    for i, value in enumerate(x.tolist()):
        x[i] = value + step
        above = INFOS[name].expect(call)[0]
        x[i] = value - step
        gradient[i] = ((above - INFOS[name].expect(call)[0]) * dy).sum() / (2 * step)
        x[i] = value
    return gradient.view(call[argument].shape)
