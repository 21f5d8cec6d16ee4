"""A small Llama, patched as LLaMA-Factory and verl patch theirs."""

import torch

from opinfo.attention import COMPRESSED
from opinfo.fused import assert_close, assert_gradient_close


def fuse(llama, torch_npu, monkeypatch):
    def norm(self, x):
        return torch_npu.npu_rms_norm(x, self.weight, epsilon=self.variance_epsilon)[0]

    def mlp(self, x):
        both = torch.cat((self.gate_proj(x), self.up_proj(x)), -1)
        return self.down_proj(torch_npu.npu_swiglu(both, dim=-1))

    def rotary(q, k, cos, sin):
        return [torch_npu.npu_rotary_mul(x, cos[:, None], sin[:, None]) for x in (q, k)]

    def attention(_, q, k, v, attention_mask, scaling, **__):
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        causal = {"atten_mask": COMPRESSED.to(q.device), "sparse_mode": 3}
        out = torch_npu.npu_fusion_attention(q, k, v, q.size(2), "BSND", scale=scaling, **causal)[0]
        return out, None

    monkeypatch.setattr(llama.LlamaRMSNorm, "forward", norm)
    monkeypatch.setattr(llama.LlamaMLP, "forward", mlp)
    monkeypatch.setattr(llama, "apply_rotary_pos_emb", rotary)
    monkeypatch.setattr(llama, "eager_attention_forward", attention)


def logits_and_gradients(model, tokens):
    output = model(tokens, labels=tokens)
    gradients = torch.autograd.grad(output.loss, list(model.parameters()))
    return output.logits.cpu(), [gradient.cpu() for gradient in gradients]


def assert_fusing_changes_nothing(torch_npu, device, monkeypatch):
    from transformers.models.llama import modeling_llama as llama  # slow, so not at collection

    config = llama.LlamaConfig(
        vocab_size=50,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,  # the default leaves attention nearly uniform
        attn_implementation="eager",
    )
    model, tokens = llama.LlamaForCausalLM(config), torch.randint(50, (2, 19))
    plain_logits, plain_gradients = logits_and_gradients(model, tokens)

    fuse(llama, torch_npu, monkeypatch)
    with torch.profiler.profile() as profile:
        logits, gradients = logits_and_gradients(model.to(device), tokens.to(device))
    names = "rms_norm", "swiglu", "rotary_mul", "fusion_attention"
    assert {event.name for event in profile.events()} >= {f"npu_emu::npu_{n}" for n in names}
    assert_close(logits, plain_logits)
    for pair in zip(gradients, plain_gradients, strict=True):
        assert_gradient_close(*pair)
