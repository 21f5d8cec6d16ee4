"""The class of the hccl backend, and its options."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch.distributed as dist

from npu_emu._device.registering import hccl_backend


@dataclass
class _Options:
    """A group takes these options as ``pg_options``. They have no effect."""

    is_high_priority_stream: bool = False
    hccl_config: dict[str, Any] = field(default_factory=dict)
    global_ranks_in_group: list[int] = field(default_factory=list)
    group_id: str = ""
    op_timeout: timedelta = timedelta(minutes=30)


if dist.is_available():
    ProcessGroupHCCL = hccl_backend()
    ProcessGroupHCCL.Options = _Options
