"""Swap distilgpt2's projections for W8A8 dynamic layers, and compare perplexity on two products.

It needs the `transformers` extra, and downloads the model on its first run.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.pytorch_utils import Conv1D

import npu_emu
from npu_emu import torch_npu

MODEL = "distilbert/distilgpt2"
FRACTAL_NZ = 29
TEXT = (
    "The train left the station a little after six in the morning. Most of the passengers were "
    "still half asleep, and nobody spoke until the sun came up over the hills. By noon they had "
    "crossed the river and reached the coast, where the wind was strong and the air smelled of "
    "salt. An old man near the window said that he had made the same trip every summer for forty "
    "years, and that it was never quite the same twice. The children did not believe him, but they "
    "listened to his stories all the way to the end of the line."
)


class W8A8Dynamic(nn.Module):
    """int8 weights with a scale per output, and int8 activations with a scale per token."""

    def __init__(self, projection: Any) -> None:
        super().__init__()
        weight = projection.weight.detach()  # [K, N]
        self.scale = weight.abs().amax(dim=0) / 127
        self.weight = torch_npu.npu_format_cast(npu_emu.quantize(weight, self.scale), FRACTAL_NZ)
        self.bias = projection.bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        q, per_token = torch_npu.npu_dynamic_quant(x.flatten(0, -2).half(), dst_type=torch.int8)
        y = torch_npu.npu_quant_matmul(
            q, self.weight, self.scale, pertoken_scale=per_token, output_dtype=torch.float16
        )
        # atlas_inference takes no floating-point bias in the product.
        return (y + self.bias).unflatten(0, x.shape[:-1])


@torch.no_grad()
def main() -> None:
    tokens = AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt").input_ids
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()

    def report(name: str) -> None:
        loss = nn.functional.cross_entropy(model(tokens).logits[0, :-1], tokens[0, 1:])
        print(f"  {name:16} {loss.exp():.2f}")

    print(f"Perplexity of {MODEL} on {tokens.numel()} tokens")
    report("float32")
    for name, module in list(model.named_modules()):
        if isinstance(module, Conv1D):
            model.set_submodule(name, W8A8Dynamic(module))
    for product in "atlas_a2", "atlas_inference":
        with npu_emu.product(product):
            report(product)


if __name__ == "__main__":
    main()
