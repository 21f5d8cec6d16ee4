"""Quantizes SmolLM2's layers to MXFP8 and MXFP4 for Ascend 950, and compares the perplexities.

npu-emu on 950 python examples/mx_perplexity.py
"""

import argparse
import copy
import pydoc_data.topics
from pathlib import Path

import torch
import torch_npu
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = {"MXFP8": torch_npu.float8_e4m3fn, "MXFP4": torch_npu.float4_e2m1fn_x2}


class MxLinear(nn.Module):
    """Quantizes the weight once, and the input at each call. 32 values share a scale."""

    def __init__(self, linear: nn.Linear, dtype: int) -> None:
        super().__init__()
        self.dtype = dtype
        weight, scale = torch_npu.npu_dynamic_mx_quant(linear.weight, dst_type=dtype)
        self.weight, self.scale = weight.transpose(0, 1), scale.transpose(0, 1)

    def forward(self, x: Tensor) -> Tensor:
        codes, scale = torch_npu.npu_dynamic_mx_quant(x.flatten(0, -2), dst_type=self.dtype)
        product = torch_npu.npu_quant_matmul(
            codes,
            self.weight,
            self.scale,
            pertoken_scale=scale,
            output_dtype=x.dtype,
            x1_dtype=self.dtype,
            x2_dtype=self.dtype,
            scale_dtype=torch_npu.float8_e8m0fnu,
            pertoken_scale_dtype=torch_npu.float8_e8m0fnu,
            group_sizes=[1, 1, 32],
        )
        return product.unflatten(0, x.shape[:-1])


def quantized(model: nn.Module, dtype: int) -> nn.Module:
    """The embedding and the output layer stay as they are."""
    model = copy.deepcopy(model)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and name != "lm_head":
            model.set_submodule(name, MxLinear(layer, dtype))
    return model


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="by default a part of Python's reference manual")
    parser.add_argument("--tokens", type=int, default=512)
    options = parser.parse_args()
    text = options.text.read_text("utf-8") if options.text else pydoc_data.topics.topics["objects"]

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    tokens = torch.tensor([tokenizer(" ".join(text.split())).input_ids[: options.tokens]]).to("npu")
    model: nn.Module = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16)
    model.to("npu")
    print(f"Perplexity on {tokens.numel()} tokens:")
    for name, dtype in {"bfloat16": None, **FORMATS}.items():
        scored = model if dtype is None else quantized(model, dtype)
        print(f"{name:10}{scored(tokens, labels=tokens).loss.exp().item():7.2f}")


if __name__ == "__main__":
    main()
