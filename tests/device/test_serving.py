"""The engine of examples/serve.py, on a tiny random model."""

import runpy

import pytest
import torch
import torch_npu
import transformers as hf

import npu_emu
from helpers import ROOT

# On A2 a broken rule of FRACTAL_NZ may be only a warning.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

EXAMPLE = ROOT / "examples/serve.py"
serve = runpy.run_path(str(EXAMPLE))


@pytest.fixture
def model():
    config = hf.LlamaConfig(
        vocab_size=64,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,
    )
    model = hf.LlamaForCausalLM(config).eval().requires_grad_(False)
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.uniform_(0.5, 1.5)
    return model


def test_it_is_written_for_the_card():
    assert "npu_emu" not in EXAMPLE.read_text()


def test_a_prefill_is_close_to_the_float_model(model):
    engine, tokens = serve["Engine"](model, block_size=16), torch.randint(64, (40,)).tolist()
    actual, expected = engine.logits(tokens), model(torch.tensor([tokens])).logits[0]
    assert (actual - expected).norm() < 0.05 * expected.norm()
    assert serve["perplexity"](actual, tokens) == pytest.approx(
        serve["perplexity"](expected, tokens), rel=0.02
    )
    with npu_emu.product("310p"):  # which shows internal formats by default
        assert torch_npu.get_npu_format(engine.layers[0].qkv.weight) == 29


def test_decoding_together_agrees_with_a_prefill_of_each(model):
    engine = serve["Engine"](model, block_size=16)
    prompts = [torch.randint(64, (length,)).tolist() for length in (13, 30, 1)]
    answers = engine.generate(prompts, limit=6, stop=-1)
    for prompt, answer in zip(prompts, answers, strict=True):
        logits = engine.logits(prompt + answer)[len(prompt) - 1 : -1].float()
        assert (logits.amax(1) - logits[range(6), answer]).max() < 0.05

    stop = answers[0][1]
    shortened = [a[: a.index(stop) + 1] if stop in a else a for a in answers]
    assert engine.generate(prompts, limit=6, stop=stop) == shortened
    assert sorted(engine.free_blocks) == list(range(8))
