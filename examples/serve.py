"""Serve SmolLM2-135M-Instruct as vllm-ascend would on Atlas A2, beside the float model.

Its layers are W8A8 in FRACTAL_NZ, its norms and rotary are fused, and its cache is paged. It needs
the `transformers` extra, and downloads the model on its first run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import torch
import torch_npu
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DTYPE = torch.bfloat16
FRACTAL_NZ = 29
QUESTIONS = ["What is the capital of France?", "In one sentence, what does a lighthouse do?"]
TEXT = (
    "The train left the station a little after six in the morning. Most of the passengers were "
    "still half asleep, and nobody spoke until the sun came up over the hills. By noon they had "
    "crossed the river and reached the coast, where the wind was strong and the air smelled of "
    "salt. An old man near the window said that he had made the same trip every summer for forty "
    "years, and that it was never quite the same twice. The children did not believe him, but they "
    "listened to his stories all the way to the end of the line."
)


def on_device(tensor: Tensor) -> Tensor:
    return tensor.detach().to("npu", DTYPE)


def int32(values: Sequence[Any]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32, device="npu")


class W8A8:
    """Projections of one input, with a scale for each int8 output column and each int8 token."""

    def __init__(self, *projections: nn.Linear) -> None:
        weight = torch.cat([projection.weight.detach() for projection in projections])  # [N, K]
        scale = weight.abs().amax(dim=1) / 127
        codes = (weight / scale[:, None]).round().to("npu", torch.int8)
        self.weight = torch_npu.npu_format_cast(codes.t().contiguous(), FRACTAL_NZ)
        self.scale = scale.to("npu")

    def __call__(self, x: Tensor) -> Tensor:
        codes, per_token = torch_npu.npu_dynamic_quant(x)
        return torch_npu.npu_quant_matmul(
            codes, self.weight, self.scale, pertoken_scale=per_token, output_dtype=x.dtype
        )


@dataclass
class Request:
    tokens: list[int]
    cached: int = 0
    blocks: list[int] = field(default_factory=list)


@dataclass
class Batch:
    """Where a step's tokens, laid end to end, are in their requests and in the cache."""

    positions: Tensor
    slots: Tensor
    block_table: Tensor
    totals: list[int]
    lengths: list[int]


class Layer:
    def __init__(self, layer: Any, config: Any, blocks: int, block_size: int) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self.heads, self.kv_heads = config.num_attention_heads, config.num_key_value_heads
        self.head_size, self.block_size = config.head_dim, block_size
        self.attention_norm = on_device(layer.input_layernorm.weight)
        self.qkv = W8A8(attention.q_proj, attention.k_proj, attention.v_proj)
        self.out = W8A8(attention.o_proj)
        self.mlp_norm = on_device(layer.post_attention_layernorm.weight)
        self.gate_up = W8A8(mlp.gate_proj, mlp.up_proj)
        self.down = W8A8(mlp.down_proj)
        shape = 2, blocks, block_size, self.kv_heads, self.head_size
        self.keys, self.values = torch.zeros(shape, dtype=DTYPE, device="npu")

    def attend(self, x: Tensor, batch: Batch, cos_sin: Tensor, causal: Tensor) -> Tensor:
        heads = self.qkv(x).unflatten(1, (-1, self.head_size))
        q, k, v = (
            part.contiguous() for part in heads.split([self.heads, *[self.kv_heads] * 2], dim=1)
        )
        torch_npu._npu_rotary_embedding(batch.positions, q, k, self.head_size, cos_sin, True)
        torch_npu.npu_scatter_pa_kv_cache(
            k, v, self.keys, self.values, batch.slots, cache_mode="Norm"
        )
        out, _ = torch_npu.npu_fused_infer_attention_score(
            q,
            self.keys.flatten(2),
            self.values.flatten(2),
            input_layout="TND",
            num_heads=self.heads,
            num_key_value_heads=self.kv_heads,
            scale=self.head_size**-0.5,
            atten_mask=causal,
            sparse_mode=3,
            block_table=batch.block_table,
            block_size=self.block_size,
            actual_seq_lengths=batch.totals,
            actual_seq_lengths_kv=batch.lengths,
        )
        return self.out(out.flatten(1))

    def mlp(self, x: Tensor) -> Tensor:
        return self.down(torch_npu.npu_swiglu(self.gate_up(x)))


