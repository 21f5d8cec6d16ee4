"""Sends torch's own dropout, fill and per-channel quantizer through our operators."""

from contextlib import nullcontext
from inspect import unwrap
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._core.native import _C
from .._core.products import Override, get_product
from .._core.scoped import Scoped
from .._torch.modes import call_past_modes, may_run_python
from .._torch.reruns import EarlierBlocks, may_start_a_block, rerun_inside, running_blocks
from .replacements import DROPOUTS, REPLACEMENTS, can_replace

# As they were before a profiler or a spy wrapped them.
_TENSOR_BACKWARD = unwrap(Tensor.backward)
_BACKWARD = unwrap(torch.autograd.backward)
_GRAD = unwrap(torch.autograd.grad)


def _unwrapped(func: Any) -> Any:
    """Return torch's own function. A mode is given the wrapper of it, which has already run."""
    if func is Tensor.backward or func is _TENSOR_BACKWARD:
        return _TENSOR_BACKWARD
    if func is torch.autograd.backward or func is _BACKWARD:
        return _BACKWARD
    return _GRAD if func is torch.autograd.grad or func is _GRAD else None


class _Emulation(TorchFunctionMode):
    """A checkpoint must rerun its block with the dropout of its forward: ours, or else torch's."""

    # For a mode that starts inside a compiled function.
    _earlier_blocks: EarlierBlocks | None = None
    _settled_blocks: WeakSet[Any] = WeakSet()  # noqa: RUF012
    _keeps_torchs_dropout = False

    def start(self) -> None:
        """A block that is running already will start the emulation itself when it is rerun."""
        if not torch.compiler.is_compiling():
            self._earlier_blocks = EarlierBlocks()
            self._settled_blocks = WeakSet(running_blocks())

    def _follow_checkpoints(self) -> None:
        """Compiled code cannot inspect frames, so it uses the flag as it was last set."""
        if torch.compiler.is_compiling():
            return
        earlier = self._earlier_blocks
        self._keeps_torchs_dropout = earlier is not None and earlier.is_rerunning()
        if self._keeps_torchs_dropout:
            return
        product = get_product()
        for block in running_blocks():
            if block not in self._settled_blocks:
                self._settled_blocks.add(block)
                rerun_inside(block, lambda: _Emulating(product))

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in DROPOUTS:
            self._follow_checkpoints()
            if self._keeps_torchs_dropout:
                return func(*args, **kwargs)
        if func in REPLACEMENTS and can_replace(func, [*args, *kwargs.values()]):
            return REPLACEMENTS[func](*args, **kwargs)
        if torch.compiler.is_compiling():
            if _unwrapped(func):
                return torch.compiler.disable(self._stay_active)(func, types, args, kwargs)
        elif _unwrapped(func) or may_run_python(func):
            return self._stay_active(func, types, args, kwargs)
        result = func(*args, **kwargs)
        if may_start_a_block(func):
            self._follow_checkpoints()
        return result

    def _stay_active(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        """torch suspends a mode while it handles a call, but these run more of the program."""
        if any(kind is not Tensor for kind in types):
            return NotImplemented  # a subclass goes first, and its own call comes back here
        try:
            with self:
                return call_past_modes(_unwrapped(func) or func, args, kwargs)
        finally:
            self._follow_checkpoints()


class _Emulating:
    def __init__(self, product: str | None) -> None:
        self._product = Override(product) if product else nullcontext()
        self._mode = _Emulation()

    def __enter__(self) -> None:
        self._product.__enter__()
        self._mode.start()
        self._mode.__enter__()

    def __exit__(self, *error: Any) -> None:
        self._mode.__exit__(*error)
        self._product.__exit__(*error)


def emulate(product: str | None = None) -> Scoped:
    """Run unchanged torch code as a product would, by default the current one.

    On this thread, ``F.dropout``, ``torch.dropout``, ``nn.Dropout``, ``Tensor.fill_`` and
    ``torch.quantize_per_channel`` get the device's arithmetic and refusals. Everything else runs
    natively and unchecked, and so does dropout inside attention.
    """
    name = None if product is None else _C.canonical_name(product)
    return Scoped(lambda: _Emulating(name))
