"""A function for each operator that is declared ``in_torch_npu``."""

from collections.abc import Callable
from typing import Any

import torch

from .._core.native import _C
from .._torch.schemas import name_and_signature


def _function(schema: str, doc: str) -> Callable[..., Any]:
    name, signature = name_and_signature(schema)
    packet = getattr(torch.ops.npu_emu, name)
    op = packet if len(packet.overloads()) > 1 else packet.default

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            return op(*args, **kwargs)
        except RuntimeError:
            if "self" not in kwargs and "dst" not in kwargs:  # only other overloads have these
                signature.bind(*args, **kwargs)  # a call that does not fit is a TypeError
            raise

    # Tracebacks show the code's name, and torch.compile counts recompilations by code.
    function.__code__ = function.__code__.replace(co_name=name)
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "npu_emu.torch_npu", doc
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    function.__annotations__["return"] = signature.return_annotation
    return function


# Of a function's overloads, the last gives the signature.
FUNCTIONS = {
    function.__name__: function
    for function in (_function(*declared) for declared in _C.torch_npu_functions())
}
DTYPE_NUMBERS = _C.dtype_numbers()
