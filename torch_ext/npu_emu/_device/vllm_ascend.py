"""Stand-ins for the compiled parts of vllm-ascend that it cannot do without.

Nothing here acts until the plugin is imported. docs/vllm.md lists what is here.
"""

import importlib
from collections.abc import Callable
from typing import Any

import torch

from .._core.notices import not_emulated
from .._torch.import_hook import when_imported
from .triton_interpreter import is_interpreting


def _map_slots(
    slots: torch.Tensor,
    starts: torch.Tensor,
    positions: torch.Tensor,
    table: torch.Tensor,
    block_size: int,
    count: int,
    padding: int,
) -> None:
    """Give each token its row of the cache. ``starts`` has each request's first token."""
    tokens = slice(int(starts[0]), int(starts[-1]))
    requests, places = torch.repeat_interleave(starts.diff()), positions[tokens]
    slots[tokens] = table[requests, places // block_size].long() * block_size + places % block_size
    slots[count:] = padding


class _SlotMappingKernel:
    """Is launched as the Triton kernel is, by ``kernel[grid](...)``."""

    def __init__(self) -> None:
        name = "npu_emu_device::vllm_slot_mapping"
        schema = torch.library.infer_schema(_map_slots, mutates_args=["slots"])
        torch.library.define(name, schema)
        torch.library.impl(name, "cpu", _map_slots)

    def __getitem__(self, grid: tuple[int]) -> Any:
        def launch(*arguments: Any, PAD_ID: int, TOTAL_CP_WORLD_SIZE: int = 1, **_: Any) -> None:
            if TOTAL_CP_WORLD_SIZE > 1:
                message = "vLLM's slots under context parallelism are not emulated without Triton."
                advice = "Install triton-ascend, and set TRITON_INTERPRET=1."
                raise not_emulated("vllm_slot_mapping", message, advice)
            count, room, starts, positions, table, _stride, block_size, slots = arguments
            torch.ops.npu_emu_device.vllm_slot_mapping(
                slots[:room], starts[: grid[0]], positions, table, block_size, count, PAD_ID
            )

        return launch


def _replace_slot_mapping(module: Any) -> None:
    if not (is_interpreting() and importlib.import_module("vllm.triton_utils").HAS_TRITON):
        module._compute_slot_mapping_kernel = _SlotMappingKernel()


def _gate(
    x: torch.Tensor,
    k: int,
    k_group: int,
    group_count: int,
    group_select_mode: int,
    renorm: int,
    norm_type: int,
    out_flag: bool,
    routed_scaling_factor: float,
    eps: float,
    bias_opt: torch.Tensor | None = None,
) -> Any:
    return torch.ops.npu.npu_moe_gating_top_k(
        x,
        k,
        bias=bias_opt,
        k_group=k_group,
        group_count=group_count,
        group_select_mode=group_select_mode,
        renorm=renorm,
        norm_type=norm_type,
        out_flag=out_flag,
        routed_scaling_factor=routed_scaling_factor,
        eps=eps,
    )


def _route(x: torch.Tensor, expert_idx: torch.Tensor, quant_mode: int = 0, **options: Any) -> Any:
    """The dispatcher leaves out an argument that has its default, and torch_npu's differs."""
    return torch.ops.npu.npu_moe_init_routing_v2(x, expert_idx, quant_mode=quant_mode, **options)


_OPERATORS: dict[str, tuple[str, Callable[..., Any]]] = {
    "moe_gating_top_k": (
        "(Tensor x, int k, int k_group, int group_count, int group_select_mode, int renorm, "
        "int norm_type, bool out_flag, float routed_scaling_factor, float eps, "
        "Tensor? bias_opt=None) -> (Tensor, Tensor, Tensor)",
        _gate,
    ),
    "npu_moe_init_routing_custom": (
        "(Tensor x, Tensor expert_idx, *, Tensor? scale=None, Tensor? offset=None, "
        "int active_num=-1, int expert_capacity=-1, int expert_num=-1, int drop_pad_mode=0, "
        "int expert_tokens_num_type=0, bool expert_tokens_num_flag=False, int quant_mode=0, "
        "int[2] active_expert_range=[], int row_idx_type=0) -> (Tensor, Tensor, Tensor, Tensor)",
        _route,
    ),
}


def _look_for_compiled_parts(_worker: Any) -> None:
    """The plugin would first look inside a traced forward, where its failed import is fatal."""
    importlib.import_module("vllm_ascend.utils").enable_custom_op()


def _stand_in(_plugin: Any) -> None:
    for name, (schema, function) in _OPERATORS.items():
        torch.library.define(f"_C_ascend::{name}", schema)
        torch.library.impl(f"_C_ascend::{name}", "CompositeImplicitAutograd", function)
    when_imported("vllm.v1.worker.block_table", _replace_slot_mapping)
    when_imported("vllm_ascend.worker.worker", _look_for_compiled_parts)


def hook_vllm_ascend() -> None:
    when_imported("vllm_ascend", _stand_in)
