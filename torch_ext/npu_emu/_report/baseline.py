"""An earlier JSON report, whose findings do not count."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from .._core.native import _C
from .finding import Finding, Reason, as_text
from .kinds import KINDS
from .outcome import VERSION

# A baseline without causes gives torch's dropout the names of our own operators.
_DROPOUT = "aten::native_dropout", "aten::native_dropout_backward"
_LATER_NAMES = {"dropout_do_mask": _DROPOUT, "dropout_gen_mask": _DROPOUT}


class _Site(NamedTuple):
    """Where a finding is. The line number is left out, because it changes too often."""

    kind: str
    operator: str
    product: str
    file: str
    function: str


class _Known(NamedTuple):
    cause: str | None
    dtypes: str | None

    def covers(self, finding: Finding, reason: Reason) -> bool:
        if self.cause is not None:
            return self.cause == reason.stored_cause
        # Without a cause, only a refused dtype that the stored call did not have is surely new.
        if not reason.dtype or self.dtypes in (None, finding.dtypes):
            return True
        return reason.dtype in str(self.dtypes).split(", ")


def _without_links(file: str) -> str:
    return file if file.startswith("<") else as_text(os.path.realpath(file))


@dataclass(frozen=True)
class Baseline:
    known: dict[_Site, list[_Known]] = field(default_factory=dict)

    def _holds(self, finding: Finding, product: str) -> bool:
        files = _without_links(finding.file), _without_links(as_text(finding.file))
        places = [*((file, as_text(finding.function)) for file in files), *finding.generated_code]
        sites = (_Site(finding.kind, finding.operator, product, *place) for place in places)
        known = (one for site in sites for one in self.known.get(site, []))
        return any(one.covers(finding, finding.reasons[product]) for one in known)

    def applied_to(self, findings: list[Finding]) -> list[Finding]:
        """Mark what the baseline holds. A finding that is new for some products becomes two."""
        marked = []
        for one in findings:
            parts: dict[bool, dict[str, Reason]] = {}
            for product, reason in one.reasons.items():
                parts.setdefault(self._holds(one, product), {})[product] = reason
            marked += [replace(one, reasons=part, in_baseline=old) for old, part in parts.items()]
        return marked


def _sites(finding: Any) -> list[_Site]:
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
    for key in "cause", "dtypes":
        if not isinstance(finding.get(key, ""), str):
            raise ValueError(f'"{key}" is not a string')
    operators = [finding["operator"]]
    if "cause" not in finding:
        operators += _LATER_NAMES.get(finding["operator"], ())
    return [
        _Site(finding["kind"], operator, product, _without_links(file), finding["function"])
        for operator in operators
        for product in map(_C.canonical_name, products)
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
    baseline = Baseline()
    for number, finding in enumerate(report["findings"], start=1):
        try:
            sites = _sites(finding)
        except ValueError as error:
            raise ValueError(f"finding {number}: {error}") from None
        for site in sites:
            known = _Known(finding.get("cause"), finding.get("dtypes"))
            baseline.known.setdefault(site, []).append(known)
    return baseline
