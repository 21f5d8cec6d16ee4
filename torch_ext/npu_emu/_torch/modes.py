"""Keeping a function mode alive through backward."""

from functools import cache
from types import FunctionType


@cache
def past_function_modes(function: FunctionType) -> FunctionType:
    """A copy of one of torch's functions that does not hand itself to the active mode again."""
    blind = dict.fromkeys(["has_torch_function", "has_torch_function_unary"], lambda _: False)
    copy = FunctionType(
        function.__code__, function.__globals__ | blind, argdefs=function.__defaults__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
