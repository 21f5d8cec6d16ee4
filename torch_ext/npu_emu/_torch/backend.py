"""What torch must be told about a new device."""

import sys
from functools import wraps
from types import ModuleType
from typing import Any

import torch
from torch.utils import backend_registration


def other_backend() -> str | None:
    """Return the name of the device that has taken torch's one slot, if any has."""
    name = torch._C._get_privateuse1_backend_name()
    return name if name != "privateuseone" or hasattr(torch, name) else None


def name_device(module: ModuleType) -> None:
    """Call the device "npu", and make ``module`` answer as ``torch.npu``."""
    backend_registration.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", module)
    # Or `import torch.npu.amp` would load a second copy.
    for name, submodule in list(sys.modules.items()):
        if name.startswith(f"{module.__name__}."):
            sys.modules[name.replace(module.__name__, "torch.npu", 1)] = submodule
    torch.get_device_module.cache_clear()


def add_methods() -> None:
    """Define ``npu()`` and ``is_npu``, for the parameters of lazy modules too."""
    backend_registration.generate_methods_for_privateuse1_backend(for_storage=True)
    lazy: Any = torch.nn.UninitializedParameter
    lazy._allowed_methods.append(lazy.npu)  # lazy buffers share the list


def print_from_host() -> None:
    """torch formats values with casts and reductions, which are not the program's to answer for."""
    module: Any = torch._tensor_str
    format_values = module._tensor_str

    @wraps(format_values)
    def on_host(self: torch.Tensor, indent: int) -> str:
        return format_values(self.cpu() if self.device.type == "npu" else self, indent)

    module._tensor_str = on_host


def make_backward_work() -> None:
    """Autograd makes its devices' threads at the first backward pass, and never again."""
    if torch._C._autograd._get_sequence_nr() == 0:  # this thread has not even recorded a graph
        return
    try:
        with torch.inference_mode(False), torch.enable_grad():
            x = torch.empty(0, dtype=torch.float32, device="npu", requires_grad=True)
            torch.autograd.grad(x.view(0), x, x.detach())
    except RuntimeError:
        torch.autograd.set_multithreading_enabled(False)
