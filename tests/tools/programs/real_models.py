"""Runs one model at its real size, with the real libraries. The argument names it."""

import json
import os
import sys

import torch
import torch.distributed as dist
import transformers
from transformers import AutoModelForCausalLM

from helpers import ROOT, peak_of_host_memory

sys.path.append(str(ROOT / "examples"))
from real_size import SIZES, config_of, train_one_step


def on_card(config, device="npu"):
    with torch.device(device):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def step(model, tokens=1024):
    optimizer = torch.optim.AdamW(
        [one for one in model.parameters() if one.requires_grad], foreach=False
    )
    batch = torch.randint(1000, (1, tokens), device="npu")
    loss = model(batch, labels=batch).loss
    loss.backward()
    optimizer.step()
    assert loss.item() == 0


def lora():
    import peft

    step(
        peft.get_peft_model(
            on_card(config_of(**SIZES["7B"])), peft.LoraConfig(target_modules="all-linear")
        )
    )


def experts(implementation):
    model = on_card(
        transformers.MixtralConfig(num_hidden_layers=2, experts_implementation=implementation)
    )
    step(model)
    assert all(one.grad is not None for one in model.parameters())


def generate():
    model, prompt = (
        on_card(config_of(**SIZES["7B"])).eval(),
        torch.randint(1000, (2, 512), device="npu"),
    )
    for sample in False, True:
        tokens = model.generate(
            prompt,
            max_new_tokens=4,
            do_sample=sample,
            use_cache=True,
            eos_token_id=1,
            pad_token_id=2,
        )
        assert tokens.shape == (2, 516)


def sharded():
    from torch.distributed.fsdp import fully_shard

    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    model = on_card(config_of(**SIZES["72B"]), "meta")
    for module in *model.model.layers, model:
        fully_shard(module)
    step(model.to_empty(device="npu"))
    dist.destroy_process_group()


def mapped():
    """The file is sparse, so the disk holds none of its 14 GiB."""
    config = config_of(**SIZES["7B"])
    config.save_pretrained("checkpoint")
    header, end = {}, 0
    for name, weight in on_card(config, "meta").state_dict().items():
        header[name] = {
            "dtype": "BF16",
            "shape": weight.shape,
            "data_offsets": [end, end := end + weight.nbytes],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open("checkpoint/model.safetensors", "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)
    model = AutoModelForCausalLM.from_pretrained(
        "checkpoint", dtype=torch.bfloat16, device_map="npu"
    )
    with torch.no_grad():
        assert model(torch.ones(1, 64, dtype=torch.long, device="npu")).logits.shape == (
            1,
            64,
            152064,
        )


RUNS = {
    "7B": lambda: train_one_step("7B", 2048),
    "72B": lambda: train_one_step("72B", 4096),
    "lora": lora,
    "experts in a loop": lambda: experts("eager"),
    "grouped experts": lambda: experts("grouped_mm"),
    "generate": generate,
    "sharded": sharded,
    "mapped": mapped,
}
RUNS[sys.argv[1]]()
print(peak_of_host_memory(), flush=True)
