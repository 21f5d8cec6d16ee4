"""The folder that a run's processes share. What they write there outlives a crash."""

import io
import json
import os
import struct
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .finding import Finding, Reason

_TALLY = struct.Struct("<qd")  # a finding's count and peak, in front of its JSON


@dataclass(frozen=True)
class Settings:
    products: list[str]
    keeps_going: bool = False
    searches: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Calls:
    judged: int = 0
    unchecked: int = 0


@dataclass(frozen=True)
class Counts:
    for_any: Calls = Calls()
    by_product: dict[str, Calls] = field(default_factory=lambda: dict.fromkeys(PRODUCTS, Calls()))
    peak_memory: int = 0

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Counts":
        """From what the extension gives."""
        by_product = {name: Calls(**calls) for name, calls in fields["by_product"].items()}
        return cls(Calls(**fields["for_any"]), by_product, fields["peak_memory"])


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.counts_file = folder / "counts"
        self._settings_file = folder / "settings.json"
        self._files: dict[int, tuple[Finding, str]] = {}  # by id(), which storing keeps valid

    def start(self, settings: Settings) -> None:
        self._settings_file.write_text(json.dumps(asdict(settings)))
        self.counts_file.write_bytes(bytes(_C.COUNTS_BYTES))

    def settings(self) -> Settings:
        return Settings(**json.loads(self._settings_file.read_bytes()))

    def record(self, finding: Finding) -> None:
        """Write a finding, or its new count. A descriptor kept open could be closed under us."""
        tally = _TALLY.pack(finding.count, finding.peak)
        with suppress(FileNotFoundError):  # a process may outlive its run
            if known := self._files.get(id(finding)):
                descriptor = os.open(known[1], os.O_WRONLY)
                os.write(descriptor, tally)
                os.close(descriptor)
                return
            order = f"{time.monotonic_ns():020}"
            descriptor, path = tempfile.mkstemp(".finding", order, self.folder)
            with io.FileIO(descriptor, "w") as file:  # at exit, the name `open` is gone
                file.write(tally + json.dumps(asdict(finding)).encode())
            self._files[id(finding)] = finding, path

    def findings(self) -> list[Finding]:
        """Return every process's findings, the earliest first."""
        findings = []
        for file in sorted(self.folder.glob("*.finding")):
            content = file.read_bytes()
            with suppress(json.JSONDecodeError):  # its process was killed while it wrote
                fields = json.loads(content[_TALLY.size :])
                reasons = {name: Reason(**one) for name, one in fields["reasons"].items()}
                finding = Finding(**fields | {"reasons": reasons})
                finding.count, finding.peak = _TALLY.unpack_from(content)
                findings.append(finding)
        return findings

    def counts(self) -> Counts:
        """If the command deleted our folder, nothing is known to have been judged."""
        if not self.counts_file.exists():
            return Counts()
        return Counts.of(_C.counts_in(os.fsencode(self.counts_file)))
