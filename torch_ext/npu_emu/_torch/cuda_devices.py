"""Makes a "cuda" device mean the npu of that index, wherever torch takes a device.

It replaces torch's functions. A function mode would reach only one thread, and slow every call.
"""

from collections.abc import Callable
from functools import wraps
from inspect import isroutine
from typing import Any

import torch
import torch._dynamo  # its tables must hold torch's own functions, so that it traces through ours
import torch.distributed as dist
from torch.distributed import device_mesh
from torch.jit import _builtins
from torch.utils import _device, _triton

from .import_hook import when_imported

_KEYWORDS = "device", "device_type", "device_id"
_WITHOUT_SCHEMA = {"as_tensor", "asarray", "new", "new_tensor", "tensor", "type"}


def as_npu(value: Any) -> Any:
    """Return the npu for a "cuda" device, name or tensor type, and anything else as it is."""
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("npu", value.index)
    if isinstance(value, str) and value.startswith(("cuda", "torch.cuda.")):
        return value.replace("cuda", "npu", 1)
    return value


def _replace(owner: Any, name: str, function: Callable[..., Any]) -> None:
    """Replace ``owner.name`` by ``function``, also in torch's tables that hold the original."""
    original = getattr(owner, name)
    wraps(original)(function)
    if not isinstance(owner, type):  # so that pickle finds it
        function.__module__, function.__qualname__ = owner.__name__, name
    if operator := _builtins._find_builtin(original):
        _builtins._register_builtin(function, operator)
    lazy: Any = torch.nn.UninitializedParameter
    if original in lazy._allowed_methods:
        lazy._allowed_methods.append(function)
    setattr(owner, name, function)


def _translate(owner: Any, name: str, instead: Callable[..., Any] | None = None) -> None:
    """Have a function take "cuda" devices, by position or by keyword."""
    function = instead or getattr(owner, name)

    def translating(*args: Any, **kwargs: Any) -> Any:
        for keyword in _KEYWORDS:
            if keyword in kwargs:
                kwargs[keyword] = as_npu(kwargs[keyword])
        return function(*[as_npu(value) for value in args], **kwargs)

    _replace(owner, name, translating)


def _redirect_tensors() -> None:
    _device._device_constructors()  # caches the originals, which are what a default device sees
    names = _WITHOUT_SCHEMA | {
        schema.name.removeprefix("aten::").removeprefix("fft_")
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::")
        and any(argument.name == "device" for argument in schema.arguments)
    }
    for owner in torch, torch.fft, torch.Tensor:
        for name in names:
            if not name.startswith("_") and isroutine(getattr(owner, name, None)):
                _translate(owner, name)
    _translate(_device.DeviceContext, "__init__")
    tensor: Any = torch.Tensor
    _translate(tensor, "cuda", tensor.npu)  # which Module.cuda calls
    tensor.is_cuda = tensor.is_npu


def _redirect_storages() -> None:
    def restore(storage: Any, location: str) -> Any:
        if as_npu(location) == location:
            return None
        return torch.serialization.default_restore_location(storage, as_npu(location))

    torch.serialization.register_package(0, lambda storage: None, restore)
    storages: list[Any] = [torch.UntypedStorage, torch.TypedStorage]
    for storage in storages:
        _translate(storage, "cuda", storage.npu)
        _translate(storage, "to")


def _redirect_amp() -> None:
    is_enabled, initialize = torch.is_autocast_enabled, torch.amp.GradScaler.__init__
    make_autocast = torch.autocast.__init__

    # Both default to "cuda".
    def is_autocast_enabled(device_type: str = "npu") -> bool:
        return is_enabled(device_type)

    def initialize_scaler(self: Any, device: str = "npu", *args: Any, **kwargs: Any) -> None:
        initialize(self, device, *args, **kwargs)

    # Not by _translate: torch 2.9's compiler crashes if it meets an autocast that is half made.
    def initialize_autocast(self: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
        make_autocast(self, as_npu(device_type), *args, **kwargs)

    _translate(torch, "is_autocast_enabled", is_autocast_enabled)
    _translate(torch.amp.GradScaler, "__init__", initialize_scaler)
    _replace(torch.autocast, "__init__", initialize_autocast)
    for name in "get_autocast_dtype", "set_autocast_dtype", "set_autocast_enabled":
        _translate(torch, name)
    for name in "custom_fwd", "custom_bwd":
        _translate(torch.amp, name)


def _redirect_class(name: str, default_device: str | None) -> None:
    """For a class of torch's whose first argument is a device. Its instances stay torch's own."""
    original = getattr(torch, name)

    class AnyInstance(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            if cls is not Redirected:
                return type.__instancecheck__(cls, instance)
            return isinstance(instance, original)

    class Redirected(original, metaclass=AnyInstance):  # type: ignore[misc, valid-type]
        def __new__(cls, device: Any = default_device, **options: Any) -> Any:
            return original.__new__(
                original if cls is Redirected else cls, as_npu(device), **options
            )

    Redirected.__module__, Redirected.__name__, Redirected.__qualname__ = "torch", name, name
    setattr(torch, name, Redirected)


def _skip_scripting() -> None:
    """The real module does this too, since TorchScript would not see any of the redirections."""
    _replace(torch.jit, "script", lambda obj, *args, **kwargs: obj)


def _redirect_profiler() -> None:
    initialize = torch.autograd.profiler.profile.__init__

    # torch now believes that CUDA is there, and would try to time its events.
    def initialize_for_host(self: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("use_device") == "cuda":
            kwargs |= {"use_device": None, "use_cpu": True}
        initialize(self, *args, **kwargs)

    _replace(torch.autograd.profiler.profile, "__init__", initialize_for_host)


def _hide_triton() -> None:
    """CUDA builds of torch bring Triton, and the compiler would then ask for a GPU's capability."""
    vars(_triton).update(has_triton_package=lambda: False)


def _hide_from_inductor(codecache: Any) -> None:
    """Inductor still compiles CPU graphs, and would name its cache after a GPU's properties."""
    codecache.CacheBase.get_system = staticmethod(lambda: {"hash": "npu_emu"})


def _redirect_distributed() -> None:
    backend: Any = dist.Backend
    parse = backend.__new__

    # Every backend's name passes through here, as in "nccl" or "cpu:gloo,cuda:nccl".
    def parse_as_hccl(cls: type, name: Any) -> Any:
        if isinstance(name, str):
            name = name.lower().replace("nccl", "hccl").replace("cuda:", "npu:")
        return parse(cls, name)

    backend.__new__ = staticmethod(parse_as_hccl)
    _replace(dist, "is_nccl_available", lambda: True)
    _translate(dist, "init_process_group")
    _translate(dist, "new_group")
    _translate(dist.ProcessGroup, "_get_backend")
    _translate(device_mesh.DeviceMesh, "__init__")


def redirect() -> None:
    """Take effect on every thread, for the rest of the process."""
    _redirect_tensors()
    _redirect_storages()
    _redirect_amp()
    _redirect_class("Generator", "cpu")
    _redirect_class("Event", None)
    _translate(torch, "get_device_module")
    _skip_scripting()
    _redirect_profiler()
    _hide_triton()
    when_imported("torch._inductor.codecache", _hide_from_inductor)
    if dist.is_available():
        _redirect_distributed()
