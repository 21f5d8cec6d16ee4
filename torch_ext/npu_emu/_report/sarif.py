"""The report as SARIF 2.1.0, in the form that GitHub's code scanning reads."""

import linecache
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .finding import Finding, as_text
from .kinds import FAILING_KINDS, KINDS, Kind
from .outcome import Outcome
from .paragraphs import call_of, origin_of

MOST_RESULTS = 5000  # GitHub shows no more, and rejects a file with five times as many

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"
# SARIF reads braces as placeholders, and brackets as links.
_ESCAPES = str.maketrans({"{": "{{", "}": "}}", "[": "\\[", "]": "\\]"})


def _repository_of(folder: Path) -> Path:
    return next((one for one in (folder, *folder.parents) if os.path.exists(one / ".git")), folder)


def _region(file: Path, line: int) -> dict[str, int]:
    """The whole line, without its indentation. Columns count UTF-16 units, from 1."""
    text = linecache.getline(str(file), line).rstrip()
    start = len(text) - len(text.lstrip()) + 1
    end = max(len(text.encode("utf-16-le")) // 2, start) + 1
    line = max(line, 1)
    return {"startLine": line, "startColumn": start, "endLine": line, "endColumn": end}


def _location(finding: Finding, folder: Path, repository: Path) -> dict[str, Any]:
    file = Path(os.path.realpath(folder / finding.file))
    artifact = (
        {"uri": quote(os.fsencode(file.relative_to(repository))), "uriBaseId": _ROOT}
        if file.is_relative_to(repository)
        else {"uri": file.as_uri()}
    )
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": _region(file, finding.line)},
        "logicalLocations": [{"name": as_text(finding.function), "kind": "function"}],
    }


def _result(finding: Finding, location: dict[str, Any]) -> dict[str, Any]:
    call = " ".join(filter(None, [call_of(finding), origin_of(finding)]))
    text = f"{call}, on {', '.join(finding.products)}: {finding.reason.complaint} {finding.advice}"
    return {
        "ruleId": finding.kind,
        "ruleIndex": list(KINDS).index(finding.kind),
        "level": "error" if finding.fails else "warning",
        "message": {"text": as_text(text).translate(_ESCAPES)},
        "locations": [location],
        "occurrenceCount": finding.count,
        "properties": finding.as_json(),
    }


def _rule(name: str, kind: Kind) -> dict[str, Any]:
    effect = "It fails the run" if name in FAILING_KINDS else "It does not fail the run"
    return {
        "id": name,
        "shortDescription": {"text": kind.heading},
        "fullDescription": {"text": f"{kind.description}. {effect}."},
        "help": {"text": kind.advice},
    }


def as_sarif(outcome: Outcome, root: str) -> dict[str, Any]:
    """GitHub does not read suppressions, so what the baseline knows is left out."""
    folder, repository = Path(root), _repository_of(Path(root))
    new = outcome.new_findings
    shown = new
    if len(new) > MOST_RESULTS:
        shown = sorted(new, key=lambda one: not one.fails)[:MOST_RESULTS]
    rules = [_rule(name, kind) for name, kind in KINDS.items()]
    # GitHub fails the upload of an analysis that did not succeed, and a refusal is a success.
    is_analysis = bool(outcome.findings) or not all(
        map(outcome.is_empty, outcome.counts.by_product)
    )
    run = {
        "tool": {"driver": {"name": "npu-emu", "version": version("npu_emu"), "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": repository.as_uri().removesuffix("/") + "/"}},
        "invocations": [{"executionSuccessful": is_analysis, "exitCode": outcome.status}],
        "columnKind": "utf16CodeUnits",
        "results": [_result(one, _location(one, folder, repository)) for one in shown],
        "properties": outcome.summary() | {"results_left_out": len(new) - len(shown)},
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
