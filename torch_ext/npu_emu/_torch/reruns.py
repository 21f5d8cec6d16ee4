"""Finds the running blocks that backward may run again, whenever backward comes."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction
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


def _is_inside_a_forward() -> bool:
    """Autograd turns forward-mode gradients off while the forward of its functions runs."""
    return not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()


def _first_argument(frame: FrameType) -> Any:
    given = inspect.getargvalues(frame)
    if given.args:
        return given.locals.get(given.args[0])
    rest = given.locals.get(given.varargs or "")  # the function may have assigned anything to it
    return rest[0] if isinstance(rest, tuple) and rest else None


def running_blocks() -> Iterator[Any]:
    """Yield the checkpoints around this call. Any autograd function may be a reentrant one.

    Such a function is known by its context, because ``Function.apply`` has no frame from torch
    2.14 on. Reading a frame's variables keeps them alive, so we read them only if we must.
    """
    may_find_a_context, in_backward = _is_inside_a_forward(), torch._C._current_autograd_node()
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is vars(checkpoint) and (steps := frame.f_locals.get("gen")):
            if block := steps.gi_frame.f_locals.get("new_frame"):
                yield block
        elif may_find_a_context:
            given = _first_argument(frame)
            if isinstance(given, BackwardCFunction) and given is not in_backward:
                yield given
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
