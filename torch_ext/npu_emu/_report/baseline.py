"""An earlier JSON report, whose findings do not count."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._core.native import _C
from .finding import Finding, Reason, as_text
from .kinds import KINDS
from .outcome import VERSION

Baseline = frozenset[tuple[str, str, str, str, str]]
"""Kinds, operators, products, files and functions. Lines move too often."""


def _entries(finding: Any) -> list[tuple[str, str, str, str, str]]:
    if not isinstance(finding, dict):
        raise ValueError("it is not an object")
    for key in "kind", "operator", "location", "function":
        if not isinstance(finding.get(key), str):
            raise ValueError(f'"{key}" is missing, or is not a string')
    if finding["kind"] not in KINDS:
        raise ValueError(f'"kind" is {finding["kind"]!r}, and must be one of {", ".join(KINDS)}')
    products = finding.get("products")
    if not (isinstance(products, list) and all(isinstance(one, str) for one in products)):
        raise ValueError('"products" is missing, or is not a list of names')
    file, _, line = finding["location"].rpartition(":")
    if not (file and line.isdecimal()):
        raise ValueError(f'"location" is {finding["location"]!r}, and must be file:line')
    return [
        (finding["kind"], finding["operator"], _C.canonical_name(one), file, finding["function"])
        for one in products
    ]


def read_baseline(path: Path) -> Baseline:
    """Keys that a later release adds are ignored.

    Raises:
        OSError: The file cannot be read.
        ValueError: It is not a report that this release reads. The message says why.
    """
    try:
        report = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    version = report.get("version") if isinstance(report, dict) else None
    if isinstance(version, str) and "runs" in report:
        raise ValueError("it is SARIF; write a baseline with --report FILE.json")
    if version is None:
        raise ValueError('it has no "version"; write a baseline with --report FILE.json')
    if type(version) is not int or version < 1:
        raise ValueError(f'"version" is {json.dumps(version)}, and must be a whole number, as 1 is')
    if version > VERSION:
        raise ValueError(f"it has version {version}, and we read up to {VERSION}; upgrade npu_emu")
    if not isinstance(report.get("findings"), list):
        raise ValueError('it has no list of "findings"')
    entries = []
    for number, finding in enumerate(report["findings"], start=1):
        try:
            entries += _entries(finding)
        except ValueError as error:
            raise ValueError(f"finding {number}: {error}") from None
    return frozenset(entries)


def compared(findings: list[Finding], baseline: Baseline) -> list[Finding]:
    """Mark what the baseline holds. A finding that is new for some products becomes two."""
    marked = []
    for one in findings:
        parts: dict[bool, dict[str, Reason]] = {}
        for product, reason in one.reasons.items():
            entry = one.kind, one.operator, product, as_text(one.file), one.function
            parts.setdefault(entry in baseline, {})[product] = reason
        marked += [replace(one, reasons=part, in_baseline=old) for old, part in parts.items()]
    return marked
