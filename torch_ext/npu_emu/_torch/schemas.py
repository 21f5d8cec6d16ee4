"""Operator schemas as Python signatures."""

from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import Any

import torch

_ANNOTATIONS: dict[str, Any] = {
    "Tensor": torch.Tensor,
    "ScalarType": torch.dtype | int,
    "Layout": torch.layout,
    "Device": torch.device | str,
    "SymInt": int,
    "int": int,
    "float": float,
    "Scalar": float,
    "bool": bool,
    "str": str,
}


def _annotation(kind: Any) -> Any:
    if isinstance(kind, torch.OptionalType):
        return _annotation(kind.getElementType()) | None
    if isinstance(kind, torch.ListType):
        return Sequence[_annotation(kind.getElementType())]  # type: ignore[misc]
    return _ANNOTATIONS[kind.str()]


def _parameter(argument: Any) -> Parameter:
    return Parameter(
        argument.name,
        Parameter.KEYWORD_ONLY if argument.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
        default=argument.default_value if argument.has_default_value() else Parameter.empty,
        annotation=_annotation(argument.real_type),
    )


def name_and_signature(schema: str) -> tuple[str, Signature]:
    parsed: Any = torch._C.parse_schema(schema)
    results = tuple(_annotation(result.real_type) for result in parsed.returns)
    returns = tuple[results] if len(results) > 1 else next(iter(results), None)  # type: ignore[valid-type]
    parameters = [_parameter(argument) for argument in parsed.arguments]
    return parsed.name, Signature(parameters, return_annotation=returns)
