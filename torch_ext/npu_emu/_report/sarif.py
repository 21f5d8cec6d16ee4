"""The report as SARIF 2.1.0, for code scanning."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .finding import Finding
from .kinds import KINDS
from .outcome import Outcome
from .text import call_of, origin_of

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"


def _location(finding: Finding) -> dict[str, Any]:
    artifact = (
        {"uri": Path(finding.file).as_uri()}
        if os.path.isabs(finding.file)
        else {"uri": quote(os.fsencode(finding.file)), "uriBaseId": _ROOT}
    )
    region = {"startLine": max(finding.line, 1)}
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": region},
        "logicalLocations": [{"name": finding.function, "kind": "function"}],
    }


def _level(finding: Finding, outcome: Outcome) -> str:
    may_have_ended_the_run = finding.kind == "refused" and finding.raised and outcome.status != 0
    if finding.in_baseline:
        return "note"
    return "error" if finding.fails or may_have_ended_the_run else "warning"


def _result(finding: Finding, outcome: Outcome) -> dict[str, Any]:
    call = " ".join(filter(None, [call_of(finding), origin_of(finding)]))
    products = ", ".join(finding.products)
    text = f"{call}, on {products}: {finding.reason.complaint} {finding.advice}"
    return {
        "ruleId": finding.kind,
        "ruleIndex": list(KINDS).index(finding.kind),
        "level": _level(finding, outcome),
        # SARIF reads braces as placeholders, and brackets as links.
        "message": {"text": text.translate(str.maketrans("{}[]", "()()"))},
        "locations": [_location(finding)],
        "occurrenceCount": finding.count,
        "suppressions": [{"kind": "external"}] if finding.in_baseline else [],
        "properties": finding.as_json(),
    }


def as_sarif(outcome: Outcome, root: str) -> dict[str, Any]:
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in KINDS.items()]
    ran_well = outcome.status == 0 and all(map(outcome.was_judged, outcome.products))
    run = {
        "tool": {"driver": {"name": "npu-emu", "version": version("npu_emu"), "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": Path(root).as_uri().removesuffix("/") + "/"}},
        "invocations": [{"executionSuccessful": ran_well, "exitCode": outcome.status}],
        "results": [_result(finding, outcome) for finding in outcome.findings],
        "properties": {key: value for key, value in outcome.as_json().items() if key != "findings"},
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
