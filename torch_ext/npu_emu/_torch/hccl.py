"""Gives ``torch.distributed`` the "hccl" backend, which gloo carries."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch.distributed as dist


def _name_the_default() -> None:
    """torch assumes gloo for a group that names no backend, and DDP then fails to find gloo."""
    module: Any = dist.distributed_c10d
    new_group = module._new_process_group_helper

    @wraps(new_group)
    def named(size: int, rank: int, ranks: Any, backend: str, *args: Any, **kwargs: Any) -> Any:
        if backend == dist.Backend.UNDEFINED and str(module.BackendConfig(backend)) == "npu:hccl":
            backend = "hccl"
        return new_group(size, rank, ranks, backend, *args, **kwargs)

    module._new_process_group_helper = named


def register_hccl(backend_class: Callable[[], Any]) -> None:
    """Make hccl the default for npu tensors. The class takes a gloo backend, and a name."""
    is_available = dist.is_available() and dist.is_gloo_available()
    vars(dist).update(is_hccl_available=lambda: is_available)
    if not is_available:
        return

    def create(group: Any, options: object) -> object:
        gloo: Any = dist.ProcessGroupGloo
        carrier = gloo(group.store, group.group_rank, group.group_size, group.timeout)
        return backend_class()(carrier, f"group_name_{group.group_id}")

    dist.Backend.register_backend("hccl", create, extended_api=True, devices=["npu"])
    _name_the_default()
