"""A quick test of each name that vllm-ascend needs, and of our stand-ins for its parts."""

import ctypes
import importlib
from types import SimpleNamespace
from unittest.mock import Mock, patch

import acl
import pytest
import torch
import torch_npu
import torchair

import npu_emu
from helpers import assert_all_same, refused
from npu_emu._device import triton_interpreter, vllm_ascend


def test_torchs_accelerator_may_be_pointed_at_ours(monkeypatch):
    x = torch.ones(1024, device="npu")
    for name in "empty_cache", "memory_stats", "memory_reserved", "reset_peak_memory_stats":
        monkeypatch.setattr(torch.accelerator, name, getattr(torch.npu, name))
    monkeypatch.setattr(torch, "Event", torch.npu.Event)
    torch.accelerator.empty_cache()
    torch.accelerator.reset_peak_memory_stats()
    assert torch.accelerator.memory_reserved() == torch.npu.max_memory_allocated() >= x.nbytes
    assert isinstance(torch.Event(), torch.Event)


def test_a_stream_waits_through_the_event():
    stream, other = torch.npu.Stream(), Mock()
    stream.wait_stream(other)
    other.record_event.return_value.wait.assert_called_once_with(stream)


def test_a_stream_is_selected_by_its_numbers():
    stream = torch.npu.Stream()
    with torch.npu.default_stream():
        torch_npu._C._npu_setStream(
            stream_id=stream.stream_id, device_index=0, device_type=stream.device_type
        )
        assert torch.npu.current_stream() == stream


def test_a_weak_reference_keeps_the_memory():
    x = torch.arange(12.0).view(3, 4).npu()[1:].t()
    address, weak = x.data_ptr(), torch_npu._C._weak_ref_tensor(x)
    del x
    assert (weak.data_ptr(), weak.stride(), weak[0].tolist()) == (address, (1, 4), [4, 8])
    tiled = torch_npu.npu_format_cast(torch.ones(16, 16).npu(), 29)
    with npu_emu.product("310p"):
        assert torch_npu.get_npu_format(torch_npu._C._weak_ref_tensor(tiled)) == 29


def test_memcpy():
    x, host = torch.tensor([1, 2, 3], dtype=torch.int8).npu(), ctypes.create_string_buffer(3)
    assert acl.rt.memcpy(ctypes.addressof(host), 2, x.data_ptr(), 3, 2) != 0
    assert host.raw == b"\0\0\0"
    assert acl.rt.memcpy(ctypes.addressof(host), 3, x.data_ptr(), 2, 2) == 0
    assert host.raw == b"\1\2\0"


def test_the_names_that_are_only_imported():
    from torch_npu.op_plugin.atb._atb_ops import _register_atb_extensions
    from torch_npu.profiler import dynamic_profile

    assert importlib.import_module("torch_npu._inductor") is torch_npu._inductor
    results = _register_atb_extensions(), dynamic_profile.init("."), dynamic_profile.start()
    results += dynamic_profile.step(), torchair.register_replacement(abs, abs, (), extra_check=bool)
    assert set(results) == {None}
    with refused("not emulated", error=NotImplementedError):
        torch.npu.memory.NPUPluggableAllocator("ours.so", "allocate", "free")


@pytest.mark.parametrize("name", ["npugraph_ex", "torchair.core"])
def test_what_the_plugin_would_patch_is_absent(name):
    with pytest.raises(ImportError):
        importlib.import_module(name)


def test_the_slots_of_tokens():
    table = torch.tensor([[5, 2], [7, 0], [1, 3], [9, 9]], dtype=torch.int32).npu()
    starts = torch.tensor([0, 2, 2, 5, 99], dtype=torch.int32).npu()
    positions, slots = torch.tensor([3, 4, 0, 1, 7, 0]).npu(), torch.full((8,), 50).int().npu()
    launch = vllm_ascend._SlotMappingKernel()[(4,)]
    launch(5, 7, starts, positions, table, 2, 4, slots, PAD_ID=-1, BLOCK_SIZE=1024)
    assert slots.tolist() == [23, 8, 4, 5, 15, -1, -1, 50]
    with refused("context parallelism", slots, error=NotImplementedError):
        launch(5, 7, starts, positions, table, 2, 4, slots, PAD_ID=-1, TOTAL_CP_WORLD_SIZE=2)


def test_the_plugins_operators_are_ours():
    assert not hasattr(torch.ops._C_ascend, "moe_gating_top_k")
    vllm_ascend._stand_in(None)
    x, bias = torch.randn(5, 8).npu(), torch.randn(8).npu()
    gated = torch.ops._C_ascend.moe_gating_top_k(x, 2, 1, 1, 0, 0, 1, True, 2.0, 1e-20, bias)
    options = {"norm_type": 1, "out_flag": True, "routed_scaling_factor": 2.0, "bias": bias}
    wanted = torch_npu.npu_moe_gating_top_k(x, 2, **options)
    options = {"expert_num": 8, "expert_tokens_num_flag": True, "quant_mode": -1}
    gated += torch.ops._C_ascend.npu_moe_init_routing_custom(x, gated[1], **options)
    wanted += torch_npu.npu_moe_init_routing_v2(x, wanted[1], **options)
    assert_all_same([one.cpu() for one in gated], [one.cpu() for one in wanted])
    with refused("quant_mode 0", error=NotImplementedError):
        torch.ops._C_ascend.npu_moe_init_routing_custom(x, gated[1])


def test_a_graph_replays_a_launch_of_tritons_interpreter(monkeypatch):
    """libraries/test_vllm.py runs the real interpreter, which CI does not install."""

    def kernel(x, step, count=1):
        x.cpu().as_strided([count], [1]).add_(step)

    class GridExecutor:
        arg_names, fn = ("x", "step", "count"), staticmethod(kernel)

        def __init__(self, grid):
            self.grid = grid

        def __call__(self, **arguments):
            for _ in range(self.grid(arguments) if callable(self.grid) else self.grid):
                kernel(**arguments)

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    interpreter = SimpleNamespace(
        GridExecutor=GridExecutor,
        triton=SimpleNamespace(TensorWrapper=type("TensorWrapper", (), {})),
        _interpreter=SimpleNamespace(store=None, atomic_rmw=None, atomic_cas=None),
    )
    triton_interpreter._launch_as_one_call(interpreter)
    x, graph, programs = torch.zeros(2).npu(), torch.npu.NPUGraph(), 2
    GridExecutor(1)(x, 1, multibuffer=True)
    with torch.npu.graph(graph):
        GridExecutor(lambda _: programs)(x[:1], step=10, count=2)
    assert x.tolist() == [1, 0]
    programs = 0
    graph.replay()
    assert x.tolist() == [21, 20]
    with refused("same device", x):
        GridExecutor(1)(x, torch.ones(1))
    with refused("multiple values", x, error=TypeError):
        GridExecutor(1)(x, 1, step=1)


def test_a_capture_refuses_memcpy():
    x = torch.ones(2).npu()
    with refused("captur"), torch.npu.graph(torch.npu.NPUGraph()):
        acl.rt.memcpy(x.data_ptr(), 4, x.data_ptr() + 4, 4, 3)


def test_patching_a_function_is_no_search_for_a_missing_name():
    def run():
        with patch("torch_npu.npu_fused_infer_attention_score.out"):
            torch.ones(2).npu().exp()

    assert npu_emu.check(run).verdict("a2") == "ok"
