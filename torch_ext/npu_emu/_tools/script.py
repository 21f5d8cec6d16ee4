"""``npu-emu run`` and ``check``: Python itself runs the script, and ``startup.py`` emulates."""

import json
import os
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

import torch

from .._core.native import _C
from .._emulation import environment
from .._emulation.emulate import emulate
from .._emulation.stand_in import install_torch_npu
from .._report.finding import as_text
from .._report.place import call_site
from .._torch.import_hook import when_imported
from .child import run_child, shared_folder
from .report import Report
from .sites import entries_of, sites_of

_CHECKER = "checker"  # the file that holds the process id of `npu-emu check`


class _ScriptEnded(SystemExit):
    """The script ends quietly, and the report says where."""


class _NoProductAccepts(RuntimeError):
    """A child fails aloud, or its parent might wait for it for ever."""

    def __str__(self) -> str:
        return "no product accepts this call, or it is not emulated; see the report"


def _log_into(folder: Path, stop: type[BaseException]) -> None:
    """The log is written whenever it grows, so that no way of ending loses it."""
    started = time.monotonic_ns()

    def save() -> None:
        draft = folder / f"{started:020}-{os.getpid()}"
        with suppress(FileNotFoundError):  # a process may outlive the command
            draft.write_text(json.dumps([entries_of(log), os.fsdecode(log.stopped_at())]))
            draft.replace(draft.with_suffix(".sites"))

    log = _C.SiteLog(call_site, stop, save)
    log.hear_thread()


def prepare_process(folder: str) -> None:
    """Emulate on the main thread for good. Under ``check``, log its calls too."""
    install_torch_npu()
    emulate().__enter__()
    checker = Path(folder, _CHECKER)
    if checker.exists():
        is_script = checker.read_text() == str(os.getppid())
        _log_into(Path(folder), _ScriptEnded if is_script else _NoProductAccepts)
        when_imported("torch._dynamo", lambda: torch.compiler.set_stance("force_eager"))


def _run(folder: Path, product: str, words: list[str], stdout: int | None = None) -> int:
    shutil.copyfile(Path(__file__).with_name("startup.py"), folder / "sitecustomize.py")
    variables = {
        environment.PRODUCT: product,
        environment.SCRIPT: str(folder),
        "PYTHONPATH": environment.python_path([str(folder)]),
    }
    return run_child([sys.executable, *words], os.environ | variables, stdout)


def run_script(product: str, script: str, arguments: list[str]) -> int:
    """Return the script's exit status."""
    with shared_folder() as folder:
        return _run(folder, product, [script, *arguments])


def check_script(
    product: str, script: str, arguments: list[str], stdout: int | None
) -> tuple[Report, int]:
    """Return the report on the script and on its children, and the script's exit status."""
    root = os.getcwd()
    with shared_folder() as folder:
        (folder / _CHECKER).write_text(str(os.getpid()))
        status = _run(folder, product, [script, *arguments], stdout)
        logs = [json.loads(file.read_bytes()) for file in sorted(folder.glob("*.sites"))]

    def as_given(location: str) -> str:
        file, _, line = location.rpartition(":")
        return as_text(f"{script}:{line}" if Path(file) == Path(root, script) else location)

    entries = [(as_given(at), op, found) for sites, _ in logs for at, op, found in sites]
    stopped_at = next((as_given(at) for _, at in logs if at), None)
    return Report(sites_of(entries), stopped_at, as_text(root)), status
