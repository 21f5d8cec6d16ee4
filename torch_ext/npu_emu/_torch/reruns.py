"""Finds the running blocks that backward may run again, whenever backward comes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
from torch.utils import checkpoint

_CHECKPOINT = checkpoint.checkpoint.__wrapped__.__code__  # type: ignore[attr-defined]
_CALLS_A_FUNCTION = torch.autograd.Function.apply.__func__.__code__  # type: ignore[attr-defined]


def backward_pass() -> int:
    """Return a number for the backward pass that is running, or -1."""
    return torch._C._current_graph_task_id()


def running_blocks() -> Iterator[Any]:
    """Yield the checkpoints around this call. Any autograd function may be a reentrant one."""
    frame: FrameType = sys._getframe()
    while caller := frame.f_back:
        if caller.f_code is _CHECKPOINT and (steps := caller.f_locals.get("gen")):
            yield steps.gi_frame.f_locals.get("new_frame")
        elif caller.f_code is _CALLS_A_FUNCTION and frame.f_code.co_argcount:
            first = frame.f_locals.get(frame.f_code.co_varnames[0])
            yield first if isinstance(first, BackwardCFunction) else None
        frame = caller


def rerun_inside(block: Any, context: Callable[[], AbstractContextManager[None]]) -> None:
    """Have backward enter a new context before it runs the block again."""
    if isinstance(block, BackwardCFunction):
        # Autograd restores the thread's state after each node, and so leaves the context.
        block.register_prehook(lambda _: context().__enter__())
        return
    rerun = block.recompute_fn

    def inside(*args: Any, **kwargs: Any) -> Any:
        with context():
            return rerun(*args, **kwargs)

    block.recompute_fn = inside
