"""How a case is described, checked and timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

Work = Callable[[], Any]

FASTEST = "fastest peer"
ROUNDS = 15
TURN_SECONDS = 0.015


@dataclass
class Case:
    name: str
    ours: Work
    expected: Any
    """What ``ours`` must return, exactly."""
    peers: dict[str, Work] = field(default_factory=dict)
    """Other ways to do the same job."""
    yardsticks: dict[str, Work] = field(default_factory=dict)
    """Other jobs that show what the machine can do."""
    targets: dict[str, float] = field(default_factory=dict)
    """The least speed-up wanted over a peer, a yardstick or ``FASTEST``."""


@dataclass
class Result:
    name: str
    seconds: float
    peers: dict[str, float]
    yardsticks: dict[str, float]
    targets: dict[str, float]

    def speedup(self, over: str) -> float:
        if over == FASTEST:
            return min(self.peers.values()) / self.seconds
        return (self.peers | self.yardsticks)[over] / self.seconds


def _times(work: Work, seconds: float) -> list[float]:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times


def _wait_until_idle() -> None:
    """Thread pools spin for a while after their work, which would slow the next contender."""
    pause = 0.005
    for _ in range(100):
        used = time.process_time()
        time.sleep(pause)
        if time.process_time() - used < pause / 10:
            return


def median_seconds(contenders: dict[str, Work]) -> dict[str, float]:
    """Let the contenders take turns, so that a change in the machine's speed hits them all."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, work in contenders.items():
            _wait_until_idle()
            _times(work, TURN_SECONDS / 2)  # the warm-up
            times[name] += _times(work, TURN_SECONDS)
    return {name: statistics.median(values) for name, values in times.items()}


def measure(case: Case) -> Result:
    torch.testing.assert_close(case.ours(), case.expected, rtol=0, atol=0)
    seconds = median_seconds({"ours": case.ours, **case.peers, **case.yardsticks})
    peers = {name: seconds[name] for name in case.peers}
    yardsticks = {name: seconds[name] for name in case.yardsticks}
    return Result(case.name, seconds["ours"], peers, yardsticks, case.targets)
