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
from .._report.text import hints_if_empty, report_text
from . import leftovers
from .child import shared_folder

_OPTIONS_THAT_RUN_NO_TEST = "collectonly", "setuponly", "setupplan"


class DeviceSession:
    """Starts a run, unless ``npu-emu on`` or pytest-xdist's controller has."""

    def __init__(self, config: pytest.Config, products: list[str]) -> None:
        self._root = str(config.invocation_params.dir)
        self._named = products
        self._outcome: Outcome | None = None
        self._runs_tests = False
        self._run = None if environment.current_run() else self._start(config)
        install_torch_npu(device=True)

    def _start(self, config: pytest.Config) -> Run:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        run = Run(stack.enter_context(shared_folder()))
        os.environ.update(environment.start(run, Settings(self._named or [get_product()])))
        if _C.device.is_on():  # turning it on is what joins a run
            recording.join(run)
        return run

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        given = (session.config.getoption(name, False) for name in _OPTIONS_THAT_RUN_NO_TEST)
        self._runs_tests = not any(given)

    @pytest.hookimpl(trylast=True)  # after the last fixtures, and the workers, have ended
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._run is None:
            return
        outlived = leftovers.after_session(self._run)
        outcome = self._run.outcome(self._named, self._root)
        judged = [product for product in PRODUCTS if not outcome.is_empty(product)]
        self._outcome = replace(
            outcome,
            products=self._named or judged or [get_product()],
            losses=outcome.losses + outlived,
            status=int(session.exitstatus),
            memory=environment.card_memory(),
            allows_empty=session.config.getoption("npu_allow_empty") or not self._runs_tests,
        )
        if session.exitstatus == pytest.ExitCode.OK and self._outcome.exit_status() != 0:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED  # 3 and 4 mean other things to pytest

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if (outcome := self._outcome) is None:
            return
        hints = hints_if_empty(outcome, "--npu-allow-empty")
        terminalreporter.section("npu_emu")
        terminalreporter.line(report_text(outcome, hints, terminalreporter.hasmarkup))
