"""What torch must be told about a new device."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from multiprocessing.reduction import ForkingPickler
from types import ModuleType
from typing import Any

import torch
from torch.multiprocessing.reductions import reduce_storage
from torch.utils import backend_registration

from .deep_copies import after_deep_copies
from .import_hook import when_imported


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
    """torch formats values with casts and reductions, which must not be judged."""
    module: Any = torch._tensor_str
    format_values = module._tensor_str

    @wraps(format_values)
    def on_host(self: torch.Tensor, indent: int) -> str:
        return format_values(self.cpu() if self.device.type == "npu" else self, indent)

    module._tensor_str = on_host


def keep_formats_in_deep_copies() -> None:
    """torch copies a storage's bytes, and knows nothing of its format."""

    def keep_format(original: torch.Tensor, copy: torch.Tensor) -> None:
        if original.device.type == "npu" and type(copy) in (torch.Tensor, torch.nn.Parameter):
            torch.ops.npu_emu.npu_format_cast_.Tensor(copy, original)

    after_deep_copies(keep_format)


def refuse_sharing(error_for: Callable[[str, str, str], Exception]) -> None:
    """A copy would not do: each process must see what the other writes."""

    def reduce(storage: torch.UntypedStorage) -> Any:
        if storage.device.type == "npu":
            message = "sharing an npu tensor with another process is not emulated."
            raise error_for("sharing", message, "Send tensor.cpu().")
        return reduce_storage(storage)

    ForkingPickler.register(torch.UntypedStorage, reduce)


def allow_flex_attention() -> None:
    """torch has a fixed list of the devices that may call it."""

    def widen_list(module: Any) -> None:
        validate = module._validate_device

        def unless_npu(query: torch.Tensor, *others: torch.Tensor) -> None:
            if query.device.type != "npu":
                validate(query, *others)

        module._validate_device = unless_npu

    when_imported("torch.nn.attention.flex_attention", widen_list)


def give_hooks_frames() -> None:
    """The device knows the program's hook by its Python frame, and ``Tensor.half`` has none."""
    hooks: Any = torch.autograd.graph.saved_tensors_hooks
    initialize = hooks.__init__

    def in_python(hook: Any) -> Any:
        is_native = inspect.isbuiltin(hook) or inspect.ismethoddescriptor(hook)
        return (lambda value: hook(value)) if is_native else hook

    @wraps(initialize)
    def with_frames(self: Any, pack_hook: Any, unpack_hook: Any) -> None:
        initialize(self, in_python(pack_hook), in_python(unpack_hook))

    hooks.__init__ = with_frames
