"""With ``TRITON_INTERPRET=1``, triton-ascend's own interpreter runs its kernels on the device."""

import inspect
import itertools
import os
from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch

from .._core.native import _C
from .._core.products import get_product
from .._torch.import_hook import when_imported
from .triton_writes import undoing_writes_outside

# An operator cannot take a function, so it takes the function's number. A captured launch
# stays here for the rest of the process, because a graph may replay it.
_launches: dict[int, Callable[[list[torch.Tensor]], None]] = {}
_numbers = itertools.count()


def is_interpreting() -> bool:
    return os.environ.get("TRITON_INTERPRET") == "1"


def _properties(device: object) -> dict[str, int]:
    card = _C.product_record(get_product())
    cores = {"num_aicore": card["cube_cores"], "num_vectorcore": card["vector_cores"]}
    return {"max_shared_mem": 1} | cores


def _activate_driver(module: Any) -> None:
    """The driver would look for CANN, and compile against it."""
    if "ascend" not in module.backends or not is_interpreting():
        return
    driver = module.backends["ascend"].driver
    driver.__init__ = lambda self: None
    driver.is_active = staticmethod(lambda: True)
    driver.utils = SimpleNamespace(get_device_properties=_properties)


def _define_operator() -> Any:
    """The device hands an operator's CPU kernel the tensors' own memory, and graphs record it."""
    name = "npu_emu_device::triton_kernel"
    torch.library.define(name, "(Tensor(a!)[] tensors, int launch) -> ()")
    torch.library.impl(name, "cpu", lambda tensors, launch: _launches[launch](tensors))
    return torch.ops.npu_emu_device.triton_kernel


def _is_pointer(value: object) -> bool:
    """A card can also read the host's pinned memory, which therefore stays as it is."""
    return isinstance(value, torch.Tensor) and not (value.is_cpu and value.is_pinned())


def _without_wrapper(value: Any, wrapper: Any) -> Any:
    """``triton.reinterpret`` wraps a tensor, to give it another dtype."""
    return value.base if isinstance(value, wrapper) else value


def _whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    """A kernel gets only an address, so it may write beyond the tensor's own elements."""
    return tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)


def _launch_as_one_call(module: Any) -> None:
    """The interpreter would copy each tensor to the host, which a capture refuses."""
    if not is_interpreting():
        return
    interpret, operator = module.GridExecutor.__call__, _define_operator()

    @wraps(interpret)
    def launch(executor: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("warmup"):
            return
        # The other keywords are options of the card's compiler, such as multibuffer.
        known = {name: value for name, value in kwargs.items() if name in executor.arg_names}
        arguments = inspect.getcallargs(executor.fn, *args, **known)
        wrapper = module.triton.TensorWrapper
        plain = {name: _without_wrapper(value, wrapper) for name, value in arguments.items()}
        if not any(getattr(value, "is_npu", False) for value in plain.values()):
            return interpret(executor, **arguments)
        if callable(executor.grid):  # a replay must not call it with later values of its variables
            executor.grid = executor.grid(arguments)
        names = [name for name, value in plain.items() if _is_pointer(value)]
        tensors = [plain[name].detach() for name in names]
        dtypes = [arguments.pop(name).dtype for name in names]

        def run(on_host: list[torch.Tensor]) -> None:
            pointers = {
                name: tensor if dtype == tensor.dtype else wrapper(tensor, dtype)
                for name, dtype, tensor in zip(names, dtypes, on_host, strict=False)
            }
            interpret(executor, **arguments, **pointers)

        number = next(_numbers)
        _launches[number] = run
        written = [*tensors, *map(_whole_storage, tensors)]
        if _C.graphs.is_recording():
            with undoing_writes_outside(tensors, module._interpreter):
                operator(written, number)
        else:
            try:
                operator(written, number)
            finally:
                del _launches[number]

    module.GridExecutor.__call__ = launch


def hook_triton() -> None:
    when_imported("triton.backends", _activate_driver)
    when_imported("triton.runtime.interpreter", _launch_as_one_call)
