"""A training step of a model of 7 billion parameters, made from its config alone.

npu-emu on all --shapes-only python examples/real_size.py
"""

import argparse

import torch
from transformers import AutoModelForCausalLM, Qwen2Config

SIZES = {
    "7B": {"layers": 28, "hidden": 3584, "intermediate": 18944, "heads": 28, "key_heads": 4},
    "72B": {"layers": 80, "hidden": 8192, "intermediate": 29568, "heads": 64, "key_heads": 8},
}


def config_of(
    layers: int, hidden: int, intermediate: int, heads: int, key_heads: int
) -> Qwen2Config:
    return Qwen2Config(
        vocab_size=152064,
        num_hidden_layers=layers,
        hidden_size=hidden,
        intermediate_size=intermediate,
        num_attention_heads=heads,
        num_key_value_heads=key_heads,
        use_cache=False,
    )


def train_one_step(size: str, tokens: int, device: str = "npu") -> torch.Tensor:
    config = config_of(**SIZES[size])
    with torch.device(device):  # a model that is built on the host would need the host's memory
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float16)
    # By default AdamW updates all the weights at once, which takes as much memory again as they do.
    optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
    batch = torch.randint(config.vocab_size, (1, tokens), device=device)
    loss = model(batch, labels=batch).loss
    loss.backward()
    optimizer.step()
    return loss


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="7B")
    parser.add_argument("--tokens", type=int, default=2048)
    options = parser.parse_args()
    train_one_step(options.size, options.tokens)
