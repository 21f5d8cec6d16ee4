"""``torch.profiler`` under the NPU's names. It traces the host, which does the device's work."""

import os
from collections.abc import Callable, Iterable
from enum import Enum
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

from . import dynamic_profile

__all__ = [
    "AiCMetrics",
    "ExportType",
    "ProfilerAction",
    "ProfilerActivity",
    "ProfilerLevel",
    "dynamic_profile",
    "profile",
    "schedule",
    "tensorboard_trace_handler",
]

ProfilerAction = torch.profiler.ProfilerAction
ProfilerActivity = Enum("ProfilerActivity", ["CPU", "NPU"])
ProfilerLevel = Enum("ProfilerLevel", ["Level0", "Level1", "Level2", "Level_none"])
ExportType = Enum("ExportType", ["Text", "Db"])
AiCMetrics = Enum(
    "AiCMetrics", ["PipeUtilization", "ArithmeticUtilization", "Memory", "AiCoreNone"]
)


class _ExperimentalConfig(SimpleNamespace):
    """Takes any keywords for the card's own counters. They have no effect."""


class profile(torch.profiler.profile):
    """``torch.profiler.profile`` of the host, whichever activities are asked for."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        experimental_config: _ExperimentalConfig | None = None,
        **options: Any,
    ) -> None:
        super().__init__(activities=[torch.profiler.ProfilerActivity.CPU], **options)

    @property
    def key_averages(self) -> NoReturn:
        raise AttributeError("the NPU's profiler has no key_averages; export a trace instead")


def schedule(
    wait: int,
    active: int,
    warmup: int = 0,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], torch.profiler.ProfilerAction]:
    """``torch.profiler.schedule``, with the NPU's order of arguments."""
    return torch.profiler.schedule(
        wait=wait,
        warmup=warmup,
        active=active,
        repeat=repeat,
        skip_first=skip_first,
        skip_first_wait=skip_first_wait,
    )


def tensorboard_trace_handler(
    dir_name: str | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[torch.profiler.profile], None]:
    """Write each trace into a folder, by default the current one. The flags have no effect."""
    return torch.profiler.tensorboard_trace_handler(dir_name or os.getcwd(), worker_name)


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torch_npu.profiler", name))
