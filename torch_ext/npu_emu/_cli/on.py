"""``npu-emu on``: runs a command with the device in every Python process under it."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TextIO

from .._device import environment
from .._report.baseline import Baseline
from .._report.outcome import Outcome
from .._report.page import as_page
from .._report.run import Run, Settings
from .._report.sarif import as_sarif
from .._report.terminal import printable, wants_colour
from .._report.text import hints_if_empty, report_text
from . import leftovers
from .child import held_signals, run_child, shared_folder

BAD_USAGE = 2
CANNOT_START = 127


@dataclass(frozen=True)
class Options:
    settings: Settings
    cards: int | None = None
    memory: int | None = None
    """``None`` keeps the default, as for ``cards``."""
    baseline: Baseline = field(default_factory=Baseline)
    reports: Sequence[Path] = ()
    allows_empty: bool = False
    allows_handled: bool = False
    prints_json: bool = False
    """If true, stdout holds only the report, and the command's own output goes to stderr."""


def tell(text: str, stream: TextIO) -> None:
    """Print, but ignore a closed pipe, which must not change the exit status."""
    try:
        print(text, file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit


def _run(options: Options, command: list[str], run: Run, signals: list[int]) -> int:
    variables = environment.start(run, options.settings, options.cards, options.memory)
    stdout = sys.stderr if options.prints_json else None
    try:
        return run_child(command, os.environ | variables, stdout, signals)
    except OSError as error:
        hint = ". Put python in front of a script" if command[0].endswith(".py") else ""
        tell(printable(f"npu-emu: cannot run {command[0]}: {error.strerror}{hint}"), sys.stderr)
        return CANNOT_START


def _judge(options: Options, command: list[str], root: str, signals: list[int]) -> Outcome:
    with shared_folder() as folder:
        run = Run(folder)
        status = _run(options, command, run, signals)
        outlived = leftovers.after_command(run)
        outcome = run.outcome(options.settings.products, root)
    findings = options.baseline.applied_to(outcome.findings)
    if options.allows_handled:
        findings = [replace(one, handled=one.raised) for one in findings]
    return replace(
        outcome,
        findings=findings,
        losses=outcome.losses + outlived,
        status=status,
        memory=options.memory or environment.card_memory(),
        allows_empty=options.allows_empty,
        is_shapes_only=options.settings.is_shapes_only,
    )


def _write(outcome: Outcome, root: str, command: list[str], path: Path) -> str | None:
    """Return what went wrong, if anything did."""
    if path.suffix == ".html":
        content = as_page(outcome, root, command)
    else:
        report = as_sarif(outcome, root) if path.suffix == ".sarif" else outcome.as_json()
        content = json.dumps(report, indent=2, ensure_ascii=False) + "\n"
    try:
        path.write_text(content, encoding="utf-8")
    except OSError as error:
        return f"npu-emu: cannot write {path}: {error.strerror}"
    return None


def _hints(options: Options, outcome: Outcome) -> list[str]:
    hints = [] if outcome.status else hints_if_empty(outcome, "--allow-empty")
    raised = [one for one in outcome.findings if one.raised and one.fails]
    if any(one.can_keep_going for one in raised) and not options.settings.keeps_going:
        hints.append("With --keep-going, a refusal is not raised, and one run lists them all.")
    if raised and outcome.status == 0:
        hints.append(
            "An error was raised, and the command still exited with 0. Only if the program probes "
            "the card on purpose, pass --allow-handled to `npu-emu on`."
        )
    return hints


def run_on(options: Options, command: list[str]) -> int:
    """Run the command, print the report to stderr, and return the exit status."""
    root = os.getcwd()
    with held_signals() as signals:
        outcome = _judge(options, command, root, signals)
        errors = [
            error for path in options.reports if (error := _write(outcome, root, command, path))
        ]
        if options.prints_json:
            tell(json.dumps(outcome.as_json(), indent=2), sys.stdout)
        text = report_text(outcome, _hints(options, outcome) + errors, wants_colour(sys.stderr))
        tell(f"\n{text}" if "\n\n" in text and not outcome.is_shapes_only else text, sys.stderr)
    return outcome.exit_status() or (BAD_USAGE if errors else 0)
