"""Importing this makes "cuda" mean the npu, and "nccl" hccl, for the rest of the process."""

from types import ModuleType

import torch

from npu_emu._torch import cuda_devices

from .. import npu
from ..npu import _cards


def _answer_as_npu() -> None:
    """Change ``torch.cuda`` and its modules in place, since torch and the program hold them."""
    ours = {name: getattr(npu, name) for name in npu.__all__}
    ours |= {name: getattr(npu.amp, name) for name in npu.amp.__all__}
    ours["CUDAGraph"] = npu.NPUGraph
    cuda = torch.cuda
    for module in cuda, cuda.amp, cuda.graphs, cuda.memory, cuda.random, cuda.streams:
        for name in ours.keys() & vars(module).keys():
            if not isinstance(ours[name], ModuleType):
                setattr(module, name, ours[name])


_answer_as_npu()
_cards.DEVICE_TYPES.add("cuda")
cuda_devices.redirect()
