"""What torch's own Python frames tell about a call."""

import re
import sys
import threading
from collections.abc import Callable
from functools import wraps
from traceback import walk_stack
from types import FrameType
from typing import Any, TypeVar

import torch
from torch._C._dynamo.eval_frame import set_eval_frame

_Result = TypeVar("_Result")
_CALLS_A_MODULE = "_call_impl", "forward"
_WAITS_FOR_AUTOGRAD = torch.autograd.graph._engine_run_backward.__code__
_TRACED_LINE = re.compile(r'File "(.*)", line (\d+), in (\S+)')

GRAPH_CODE = "<eval_with_key>"
"""How the file name of a graph's generated code starts."""


def module_of(frame: FrameType) -> torch.nn.Module | None:
    """Return the module that this frame runs. Reading other frames would keep tensors alive."""
    module = frame.f_locals.get("self") if frame.f_code.co_name in _CALLS_A_MODULE else None
    return module if isinstance(module, torch.nn.Module) else None


def called_module(frame: FrameType) -> torch.nn.Module | None:
    """As :func:`module_of`, but not for ``forward``, whose tensors would then stay alive."""
    return module_of(frame) if frame.f_code.co_name == "_call_impl" else None


def _node_of(frame: FrameType) -> dict[str, Any]:
    """Return what the compiler knows about the call that a graph's frame is making."""
    graph: Any = module_of(frame)
    lines = getattr(graph, "_lineno_map", None) or {}
    index = lines.get(frame.f_lineno - frame.f_code.co_firstlineno)
    return {} if index is None else list(graph.graph.nodes)[index].meta


def traced_lines(frame: FrameType) -> list[tuple[str, int, str]]:
    """Return the files, lines and functions that a graph's call was traced from, inmost first."""
    lines = _TRACED_LINE.findall(_node_of(frame).get("stack_trace") or "")
    return [(file, int(number), function) for file, number, function in reversed(lines)]


def traced_module(frame: FrameType) -> tuple[str, str] | None:
    """Return the path and the class of the module that a graph's call was traced from."""
    for source, kind in reversed(_node_of(frame).get("nn_module_stack", {}).values()):
        # As in L['self']._modules['layers'][0].mlp, whose first name is a variable's.
        names = [name for name in re.findall(r"\w+", source) if name != "_modules"]
        path = names[2:] if source.startswith(("L[", "G[")) else names
        return ".".join(path), getattr(kind, "__name__", str(kind).rpartition(".")[2])
    return None


def _waiting_for_backward() -> tuple[int, FrameType] | None:
    """On a thread of autograd's, return the thread and the frame that wait for it."""
    if torch._C._current_graph_task_id() == -1:
        return None
    frames = sys._current_frames()
    # This frame would otherwise hold itself, and that cycle would keep the program's tensors alive.
    del frames[threading.get_ident()]
    return next((one for one in frames.items() if one[1].f_code is _WAITS_FOR_AUTOGRAD), None)


def depth_of_backward() -> int:
    """Count this thread's running backward passes. In torch 2.9 a mode does not see each start."""
    return sum(frame.f_code is _WAITS_FOR_AUTOGRAD for frame, _ in walk_stack(sys._getframe()))


def caller_of_backward() -> FrameType | None:
    waiting = _waiting_for_backward()
    return waiting[1] if waiting else None


def served_thread() -> int:
    """Return the thread that gets an error which is raised here."""
    waiting = _waiting_for_backward()
    return waiting[0] if waiting else threading.get_ident()


def never_compiled(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """For a callback from C++, which ``torch.compile`` would take for a part of the program."""

    @wraps(function)
    def uncompiled(*args: Any, **kwargs: Any) -> _Result:
        compiler = set_eval_frame(None)
        try:
            return function(*args, **kwargs)
        finally:
            set_eval_frame(compiler)

    return uncompiled
