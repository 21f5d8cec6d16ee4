"""This process's part in a run."""

import os
import threading
from dataclasses import asdict

from .._core.native import _C
from .._torch.compiler import runs_while_tracing
from .._torch.frames import never_compiled
from .collector import Collector
from .finding import QUERY, Reason
from .run import Run

_joined: tuple[Collector, list[str]] | None = None


def join(run: Run) -> None:
    """Report the calls of every thread to the run, from now on."""
    global _joined
    settings, collector = run.settings(), Collector(run.record)
    os.register_at_fork(after_in_child=collector.clear)  # or both would write the same counts
    _C.Recorder(
        os.fsencode(run.counts_file),
        settings.products,
        settings.keeps_going,
        settings.searches,
        never_compiled(collector.add),
        None,
    ).record_process()
    _joined = collector, settings.products
    print_error = threading.excepthook

    def note_error(ending: threading.ExceptHookArgs) -> None:
        collector.thread_ended_by(ending.exc_value)
        print_error(ending)

    threading.excepthook = note_error


@never_compiled
def _note(kind: str, name: str, message: str, raised: bool) -> None:
    if _joined is not None:
        collector, products = _joined
        reason = asdict(Reason(message, message, message))
        collector.add(kind, name, "", dict.fromkeys(products, reason), raised, False, 0)


@runs_while_tracing
def note_missing(name: str) -> None:
    """Programs probe for other names all the time, so only operators' are findings."""
    if name.startswith(("npu_", "_npu_")):
        _note("not_emulated", name, f"torch_npu.{name} is not emulated.", True)


@runs_while_tracing
def note_query(name: str) -> None:
    """The program asks which card it is on."""
    _note(QUERY, name, "", False)
