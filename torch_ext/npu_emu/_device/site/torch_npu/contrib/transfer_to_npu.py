"""Importing this makes "cuda" mean the npu, and "nccl" hccl, for the rest of the process."""

from collections.abc import Callable
from functools import update_wrapper
from inspect import isclass, isfunction
from types import ModuleType
from typing import Any, NoReturn

import torch

from npu_emu._core.notices import not_emulated
from npu_emu._torch import cuda_devices
from npu_emu.torch_npu._missing import real_names

from .. import npu
from ..npu import _cards


def _not_emulated(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        advice = "Try this call on a card."
        raise not_emulated(f"torch.npu.{name}", f"torch.npu.{name} is not emulated.", advice)

    return refuse


def _stand_in(name: str, original: Any) -> object:
    """A class is replaced by a class, since annotations and ``isinstance`` name it."""
    refuse = _not_emulated(name)
    if isclass(original):
        return type(name, (), {"__init__": refuse})
    # The compiler of torch 2.14 reads `use_mem_pool.__wrapped__`.
    return update_wrapper(refuse, original, assigned=(), updated=())


def _needs_a_gpu(original: object) -> bool:
    return isfunction(original) or (isclass(original) and not issubclass(original, Exception))


def _answer_as_npu() -> None:
    """Change ``torch.cuda`` and its modules in place, since torch and the program hold them."""
    cuda = torch.cuda
    ours: dict[str, Any] = {
        name: _stand_in(name, vars(cuda)[name])
        for name in real_names("torch.npu")
        if not name.startswith("_") and _needs_a_gpu(vars(cuda).get(name))
    }
    ours |= {name: getattr(npu, name) for name in [*npu.__all__, "_lazy_call"]}
    ours |= {name: getattr(npu.amp, name) for name in npu.amp.__all__}
    ours |= {"CUDAGraph": npu.NPUGraph, "DoubleTensor": npu.FloatTensor}
    ours["_set_allocator_settings"] = npu.memory._set_allocator_settings
    for module in cuda, cuda.amp, cuda.graphs, cuda.memory, cuda.random, cuda.streams:
        for name in ours.keys() & vars(module).keys():
            if not isinstance(ours[name], ModuleType):
                setattr(module, name, ours[name])


_answer_as_npu()
_cards.DEVICE_TYPES.add("cuda")
cuda_devices.redirect()
# If torch was built with CUDA, libraries such as torchao would take the card for a GPU.
torch.version.cuda = None
