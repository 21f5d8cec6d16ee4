"""Keeping a function mode alive inside a call that it handles."""

from functools import cache
from types import FunctionType
from typing import Any

import torch
from torch._C import _functorch
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket

_redispatch = getattr(torch.overrides, "redispatch_function", None)


def may_run_python(func: Any) -> bool:
    """Whether ``func`` is ``torch.cond`` or the like, or a program's own operator."""
    if _redispatch is None or not isinstance(func, OpOverload | OpOverloadPacket):
        return _redispatch is not None and isinstance(func, HigherOrderOperator)
    name = func._name if isinstance(func, OpOverload) else func._qualified_op_name
    return not name.startswith(("npu_emu::", "npu::", "aten::", "prim", "profiler::"))


def is_transforming_gradients() -> bool:
    """Whether forward mode or ``torch.func.grad`` is at work. A compiler cannot tell."""
    if torch.compiler.is_compiling():
        return False
    transforms = _functorch.get_interpreter_stack() or []
    return torch.autograd.forward_ad._current_level >= 0 or any(
        transform.key() == _functorch.TransformType.Grad for transform in transforms
    )


def call_past_modes(func: Any, args: Any, kwargs: Any) -> Any:
    """Call one of torch's functions, which then does not hand itself to the active mode again."""
    if _redispatch is None:
        return _blind_copy(func)(*args, **kwargs)
    return _redispatch(func, (), args, kwargs)


@cache
def _blind_copy(function: FunctionType) -> FunctionType:
    """A copy of the function that ignores modes, for a torch without ``redispatch_function``."""
    blind = dict.fromkeys(["has_torch_function", "has_torch_function_unary"], lambda _: False)
    copy = FunctionType(
        function.__code__, function.__globals__ | blind, argdefs=function.__defaults__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
