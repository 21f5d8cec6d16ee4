"""`torch_npu.optim`, `torch_npu.profiler` and `torchair`."""

import json

import pytest
import torch
import torch_npu
import torchair
from torch.profiler import ProfilerAction
from torch_npu import profiler

import npu_emu
from helpers import assert_same, refused


@pytest.mark.parametrize("name", ["Adam", "AdamW", "SGD"])
def test_a_fused_optimizer_gives_the_results_of_torch(name):
    def trained(make):
        weight = torch.linspace(-1, 1, 8).npu().requires_grad_()
        optimizer = make([weight], lr=0.1, weight_decay=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            weight.cos().sum().backward()
            optimizer.step()
        return weight.cpu()

    fused = getattr(torch_npu.optim, f"NpuFused{name}")
    assert_same(trained(fused), trained(getattr(torch.optim, name)))


def test_a_schedule_takes_active_before_warmup():
    schedule = profiler.schedule(1, 2, 1, 1, 1)
    names = ["NONE", "NONE", "WARMUP", "RECORD", "RECORD_AND_SAVE", "NONE"]
    assert list(map(schedule, range(6))) == [ProfilerAction[name] for name in names]


def test_the_profiler_writes_a_trace(tmp_path):
    config = profiler._ExperimentalConfig(
        export_type=[profiler.ExportType.Text],
        profiler_level=profiler.ProfilerLevel.Level1,
        aic_metrics=profiler.AiCMetrics.PipeUtilization,
        l2_cache=False,
    )
    x = torch.ones(4, 4).npu()
    with profiler.profile(
        activities=[profiler.ProfilerActivity.CPU, profiler.ProfilerActivity.NPU],
        schedule=profiler.schedule(wait=1, warmup=1, active=1, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler(str(tmp_path)),
        record_shapes=True,
        profile_memory=True,
        experimental_config=config,
    ) as profile:
        for _ in range(4):
            x.mm(x)
            profile.step()
    (trace,) = tmp_path.iterdir()
    names = {event["name"] for event in json.loads(trace.read_text())["traceEvents"]}
    assert names >= {"aten::mm", "ProfilerStep#2"}


def test_torchair_keeps_the_rules(fresh_compiler):
    config = torchair.CompilerConfig()
    config.mode = "reduce-overhead"
    config.experimental_config.frozen_parameter = True
    assert config.experimental_config.frozen_parameter is True
    backend = torchair.get_npu_backend(compiler_config=config)
    compiled = torch.compile(lambda x: x @ x, backend=backend, fullgraph=True)
    x = torch.randn(4, 4).bfloat16().npu()
    assert torch.equal(compiled(x), x @ x)
    with npu_emu.product("310p"), pytest.raises(RuntimeError, match="call aclnnMatmul failed"):
        compiled(x)


@pytest.mark.parametrize("module", [torch_npu.optim, profiler, torch_npu.contrib, torchair])
def test_a_missing_name(module):
    with refused("absent is not emulated", error=AttributeError):
        _ = module.absent


@pytest.mark.parametrize("size", [15, 16, 70001])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
def test_fused_sgd_updates_16_bit_parameters(dtype, size):
    weight = torch.ones(size, dtype=dtype, device="npu", requires_grad=True)
    weight.grad = torch.ones_like(weight)
    optimizer = torch.optim.SGD([weight], lr=0.25, momentum=0.5, fused=True)
    for expected in 0.75, 0.375:
        optimizer.step()
        assert weight.detach().cpu().unique().tolist() == [expected]
