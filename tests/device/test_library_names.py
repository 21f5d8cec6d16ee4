"""A quick test of each name that the training libraries need. `make libraries` runs those."""

import gc
import os
import subprocess
import uuid
from pathlib import Path

import pytest
import torch
import torch_npu
import torchair
from torch_npu.npu import mstx
from torchair.configs.compiler_config import CompilerConfig

import npu_emu
from helpers import assert_same, output_of, refused, run_python


def test_a_program_links_against_ascend_home(tmp_path):
    home = Path(os.environ["ASCEND_HOME_PATH"])
    assert not list(home.rglob("ascend_*_install.info"))
    command = f"gcc -x c - -o {tmp_path}/program -L{home}/lib64 -lascendcl -ltorch_npu"
    subprocess.run(command.split(), input=b"int main() {}", check=True)


def test_ranges_are_numbered_and_change_no_result():
    assert mstx is torch.npu.mstx
    mstx.mark("here", torch.npu.current_stream(), domain="ours")
    first, second = mstx.range_start("a"), mstx.range_start("b", None, "ours")
    assert first != second
    mstx.range_end(first), mstx.range_end(12345, domain="unknown")
    assert [mstx.range_push("a"), mstx.range_push("b"), mstx.range_pop()] == [0, 1, 1]
    assert [mstx.range_pop("ours"), mstx.range_pop(), mstx.range_pop()] == [-1, 0, -1]
    for decorator in mstx.mstx_range("a"), mstx.annotate():
        doubled = decorator(lambda x: 2 * x)
        assert (doubled(1), doubled(x=2)) == (2, 4)
    with pytest.raises(KeyError), mstx.annotate("a", domain="ours"):
        raise KeyError


def test_the_older_names_of_memory():
    block = torch.empty(2**20, device="npu")
    del block
    with pytest.warns(FutureWarning):
        cached = torch.npu.memory_cached(), torch.npu.max_memory_cached()
    assert cached == (torch.npu.memory_reserved(), torch.npu.max_memory_reserved())
    assert f"{torch.npu.max_memory_allocated():,}" in torch.npu.memory_summary()
    for reset in torch.npu.reset_max_memory_allocated, torch.npu.reset_max_memory_cached:
        torch.empty(2**20, device="npu")
        with pytest.warns(FutureWarning):
            reset()
        assert torch.npu.max_memory_allocated() == torch.npu.memory_allocated()
    torch.npu.ipc_collect()
    torch.npu.memory._set_allocator_settings("expandable_segments:True")


def test_small_questions():
    called = []
    torch.npu._lazy_call(lambda: called.append(True))
    assert called == [True]
    assert [torch.npu.can_device_access_peer(0, peer) for peer in (0, 1)] == [False, True]
    with torch.autocast("npu"):
        assert torch.npu.is_autocast_enabled()
    assert not torch.npu.is_autocast_enabled()
    streams = torch.npu.current_stream(), torch.npu.Stream(), torch.npu.current_stream(1)
    assert len({stream.npu_stream for stream in streams}) == 3
    assert torch.version.cann == torch_npu.utils.get_cann_version(module="CANN") == "9.1.0"


def test_properties():
    first, second = (torch.npu.get_device_properties(device_name=card) for card in (0, 1))
    assert uuid.UUID(str(first.uuid)) != uuid.UUID(str(second.uuid))
    assert first.name == torch.npu.get_device_name(device_name=0)
    assert (first.cube_core_num, first.vector_core_num) == (20, 40)
    assert isinstance(first.L2_cache_size, int)
    assert first.major is first.minor is first.multi_processor_count is None


def test_an_event_can_be_subclassed():
    class Named(torch.npu.Event):
        def __init__(self, enable_timing):
            super().__init__(enable_timing=enable_timing)
            self.name = "ours"

    start, end = Named(True), Named(True)
    start.record()
    torch.npu.current_stream().record_event(end)
    torch.npu.Stream().wait_event(end)
    assert (type(start), start.name, end.query()) == (Named, "ours", True)
    assert isinstance(start, torch.npu.Event)
    assert not isinstance(torch.npu.Event(), Named)
    assert start.elapsed_time(end) > 0


