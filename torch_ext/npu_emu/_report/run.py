"""The folder that a run's processes share. What they write there outlives a crash."""

import io
import json
import os
import struct
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from .._core.native import _C
from .._core.products import PRODUCTS
from .counts import Counts
from .finding import Finding, Reason
from .memory import read_cards
from .outcome import Outcome

_TALLY = struct.Struct("<qd?")  # a finding's count, peak and `handled`, in front of its JSON


@dataclass(frozen=True)
class Settings:
    products: list[str]
    keeps_going: bool = False
    searches: list[str] = field(default_factory=list)
    is_shapes_only: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    """Our environment variables, for a process whose launcher dropped them."""


def _read_finding(file: Path) -> Finding:
    content = file.read_bytes()
    fields = json.loads(content[_TALLY.size :])
    reasons = {name: Reason(**one) for name, one in fields["reasons"].items()}
    finding = Finding(**fields | {"reasons": reasons})
    finding.count, finding.peak, finding.handled = _TALLY.unpack_from(content)
    return finding


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.counts_file = folder / "counts"
        self._settings_file = folder / "settings.json"
        # By a finding's id(). The finding is kept too, so that no other one gets that id.
        self._files: dict[int, tuple[Finding, str]] = {}

    def start(self, settings: Settings) -> None:
        self._settings_file.write_text(json.dumps(asdict(settings)))
        self.counts_file.write_bytes(bytes(_C.COUNTS_BYTES))

    def exists(self) -> bool:
        return os.path.exists(self._settings_file) and os.path.exists(self.counts_file)

    def settings(self) -> Settings:
        return Settings(**json.loads(self._settings_file.read_bytes()))

    def record(self, finding: Finding, expect_finding: Callable[[], None]) -> None:
        """Write a finding, or its new count. A descriptor kept open could be closed under us.

        Each new file and each failure calls ``expect_finding``, so the reader notices a loss.
        """
        tally = _TALLY.pack(finding.count, finding.peak, finding.handled)
        try:
            if known := self._files.get(id(finding)):
                with io.FileIO(known[1], "r+") as file:  # at exit, the name `open` is gone
                    file.write(tally)
                return
            content = tally + json.dumps(asdict(finding)).encode()
            order = f"{time.monotonic_ns():020}"
            descriptor, path = tempfile.mkstemp(".finding", order, self.folder)
            self._files[id(finding)] = finding, path
            with io.FileIO(descriptor, "w") as file:
                expect_finding()
                file.write(content)
        except OSError:
            expect_finding()

    def note_process(self) -> None:
        """This process has begun to use the device."""
        with suppress(OSError):
            (self.folder / f"{os.getpid()}.user").touch()

    def users(self) -> set[int]:
        return {int(file.stem) for file in self.folder.glob("*.user")}

    def outcome(self, products: list[str], root: str) -> Outcome:
        """Read what every process wrote."""
        findings = []
        for file in sorted(self.folder.glob("*.finding")):
            with suppress(OSError, ValueError):  # the counts show that it is missing
                findings.append(_read_finding(file))
        if not self.exists() or self.counts_file.stat().st_size != _C.COUNTS_BYTES:
            loss = f"The command removed files of ours from {self.folder}. Set TMPDIR elsewhere."
            return replace(Outcome.of(products, findings, Counts(), root), losses=[loss])
        counts = Counts.of(_C.counts_in(os.fsencode(self.counts_file)))
        outcome = Outcome.of(products, findings, counts, root)
        cards = read_cards(self.folder, products or list(PRODUCTS), root)
        return replace(outcome, cards=cards, losses=counts.losses(len(findings)))
