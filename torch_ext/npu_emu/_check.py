"""Judges one run against every product."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ._call_site import call_site
from ._emulate import emulate
from ._native import _C
from ._products import PRODUCTS, get_product, product
from ._report import Report


class _RefusedEverywhere(BaseException):
    """Not an ``Exception``, so that the checked code's own handlers let it through."""


@cache
def _public_name(op: Any) -> str | None:
    """The product table's name for an operator, with which a private one's name starts."""
    namespace, _, name = op.name().partition("::")
    matches = [entry for entry in _C.operator_arguments() if name.lstrip("_").startswith(entry)]
    return max(matches, key=len, default=None) if namespace == "npu_emu" else None


def _on_meta(tensor: Tensor) -> Tensor:
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        return tensor  # every operator rejects it before doing any work
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _refusals(op: Any, args: Any, kwargs: Any) -> dict[str, str]:
    """Each refusing product's message, from the operator's own checks. Other errors are raised."""
    args, kwargs = tree_map_only(Tensor, _on_meta, (args, kwargs))
    if op is torch.ops.npu_emu.dropout_gen_mask.default:
        kwargs["device"] = "meta"
    messages = {}
    for name in PRODUCTS:
        try:
            with product(name):
                op(*args, **kwargs)
        except RuntimeError as error:
            if not str(error).startswith("call "):
                raise
            messages[name] = str(error)
    return messages


def _is_our_gradient() -> bool:
    node = torch._C._current_autograd_node()
    return node is not None and "npu_emu::" in node.name()


class _Judge(TorchDispatchMode):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = _public_name(func)
        if name is None:
            return func(*args, **kwargs)
        messages = _refusals(func, args, kwargs)
        takers = [taker for taker in (get_product(), *PRODUCTS) if taker not in messages]
        # A gradient would repeat the verdict on its forward call, at the line of backward().
        if not (takers and _is_our_gradient()):
            self._report._record(call_site(), name, messages)
        if not takers:
            self._report._stopped_at = call_site()
            raise _RefusedEverywhere
        with product(takers[0]):
            return func(*args, **kwargs)


def check(fn: Callable[..., object], /, *args: Any, **kwargs: Any) -> Report:
    """Run ``fn(*args, **kwargs)`` once under :func:`emulate`, and judge it on every product.

    A call that the current product refuses runs on one that accepts it. If none does, the run ends
    there. Compiled functions run eagerly, and exceptions of ``fn`` itself pass through.

    Returns:
        A report with ``ok(product)`` and ``refusals``, which prints as a table.
    """
    report = Report()
    with (
        suppress(_RefusedEverywhere),
        torch.compiler.set_stance("force_eager"),
        emulate(),
        _Judge(report),
    ):
        fn(*args, **kwargs)
    return report
