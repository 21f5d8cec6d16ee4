"""``npu-emu on``: runs a command with the device in every Python process under it."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .._device import environment
from .._report.baseline import Baseline, compared
from .._report.outcome import NOTHING_JUDGED, Outcome
from .._report.run import Run, Settings
from .._report.sarif import as_sarif
from .._report.text import findings_text, verdicts_text, wants_colour
from .child import run_child, shared_folder

CANNOT_WRITE = 2
CANNOT_START = 127
_STDERR = 2


@dataclass(frozen=True)
class Options:
    settings: Settings
    cards: int | None = None
    memory: int | None = None
    """``None`` keeps the default, as for ``cards``."""
    baseline: Baseline = frozenset()
    reports: Sequence[Path] = ()
    allows_empty: bool = False
    prints_json: bool = False
    """Then stdout holds only the report, and the command's own output goes to stderr."""


def _run(options: Options, command: list[str], run: Run) -> int:
    variables = {
        environment.PRODUCT: options.settings.products[0],
        environment.CARDS: options.cards,
        environment.MEMORY: options.memory,
        environment.COUNTS: run.counts_file,
        "PYTHONPATH": environment.python_path(environment.publish_torch_npu(run.folder)),
    }
    given = {name: str(value) for name, value in variables.items() if value is not None}
    try:
        return run_child(command, os.environ | given, _STDERR if options.prints_json else None)
    except OSError as error:
        hint = ". Put python in front of a script" if command[0].endswith(".py") else ""
        print(f"npu-emu: cannot run {command[0]}: {error.strerror}{hint}", file=sys.stderr)
        return CANNOT_START


def _write(outcome: Outcome, root: str, path: Path) -> str | None:
    """Return what went wrong, if anything did."""
    report = as_sarif(outcome, root) if path.suffix == ".sarif" else outcome.as_json()
    try:
        path.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    except OSError as error:
        return f"npu-emu: cannot write {path}: {error.strerror}"
    return None


def _hints(options: Options, outcome: Outcome) -> list[str]:
    if outcome.exit_status() == NOTHING_JUDGED and outcome.status == 0:
        return ['Move the model to "npu", or pass --allow-empty.']
    was_stopped = any(one.raised and one.kind == "refused" for one in outcome.findings)
    if outcome.status != 0 and was_stopped and not options.settings.keeps_going:
        return [
            "With --keep-going, a refusal does not stop the program, and one run lists them all."
        ]
    return []


def run_on(options: Options, command: list[str]) -> int:
    """Run the command, print the report to stderr, and return the exit status."""
    root = os.getcwd()
    with shared_folder() as folder:
        run = Run(folder)
        run.start(options.settings)
        status = _run(options, command, run)
        outcome = Outcome.of(options.settings.products, run.findings(), run.counts(), root)
    outcome = replace(
        outcome,
        findings=compared(outcome.findings, options.baseline),
        status=status,
        memory=options.memory or environment.card_memory(),
        allows_empty=options.allows_empty,
    )
    # The files come first, because stderr may be a pipe that nobody reads any more.
    errors = [error for path in options.reports if (error := _write(outcome, root, path))]
    if options.prints_json:
        print(json.dumps(outcome.as_json(), indent=2))
    in_colour = wants_colour(sys.stderr)
    paragraphs = findings_text(outcome, in_colour) + _hints(options, outcome) + errors
    lead = "\n" if paragraphs else ""
    print(lead + "\n\n".join([*paragraphs, verdicts_text(outcome, in_colour)]), file=sys.stderr)
    return outcome.exit_status() or (CANNOT_WRITE if errors else 0)
