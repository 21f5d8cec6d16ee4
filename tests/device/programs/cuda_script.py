"""What CUDA scripts do, after `transfer_to_npu`. It lasts for the process, so this is a program."""

import io
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.cuda import amp
from torch.distributed.device_mesh import init_device_mesh
from torch_npu.contrib import transfer_to_npu  # noqa: F401

from helpers import TRACES_OUR_AUTOCAST

FIRST, SECOND = torch.device("npu", 0), torch.device("npu", 1)


def cards():
    assert torch.cuda.is_available()
    assert torch.cuda.device_count() == torch.npu.device_count()
    assert torch.cuda.get_device_name("cuda:1") == "Ascend910B3"
    assert torch.cuda.CUDAGraph is torch.npu.NPUGraph
    with torch.cuda.device(torch.device("cuda", 1)):
        assert torch.cuda.current_device() == 1
        assert torch.cuda.FloatTensor([1]).device == SECOND
    assert torch.cuda.Stream("cuda:1").device == SECOND
    torch.cuda.random.manual_seed(7)
    assert torch.npu.initial_seed() == 7


def tensors():
    host = torch.ones(2)
    for device in "cuda:1", torch.device("cuda", 1):
        made = [
            torch.zeros(2, device=device),
            torch.tensor([1], device=device),
            torch.as_tensor([1], device=device),
            torch.randn_like(host, device=device),
            torch.fft.fftfreq(4, device=device),
            torch.rand(2, generator=torch.Generator(device), device=device),
            host.new_ones(2, device=device),
            host.to(device, torch.float16),
            host.to(device=device),
            host.cuda(device),
            host.untyped_storage().cuda(device),
            nn.Linear(2, 2, device=device).weight,
            nn.Linear(2, 2).to(device).weight,
            nn.Linear(2, 2).cuda(device).weight,
            nn.LazyLinear(2).to(device).weight,
            nn.LazyLinear(2).cuda(device).weight,
        ]
        assert [value.device for value in made] == [SECOND] * len(made)
    assert host.cuda(non_blocking=True).is_cuda
    assert not host.is_cuda
    assert host.type("torch.cuda.HalfTensor").device == FIRST
    assert torch.device("cuda").type == "cuda"
    assert isinstance(torch.default_generator, torch.Generator)
    assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(torch.ones, 1, device="cuda").result().device == FIRST


def default_device():
    with torch.device("cuda:1"):
        assert torch.ones(1).device == SECOND
    torch.set_default_device("cuda")
    assert torch.ones(1).device == torch.get_default_device() == FIRST
    torch.set_default_device(None)
    assert torch.ones(1).is_cpu


def loading():
    file = io.BytesIO()
    torch.save(torch.ones(2), file)
    for where in "cuda:1", torch.device("cuda:1"), {"cpu": "cuda:1"}, lambda data, _: data.cuda(1):
        assert torch.load(io.BytesIO(file.getvalue()), map_location=where).device == SECOND


def mixed_precision():
    class Doubled(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
        def forward(ctx, x):
            return 2 * x

    model, x = nn.Linear(2, 2).cuda(), torch.ones(1, 2).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for autocast, scaler in [
        (amp.autocast(), amp.GradScaler()),
        (torch.autocast("cuda"), torch.amp.GradScaler("cuda")),
        (torch.amp.autocast(device_type="cuda"), torch.amp.GradScaler()),
    ]:
        with autocast:
            assert torch.is_autocast_enabled()
            y = model(x)
            assert (y.dtype, Doubled.apply(y).dtype) == (torch.float16, torch.float32)
        scaler.scale(y.float().mean() / 100).backward()
        scaler.step(optimizer)
        scaler.update()
        assert scaler.get_scale() == 2**16


def torch_itself():
    """It too asks whether CUDA is there."""

    def shifted(x):
        with torch.autocast("cuda"), amp.autocast():
            return x.to("cuda") @ torch.ones(2, 2, device="cuda")

    y = torch.compile(shifted, fullgraph=TRACES_OUR_AUTOCAST)(torch.ones(2, 2))
    assert (y.device, y.dtype) == (FIRST, torch.float16)
    assert torch.compile(lambda x: x.view(1, 1))(torch.ones(1)).is_cpu  # through Inductor
    assert torch.jit.script(one_more)(torch.ones(1)) == 2
    assert nn.LSTM(2, 2).cuda()(y.float())[0].device == FIRST
    activities = torch.profiler.ProfilerActivity
    with torch.profiler.profile(activities=[activities.CPU, activities.CUDA]) as profile:
        y.relu()
    assert "aten::relu" in {event.name for event in profile.events()}


def one_more(x):
    return x + torch.ones(1)


def distributed():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    assert dist.is_nccl_available()
    device = torch.device("cuda", 0)
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1, device_id=device)
    assert dist.get_backend() == dist.get_backend(dist.new_group(backend="nccl")) == "hccl"
    assert dist.get_backend_config(dist.new_group(backend="cpu:gloo,cuda:nccl")) == (
        "cpu:gloo,npu:hccl"
    )
    assert dist.group.WORLD._get_backend(device).name() == "hccl"
    assert init_device_mesh("cuda", (1,)).device_type == "npu"
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1).cuda(), device_ids=[device])
    model(torch.ones(1, 2)).backward()
    with pytest.raises(RuntimeError, match="HCCL allreduce"):
        dist.all_reduce(torch.ones(1, dtype=torch.float64, device="cuda"))
    dist.destroy_process_group()


def as_the_real_module():
    assert torch.Event("cuda").device.type == "npu"
    assert torch.get_device_module("cuda") is torch.npu
    assert torch.jit.script(libraries) is libraries
    assert torch.cuda.DoubleTensor([1]).dtype == torch.float32
    with pytest.raises(NotImplementedError, match="memory_snapshot is not emulated"):
        torch.cuda.memory_snapshot()
    with pytest.raises(NotImplementedError, match="MemPool is not emulated"):
        torch.cuda.MemPool()


def libraries():
    from accelerate import Accelerator
    from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

    assert Accelerator().device.type == "npu"
    config = LlamaConfig(
        vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1
    )
    rows = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 2
    arguments = TrainingArguments("out", max_steps=1, bf16=True, report_to=[], disable_tqdm=True)
    trainer = Trainer(LlamaForCausalLM(config), arguments, train_dataset=rows)
    trainer.train()
    assert arguments.device == trainer.model.device == FIRST


cards()
tensors()
loading()
mixed_precision()
torch_itself()
as_the_real_module()
libraries()
distributed()
default_device()  # last, since torch 2.9 cannot tell the default once it was unset
