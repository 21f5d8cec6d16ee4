"""``pytest --npu-device``. Only the plugin imports this."""

import os
from contextlib import ExitStack
from dataclasses import replace

import pytest

from .._core.native import _C
from .._core.products import PRODUCTS, get_product
from .._device import environment
from .._device.stand_in import install_torch_npu
from .._report import recording
from .._report.outcome import Outcome
from .._report.run import Run, Settings
from .._report.text import findings_text, verdicts_text
from .child import shared_folder


class DeviceSession:
    """Starts a run, unless ``npu-emu on`` or pytest-xdist's controller has."""

    def __init__(self, config: pytest.Config, products: list[str]) -> None:
        self._root = str(config.invocation_params.dir)
        self._named = products
        self._outcome: Outcome | None = None
        self._run = None if environment.run_folder() else self._start(config)
        install_torch_npu(device=True)

    def _start(self, config: pytest.Config) -> Run:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        run = Run(stack.enter_context(shared_folder()))
        run.start(Settings(self._named or [get_product()]))
        os.environ[environment.COUNTS] = str(run.counts_file)
        if _C.device.is_on():  # turning it on is what joins a run
            recording.join(run)
        return run

    @pytest.hookimpl(trylast=True)  # after the last fixtures, and the workers, have ended
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._run is None:
            return
        outcome = Outcome.of(self._named, self._run.findings(), self._run.counts(), self._root)
        judged = list(filter(outcome.was_judged, PRODUCTS))
        self._outcome = replace(
            outcome,
            products=self._named or judged or [get_product()],
            status=int(session.exitstatus),
            memory=environment.card_memory(),
        )
        if session.exitstatus == pytest.ExitCode.OK and any(one.fails for one in outcome.findings):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._outcome is not None:
            in_colour = terminalreporter.hasmarkup
            paragraphs = findings_text(self._outcome, in_colour)
            terminalreporter.section("npu_emu")
            terminalreporter.line(
                "\n\n".join([*paragraphs, verdicts_text(self._outcome, in_colour)])
            )
