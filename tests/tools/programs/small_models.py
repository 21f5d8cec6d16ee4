"""Prints the findings and peaks of models that can be computed, and have tensors to skip."""

import json
import re

import torch
import torch_npu
import transformers
from torch import nn

import npu_emu

SIZES = {"vocab_size": 1024, "hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4}
BATCH, TOKENS = 3, 192


def language_model(kind, config, dtype, padded=False, checkpoints=False):
    def build():
        model = kind.from_config(config, dtype=dtype).train()
        if checkpoints:
            model.gradient_checkpointing_enable()
        tokens = torch.randint(1024, (BATCH, TOKENS))
        mask = (torch.arange(TOKENS) < TOKENS - 9 * padded).long().expand(BATCH, -1)
        return model, lambda: model(tokens, attention_mask=mask, labels=tokens).loss

    return build


def convolutions():
    layers = nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.GELU(), nn.MaxPool2d(2), nn.Dropout()
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 23 * 23, 16))
    return model, lambda: torch.autocast("npu")(model)(torch.randn(4, 3, 48, 48)).float().var()


def our_operators():
    model = nn.Linear(256, 512).half()

    def loss():
        x = torch_npu.npu_swiglu(model(torch.randn(4, 256, 256).half()))
        x = torch_npu.npu_rms_norm(npu_emu.dropout(x), model.bias[:256])[0]
        torch_npu.npu_dynamic_quant(x.detach())
        return torch_npu.npu_fusion_attention(x, x, x, 4, "BSH")[0].float().mean()

    return model, loss


CAUSAL, t = transformers.AutoModelForCausalLM, transformers
LLAMA = t.LlamaConfig(**SIZES, intermediate_size=640, num_key_value_heads=2, use_cache=False)
T5 = t.T5Config(vocab_size=1024, d_model=256, d_ff=640, num_layers=1, decoder_start_token_id=0)
MODELS = {
    "llama": language_model(CAUSAL, LLAMA, torch.bfloat16),
    "padded llama": language_model(CAUSAL, LLAMA, torch.float16, padded=True, checkpoints=True),
    "gpt2": language_model(
        CAUSAL, t.GPT2Config(**SIZES, eos_token_id=0, bos_token_id=0), torch.float32
    ),
    "bert": language_model(
        t.AutoModelForMaskedLM,
        t.BertConfig(**SIZES, intermediate_size=640),
        torch.float16,
        padded=True,
    ),
    "t5": language_model(t.AutoModelForSeq2SeqLM, T5, torch.float32),
    "convolutions": convolutions,
    "ours": our_operators,
}


def train(build):
    with torch.device("npu"):
        model, loss = build()
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(2):
            loss().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            optimizer.zero_grad()


def summary(build):
    report = npu_emu.check(train, build)
    findings = [(one.kind, one.operator, one.products, one.count) for one in report.findings]
    peaks = report._outcome.counts.peak_memory
    return findings, re.findall(r"npu-emu: .*", str(report)), peaks


print(json.dumps({name: summary(build) for name, build in MODELS.items()}))
