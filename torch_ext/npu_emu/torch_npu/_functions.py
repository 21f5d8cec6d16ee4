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
    names = {a.name for one in packet.overloads() for a in getattr(packet, one)._schema.arguments}
    in_other_overloads = names - signature.parameters.keys()

    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            return op(*args, **kwargs)
        except RuntimeError:
            if not kwargs.keys() & in_other_overloads:
                signature.bind(*args, **kwargs)  # a call that does not fit is a TypeError
            raise

    # Tracebacks show the code's name, and torch.compile counts recompilations by code.
    function.__code__ = function.__code__.replace(co_name=name)
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = __package__, doc
    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__annotations__ = {p.name: p.annotation for p in signature.parameters.values()}
    function.__annotations__["return"] = signature.return_annotation
    if "out" in packet.overloads():
        function.out = packet.out  # type: ignore[attr-defined]
    return function


def _all_functions() -> dict[str, Callable[..., Any]]:
    # Of a function's overloads, the unnamed one comes last and gives the signature.
    declared = sorted(_C.torch_npu_functions(), key=lambda one: "." not in one[0].partition("(")[0])
    functions = (_function(*one) for one in declared)
    return {function.__name__: function for function in functions}


FUNCTIONS = _all_functions()
DTYPE_NUMBERS = _C.dtype_numbers()
