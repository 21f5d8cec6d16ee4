"""Each way of training on two ranks, against the whole model and batch in one process."""

import copy

import torch
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel


def model_and_batch(*middle):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 8), *middle, nn.Tanh(), nn.Linear(8, 3))
    return model.npu(), torch.randn(8, 4).npu()


def train(model, batch, optimizer=None):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    for _ in range(3):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
    return model


def assert_equal_models(actual, expected, **tolerances):
    whole = {
        name: value.full_tensor() if isinstance(value, DTensor) else value
        for name, value in actual.state_dict().items()
    }
    torch.testing.assert_close(whole, dict(expected.state_dict()), **tolerances)


def sharded(model, **options):
    fully_shard(model[0], **options)
    return fully_shard(model, **options)


def ddp(rank):
    model, batch = model_and_batch()
    expected = train(copy.deepcopy(model), batch)
    train(DistributedDataParallel(model, device_ids=[rank]), batch.chunk(2)[rank])
    assert_equal_models(model, expected)


def sync_batch_norm(rank):
    model, batch = model_and_batch(nn.BatchNorm1d(8))
    expected = train(copy.deepcopy(model), batch)
    model = nn.SyncBatchNorm.convert_sync_batchnorm(model)
    train(DistributedDataParallel(model, device_ids=[rank]), batch.chunk(2)[rank])
    assert_equal_models(model, expected)


def fsdp2(rank):
    model, batch = model_and_batch()
    expected = train(copy.deepcopy(model), batch)
    assert_equal_models(train(sharded(model), batch.chunk(2)[rank]), expected)


def fsdp2_in_bfloat16(rank):
    model, batch = model_and_batch()
    expected = train(copy.deepcopy(model), batch)
    model = sharded(model, mp_policy=MixedPrecisionPolicy(torch.bfloat16))
    assert_equal_models(train(model, batch.chunk(2)[rank]), expected, atol=2e-3, rtol=0)


def tensor_parallel(rank):
    model, batch = model_and_batch()
    expected = train(copy.deepcopy(model), batch)
    plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
    parallelize_module(model, init_device_mesh("npu", (2,)), plan)
    assert model[0].weight.to_local().shape == (4, 4)
    assert_equal_models(train(model, batch), expected)


def distributed_checkpoint(rank):
    def start():
        model, batch = model_and_batch()
        return sharded(model), batch.chunk(2)[rank], torch.optim.AdamW(model.parameters(), 0.1)

    def state_of(model, optimizer):
        return dict(zip(("model", "optim"), get_state_dict(model, optimizer), strict=True))

    model, batch, optimizer = start()
    dcp.save(state_of(train(model, batch, optimizer), optimizer), checkpoint_id="checkpoint")
    expected = train(model, batch, optimizer)

    model, batch, optimizer = start()
    dcp.load(state := state_of(model, optimizer), checkpoint_id="checkpoint")
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optim"]
    )
    pairs = zip(train(model, batch, optimizer).parameters(), expected.parameters(), strict=True)
    assert all(torch.equal(ours.to_local(), theirs.to_local()) for ours, theirs in pairs)


def trainer(rank):
    from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

    config = LlamaConfig(
        vocab_size=8, hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1
    )
    rows = [{"input_ids": row, "labels": row} for row in torch.arange(128).view(16, 8) % 7]
    arguments = TrainingArguments("out", max_steps=2, bf16=True, report_to=[], disable_tqdm=True)
    trainer = Trainer(LlamaForCausalLM(config), arguments, train_dataset=rows, eval_dataset=rows)
    trainer.train()
    assert trainer.evaluate()["eval_loss"] > 0
    assert trainer.accelerator.distributed_type == "MULTI_NPU"
    assert trainer.model.device == torch.device("npu", rank)
    assert torch.equal(*trainer.accelerator.gather(trainer.model.lm_head.weight.detach()[None]))


SCENARIOS = [
    ddp,
    sync_batch_norm,
    fsdp2,
    fsdp2_in_bfloat16,
    tensor_parallel,
    distributed_checkpoint,
    trainer,
]