class Engine:
    """Runs a Llama model of transformers for several requests at once."""

    def __init__(self, model: Any, blocks: int = 8, block_size: int = 128) -> None:
        config, body = model.config, model.model
        self.block_size, self.free_blocks = block_size, list(range(blocks))
        self.embedding = on_device(body.embed_tokens.weight)
        self.layers = [Layer(layer, config, blocks, block_size) for layer in body.layers]
        self.norm, self.epsilon = on_device(body.norm.weight), config.rms_norm_eps
        self.head = on_device(model.lm_head.weight)
        angles = torch.arange(blocks * block_size)[:, None] * body.rotary_emb.inv_freq
        self.cos_sin = on_device(torch.cat([angles.cos(), angles.sin()], dim=1))
        self.causal = torch.ones(2048, 2048, dtype=torch.int8).triu(1).to("npu")

    def schedule(self, requests: list[Request]) -> Batch:
        """Find room in the cache for the tokens that are not there yet."""
        positions, slots, size = [], [], self.block_size
        for request in requests:
            for position in range(request.cached, len(request.tokens)):
                if position % size == 0:
                    request.blocks.append(self.free_blocks.pop())
                positions.append(position)
                slots.append(request.blocks[-1] * size + position % size)
        width = max(len(request.blocks) for request in requests)
        return Batch(
            int32(positions),
            int32(slots),
            int32([r.blocks + [0] * (width - len(r.blocks)) for r in requests]),
            totals=list(accumulate(len(r.tokens) - r.cached for r in requests)),
            lengths=[len(r.tokens) for r in requests],
        )

    def step(self, requests: list[Request]) -> list[Tensor]:
        """Each request's logits for its new tokens: a prompt at first, then one at a time."""
        batch = self.schedule(requests)
        x = self.embedding[int32([token for r in requests for token in r.tokens[r.cached :]])]
        residual, add_norm = torch.zeros_like(x), torch_npu.npu_add_rms_norm
        for layer in self.layers:
            x, _, residual = add_norm(x, residual, layer.attention_norm, self.epsilon)
            x = layer.attend(x, batch, self.cos_sin, self.causal)
            x, _, residual = add_norm(x, residual, layer.mlp_norm, self.epsilon)
            x = layer.mlp(x)
        x, _, _ = add_norm(x, residual, self.norm, self.epsilon)
        for request in requests:
            request.cached = len(request.tokens)
        return list(nn.functional.linear(x, self.head).cpu().tensor_split(batch.totals[:-1]))

    def logits(self, tokens: list[int]) -> Tensor:
        request = Request(tokens)
        (logits,) = self.step([request])
        self.free_blocks += request.blocks
        return logits

    def generate(self, prompts: list[list[int]], limit: int, stop: int) -> list[list[int]]:
        """The likeliest tokens after each prompt, up to `stop` or the limit."""
        running = requests = [Request(list(prompt)) for prompt in prompts]
        for _ in range(limit):
            for request, logits in zip(running, self.step(running), strict=True):
                request.tokens.append(int(logits[-1].argmax()))
            running = [request for request in running if request.tokens[-1] != stop]
            if not running:
                break
        self.free_blocks += [block for request in requests for block in request.blocks]
        return [r.tokens[len(prompt) :] for r, prompt in zip(requests, prompts, strict=True)]


def perplexity(logits: Tensor, tokens: list[int]) -> float:
    return nn.functional.cross_entropy(logits[:-1].float(), torch.tensor(tokens[1:])).exp().item()


@torch.no_grad()
def main() -> None:
    torch_npu.npu.config.allow_internal_format = True
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    engine = Engine(model)

    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
    answers = engine.generate(prompts, limit=40, stop=tokenizer.eos_token_id)
    for question, prompt, answer in zip(QUESTIONS, prompts, answers, strict=True):
        plain = model.generate(torch.tensor([prompt]), max_new_tokens=40)[0, len(prompt) :]
        print(question)
        print(f"  float32  {tokenizer.decode(plain, skip_special_tokens=True)}")
        print(f"  W8A8     {tokenizer.decode(answer, skip_special_tokens=True)}")

    tokens = tokenizer.encode(TEXT)
    print(f"Perplexity on {len(tokens)} tokens")
    print(f"  float32  {perplexity(model(torch.tensor([tokens])).logits[0], tokens):.2f}")
    print(f"  W8A8     {perplexity(engine.logits(tokens), tokens):.2f}")


if __name__ == "__main__":
    main()
