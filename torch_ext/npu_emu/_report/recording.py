"""This process's part in a run."""

import os

from .._core.native import _C
from .._torch.frames import never_compiled
from .collector import Collector
from .holders import Holders
from .run import Run

_joined: tuple[Run, Collector] | None = None


def join(run: Run) -> None:
    """Report the calls of every thread to the run, from now on."""
    global _joined
    settings = run.settings()
    collector = Collector(lambda finding: run.record(finding, recorder.expect_finding))
    os.register_at_fork(after_in_child=collector.clear)  # or both would write the same counts
    recorder: _C.Recorder = _C.Recorder(
        os.fsencode(run.counts_file),
        settings.products,
        settings.keeps_going,
        settings.searches,
        never_compiled(collector.add),
        None,
    )
    recorder.record_process()
    holders = Holders(run.folder)
    os.register_at_fork(after_in_child=holders.clear)
    _C.memory.keep_ledgers(os.fsencode(run.folder), never_compiled(holders.current))
    _joined = run, collector


def note_first_use() -> None:
    if _joined is not None:
        _joined[0].note_process()


def settle_raised(are_handled: bool) -> None:
    """See :meth:`Collector.settle_raised`."""
    if _joined is not None:
        _joined[1].settle_raised(are_handled)