def test_the_capability_is_read_at_each_call(monkeypatch):
    monkeypatch.setenv("TORCH_NPU_DEVICE_CAPABILITY", "8.0")
    assert torch.npu.get_device_capability() == (8, 0)
    monkeypatch.setenv("TORCH_NPU_DEVICE_CAPABILITY", "eight")
    with pytest.warns(UserWarning, match="TORCH_NPU_DEVICE_CAPABILITY"):
        assert torch.npu.get_device_capability() is None


def test_a_variable_turns_on_transfer_to_npu(monkeypatch):
    monkeypatch.setenv("TORCH_TRANSFER_TO_NPU", "1")
    program = "import torch; print(torch.ones(1).cuda().device)"
    assert output_of(run_python("-c", program)).strip() == "npu:0"


def test_torchairs_options():
    assert CompilerConfig is torchair.CompilerConfig
    backend = torchair.get_npu_backend(compiler_config=CompilerConfig(), custom_decompositions={})
    assert torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1).npu()).item() == 2


def test_the_profilers_first_wait_can_be_skipped():
    actions = torch_npu.profiler.ProfilerAction
    schedule = torch_npu.profiler.schedule(wait=1, active=1, skip_first_wait=1)
    wanted = [actions.RECORD_AND_SAVE, actions.NONE, actions.RECORD_AND_SAVE]
    assert [schedule(step) for step in range(3)] == wanted


def test_the_newer_formats():
    assert (str(torch_npu.Format(29)), torch_npu.Format.FRACTAL_NZ_C0_8) == ("FRACTAL_NZ", 54)
    for number in range(50, 55):
        with refused("not emulated", error=NotImplementedError):
            torch_npu.npu_format_cast(torch.ones(16, 16).npu(), number)


def test_jagged_tensors():
    def gradient_on(device):
        rows = [torch.arange(n * 2.0).view(n, 2) for n in (1, 3)]
        jagged = torch.nested.as_nested_tensor(rows, layout=torch.jagged).to(device)
        weight = torch.ones(2, 2, device=device, requires_grad=True)
        padded = torch.nn.functional.linear(jagged, weight).to_padded_tensor(0.0)
        assert (padded.device.type, padded.shape) == (device, (2, 3, 2))
        return torch.autograd.grad(padded.square().sum(), weight)[0].cpu()

    assert_same(gradient_on("npu"), gradient_on("cpu"))


def test_swapped_memory_is_not_the_cards():
    gc.collect()
    before = torch.npu.memory_allocated()
    swapped = torch_npu.empty_with_swapped_memory([1024, 3], dtype=torch.half, device="npu")
    assert (swapped.is_npu, swapped.shape, swapped.dtype) == (True, (1024, 3), torch.half)
    assert swapped.fill_(2).sum().item() == 6144
    assert torch.npu.memory_allocated() == before
    del swapped
    assert torch.npu.memory_allocated() == before
    compiled = torch.compile(lambda: torch_npu.empty_with_swapped_memory([1024], device="npu"))
    swapped = compiled()
    assert (swapped.shape, torch.npu.memory_allocated()) == ((1024,), before)
    with npu_emu.product("310p"), refused("atlas_inference"):
        torch_npu.empty_with_swapped_memory([1], device="npu")


def test_a_cache_in_format_29_is_gathered_as_a_tiled_one():
    tokens = torch.randn(20, 2, 16).half().npu()
    with npu_emu.product("310p"):  # where internal formats are allowed from the start
        caches = [torch_npu.npu_format_cast(tokens.new_zeros(3, 2, 16, 16), 29) for _ in "kv"]
    slots = torch.cat([torch.arange(32, 48), torch.arange(4)]).int().npu()
    torch_npu.npu_scatter_pa_kv_cache(tokens, -tokens, *caches, slots)
    keys, values = torch.zeros(2, 20, 32).half().npu()
    table, lengths = torch.tensor([[2, 0]]).int().npu(), torch.tensor([20]).int().npu()
    torch_npu.npu_gather_pa_kv_cache(*caches, table, lengths, keys, values)
    assert_same(keys.cpu(), tokens.flatten(1).cpu())
    assert_same(values.cpu(), -tokens.flatten(1).cpu())


@pytest.mark.parametrize("name", ["torch_npu._C._storage_Use_Count", "torch.npu.native_device"])
def test_what_the_real_package_lacks_is_absent(name):
    with pytest.raises(AttributeError):
        eval(name)
