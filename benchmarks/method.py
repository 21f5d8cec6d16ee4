"""How a case is described, checked and timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

Work = Callable[[], Any]
Turn = Callable[[], float]

ROUNDS = 15
TURN_SECONDS = 0.015


@dataclass
class Case:
    name: str
    ours: Work
    expected: Any
    peers: dict[str, Work] = field(default_factory=dict)
    """Other ways to do the same job."""
    yardsticks: dict[str, Work] = field(default_factory=dict)
    """Other jobs that show what the machine can do."""
    tolerance: float = 0
    """How far a peer, which rounds in its own way, may be from ``expected``."""
    our_tolerance: float = 0
    outcome: Callable[[Any], Any] = lambda result: result
    """What is compared with ``expected``, of a result."""


@dataclass
class Result:
    name: str
    seconds: dict[str, list[float]]
    """Each contender's median, round by round."""
    peers: list[str]
    yardsticks: list[str]

    def median(self, name: str = "ours") -> float:
        return statistics.median(self.seconds[name])

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.median)

    def speedup(self, over: str) -> float:
        return self.median(over) / self.median()

    def spread(self, over: str) -> tuple[float, float]:
        """The quartiles of the rounds' own ratios."""
        rounds = zip(self.seconds[over], self.seconds["ours"], strict=True)
        low, _, high = statistics.quantiles([theirs / ours for theirs, ours in rounds])
        return low, high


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


def time_one_turn(work: Work) -> float:
    """The median, after a warm-up. The threads are idle again when it returns."""
    _times(work, TURN_SECONDS / 2)
    seconds = statistics.median(_times(work, TURN_SECONDS))
    _wait_until_idle()
    return seconds


def turns_of(contenders: dict[str, Work]) -> dict[str, Turn]:
    return {name: partial(time_one_turn, work) for name, work in contenders.items()}


def take_turns(turns: dict[str, Turn]) -> dict[str, list[float]]:
    """Interleaved, so that a change in the machine's speed hits every contender."""
    _wait_until_idle()
    medians: dict[str, list[float]] = {name: [] for name in turns}
    for _ in range(ROUNDS):
        for name, turn in turns.items():
            medians[name].append(turn())
    return medians


def _check(case: Case, name: str, work: Work, tolerance: float) -> None:
    results = tree_leaves(case.outcome(work()))
    for given, expected in zip(results, tree_leaves(case.expected), strict=True):
        result = torch.as_tensor(given)
        result = result.int_repr() if result.is_quantized else result
        distance = (result.double() - expected.double()).abs().max()
        if not (result.is_contiguous() and distance <= tolerance):
            raise AssertionError(f"{case.name}: {name} is strided, or wrong by {distance}")


def measure(case: Case, peers_elsewhere: dict[str, Turn]) -> Result:
    """A peer that also takes turns in another process counts with its better time."""
    _check(case, "ours", case.ours, case.our_tolerance)
    for name, work in case.peers.items():
        _check(case, name, work, case.tolerance)
    turns = turns_of({"ours": case.ours, **case.peers, **case.yardsticks})
    seconds = take_turns(turns | {f"other {name}": turn for name, turn in peers_elsewhere.items()})
    for name in peers_elsewhere:
        seconds[name] = min(seconds[name], seconds.pop(f"other {name}"), key=statistics.median)
    return Result(case.name, seconds, list(case.peers), list(case.yardsticks))
