"""Finds the running blocks that backward may run again, whenever backward comes."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction
from torch.utils import checkpoint

from .frames import depth_of_backward


class _Step(NamedTuple):
    """One node of one backward pass."""

    backward_pass: int
    node: int
    depth: int  # how many passes are running, one inside another

    def is_inside(self, outer: "_Step") -> bool:
        return self.backward_pass > outer.backward_pass and self.depth > outer.depth


class EarlierBlocks:
    """Tells whether backward is rerunning a block whose forward ran before this object was made."""

    def __init__(self) -> None:
        self._first_pass = torch._C._current_graph_task_id()
        self._first_node = torch._C._autograd._get_sequence_nr()
        self._rerun: _Step | None = None

    def is_rerunning(self) -> bool:
        node, running_pass = torch._C._current_autograd_node(), torch._C._current_graph_task_id()
        if node is None or running_pass == self._first_pass:
            return False
        step = _Step(running_pass, node._sequence_nr(), depth_of_backward())
        # A rerun may start its own backward pass, whose new nodes belong to the old block.
        if self._rerun and (step == self._rerun or step.is_inside(self._rerun)):
            return True
        # A rerun starts by turning gradients on, but its block may turn them off again.
        starts_a_rerun = torch.is_grad_enabled() and step.node < self._first_node
        self._rerun = step if starts_a_rerun else None
        return starts_a_rerun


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
    may_find_a_context = _is_inside_a_forward()
    in_backward: object = torch._C._current_autograd_node()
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
