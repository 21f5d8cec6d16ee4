"""Finds the running blocks that backward may run again, whenever backward comes."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction, Function
from torch.utils import checkpoint


def moment() -> tuple[int, int]:
    """Return the running backward pass, or -1, and the number of the next node of the graph."""
    return torch._C._current_graph_task_id(), torch._C._autograd._get_sequence_nr()


def is_rerun_from_before(since: tuple[int, int]) -> bool:
    """Whether a later backward pass is rerunning a block whose forward preceded that moment."""
    node = torch._C._current_autograd_node()
    if node is None or moment()[0] == since[0] or not torch.is_grad_enabled():
        return False
    return node._sequence_nr() < since[1]


def may_start_a_block(func: Any) -> bool:
    """Both forms of checkpoint switch gradients off, which a function mode sees."""
    return func is torch._C._set_grad_enabled


def _descendants(base: type) -> list[Any]:
    return [one for child in base.__subclasses__() for one in (child, *_descendants(child))]


def _forwards_that_may_be_running() -> set[int]:
    """Return the ids of the code of autograd functions. Their names may be anything."""
    # Autograd turns forward-mode gradients off while the forward of a function runs.
    if torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled():
        return set()
    return {id(getattr(one.forward, "__code__", None)) for one in _descendants(Function)}


def running_blocks() -> Iterator[Any]:
    """Yield the checkpoints around this call. Any autograd function may be a reentrant one."""
    forwards = _forwards_that_may_be_running()
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is vars(checkpoint) and (steps := frame.f_locals.get("gen")):
            if block := steps.gi_frame.f_locals.get("new_frame"):
                yield block
        elif id(frame.f_code) in forwards:  # from torch 2.14, Function.apply has no frame
            given = inspect.getargvalues(frame)  # the context may be the first of *args
            values = [
                *map(given.locals.get, given.args),
                *given.locals.get(given.varargs or "", ()),
            ]
            yield from (one for one in values[:1] if isinstance(one, BackwardCFunction))
        frame = frame.f_back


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
