"""What the programs share. Each one trains on the npu if it finds one, and otherwise on the CPU."""

import json
import sys
import tempfile
from pathlib import Path

import torch

ON_NPU = hasattr(torch, "npu")
DEVICE = torch.device("npu" if ON_NPU else "cpu")
STEPS = 5
CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi", "South Korea": "Seoul"}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 48}


def run(train):
    """Calls `train(*arguments)`, which returns its model and its losses, and stores the outcome."""
    outcome, *arguments = sys.argv[1:]
    torch.manual_seed(0)
    with torch.autograd.profiler.profile() as profile:
        model, losses = train(*arguments)
    names = {event.name() for event in profile.kineto_results.events()}
    fused = sorted(name.removeprefix("npu::") for name in names if name.startswith("npu::"))
    devices = sorted({parameter.device.type for parameter in model.parameters()})
    if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
        Path(outcome).write_text(json.dumps({"losses": losses, "devices": devices, "fused": fused}))


def descend(optimizer, loss_of_step):
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = loss_of_step()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def conversations():
    return [
        {
            "messages": [
                {"role": "user", "content": f"What is the capital of {country}?"},
                {"role": "assistant", "content": f"It is {capital}."},
            ]
        }
        for country, capital in CAPITALS.items()
    ]


def stored_language_model(kind="qwen3"):
    """The folder of a small random model, and of a tokenizer that knows our sentences."""
    import transformers

    words = [turn["content"] for row in conversations() for turn in row["messages"]]
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer = tokenizer.train_new_from_iterator([*words, "system user assistant"], 320)
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=16,
        initializer_range=0.1,
        **(EXPERTS if kind.endswith("moe") else {}),
    )
    folder = tempfile.mkdtemp(dir=".")
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def trainer_options():
    """For the trainers that build on transformers' own. Every step sees every conversation."""
    return {
        "output_dir": tempfile.mkdtemp(dir="."),
        "max_steps": STEPS,
        "per_device_train_batch_size": len(CAPITALS),
        "gradient_accumulation_steps": 1,
        "learning_rate": 1e-2,
        "logging_steps": 1,
        "report_to": "none",
        "save_strategy": "no",
        "use_cpu": not ON_NPU,
    }


def logged_losses(state):
    return [entry["loss"] for entry in state.log_history if "loss" in entry]
