"""One stage of ZeRO on two ranks. The CPU runs plain AdamW on the batches of both ranks."""

import common
import torch
from torch import nn

ADAMW = {"lr": 1e-2, "weight_decay": 0.1}


def with_zero(stage, offload, model, inputs, targets):
    import deepspeed

    config = {
        "train_micro_batch_size_per_gpu": inputs.size(1),
        "optimizer": {"type": "AdamW", "params": ADAMW},
        "bf16": {"enabled": True},
        "zero_optimization": {
            "stage": stage,
            "offload_optimizer": {"device": offload},
            "overlap_comm": True,
            "reduce_bucket_size": 512,
            "allgather_bucket_size": 512,
            "stage3_param_persistence_threshold": 0,
        },
        "wall_clock_breakdown": True,
    }
    engine, *_ = deepspeed.initialize(
        model=model, model_parameters=model.parameters(), config=config
    )
    rank = torch.distributed.get_rank()
    inputs, targets = inputs[rank].to(engine.device).bfloat16(), targets[rank].to(engine.device)
    losses = []
    for step in range(common.STEPS):
        loss = nn.functional.mse_loss(engine(inputs).float(), targets)
        engine.backward(loss)
        engine.step()
        total = loss.detach().clone()
        torch.distributed.all_reduce(total)
        losses.append(total.item() / 2)
        if step == 1:
            engine.save_checkpoint("checkpoints")
            engine.load_checkpoint("checkpoints")
    return losses


def train(stage, offload="none"):
    model = nn.Sequential(nn.Linear(24, 48), nn.SiLU(), nn.Linear(48, 3))
    inputs = torch.randn(2, 16, 24)
    targets = inputs[..., :3] * inputs[..., 3:6]
    if common.ON_NPU:
        return model, with_zero(int(stage), offload, model, inputs, targets)
    optimizer = torch.optim.AdamW(model.parameters(), **ADAMW)
    return model, common.descend(optimizer, lambda: nn.functional.mse_loss(model(inputs), targets))


common.run(train)
