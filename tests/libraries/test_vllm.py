"""vLLM and vllm-ascend generate transformers' tokens on the card. `make vllm` runs these."""

import json
import subprocess
from pathlib import Path

import pytest
import torch
import transformers as hf

from libraries.environments import PROGRAMS, python_of
from libraries.serving import (
    ENGINE,
    NO_CPU_BINDING,
    SMOL,
    assert_answers_as,
    generate,
    post,
    server,
)
from libraries.w8a8 import quantize_and_store

pytestmark = pytest.mark.vllm

GIB = 2**30
REPLAYED = "Replaying aclgraph"
SENTENCES = [
    "The largest planet is",
    "import numpy as",
    "A letter to my friend, about the weather:",
]
# The second crosses into another block of the cache, and together they need two prefills.
PROMPTS = [[(length * 31 + i * i) % 480 + 10 for i in range(length)] for length in (3, 122, 190)]
SMALL = {
    "vocab_size": 512,
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "initializer_range": 0.06,
}
EXPERTS = {"num_experts": 8, "num_experts_per_tok": 2, "moe_intermediate_size": 128}
WAYS = {
    "eager": ({}, {}),
    "graph": ({"enforce_eager": False}, {}),
    "two ranks": ({"tensor_parallel_size": 2}, {}),
    "310p": ({}, {"on": ["310p"], "environment": "vllm_310p"}),
}


def small_model(kind):
    config = hf.AutoConfig.for_model(kind, **SMALL, **(EXPERTS if kind == "qwen3_moe" else {}))
    config.architectures = [hf.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].__name__]
    return hf.AutoModelForCausalLM.from_config(config).bfloat16().float()


def model_and_prompts(kind, folder):
    if kind == "smol":
        model = hf.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
        stored = str(Path(hf.utils.cached_file(SMOL, "config.json")).parent)
        return stored, model, hf.AutoTokenizer.from_pretrained(SMOL)(SENTENCES).input_ids
    model = small_model(kind)
    model.save_pretrained(folder / kind)
    return kind, model, PROMPTS


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["smol", "qwen3", "qwen3_moe"])
def test_the_tokens_are_those_of_transformers(kind, way, tmp_path):
    name, model, prompts = model_and_prompts(kind, tmp_path)
    options, where = WAYS[way]
    if (kind, way) == ("smol", "two ranks"):  # vLLM cannot halve its 9 heads
        options = {"pipeline_parallel_size": 2}
    run = generate(tmp_path, prompts, ENGINE | {"model": name} | options, **where)
    assert_answers_as(model, prompts, run)
    assert (REPLAYED in run.log) == (way == "graph")


def test_the_plugins_own_triton_kernels_in_a_graph(tmp_path):
    name, model, prompts = model_and_prompts("qwen3", tmp_path)
    engine = ENGINE | {"model": name, "enforce_eager": False}
    run = generate(tmp_path, prompts, engine, environment="vllm_triton", TRITON_INTERPRET="1")
    assert_answers_as(model, prompts, run)
    assert REPLAYED in run.log
    assert "npu_emu_device::triton_kernel" in json.dumps(run.report)


def test_default_options_fit_a_laptop(tmp_path):
    name, model, prompts = model_and_prompts("smol", tmp_path)
    engine = {"model": name, "dtype": "float16", "additional_config": NO_CPU_BINDING}
    run = generate(tmp_path, prompts, engine)
    assert_answers_as(model, prompts, run)
    print(f"{run.host_memory / GIB:.2f} GiB of the host's memory")
    assert run.report["peak_memory"] > 50 * GIB
    assert GIB / 2 < run.host_memory < 4 * GIB


@pytest.mark.parametrize("scheme", ["W8A8", "W8A8_DYNAMIC"])
def test_a_quantized_checkpoint(scheme, tmp_path):
    model = small_model("qwen3")
    quantize_and_store(model, tmp_path / "model", scheme, PROMPTS)
    engine = ENGINE | {"model": "model", "dtype": "bfloat16", "quantization": "ascend"}
    run = generate(tmp_path, PROMPTS, engine)
    assert_answers_as(model, PROMPTS, run, tie=0.15)


@pytest.fixture
def large_model(tmp_path):
    hf.Qwen3Config(
        architectures=["Qwen3ForCausalLM"],
        dtype="bfloat16",
        hidden_size=5120,
        intermediate_size=25600,
        num_hidden_layers=64,
        num_attention_heads=64,
        num_key_value_heads=8,
        head_dim=128,
    ).save_pretrained(tmp_path / "32b")
    return "32b"


def test_a_32b_model_answers_on_two_cards(large_model, tmp_path):
    options = "--load-format", "dummy", "--skip-tokenizer-init", "--tensor-parallel-size", "2"
    with server(tmp_path, ["a2", "--shapes-only"], large_model, *options) as port:
        answer = post(port, "completions", prompt=[1, 2, 3], max_tokens=4, ignore_eos=True)
    assert answer["usage"]["completion_tokens"] == 4


def test_a_32b_model_does_not_fit_one_card(large_model, tmp_path):
    options = {"model": large_model, "dtype": "bfloat16", "load_format": "dummy"}
    report = generate(tmp_path, PROMPTS, ENGINE | options, ["a2", "--shapes-only"]).report
    refusals = [one["message"] for one in report["findings"] if one["kind"] == "refused"]
    assert report["verdicts"]["atlas_a2"]["verdict"] == "REFUSED"
    assert refusals
    assert all("out of memory" in message for message in refusals)
    assert "linear.py" in report["memory"][0]["products"]["atlas_a2"]["holders"][0]["library"]


def test_the_server_answers_and_reports_when_it_is_stopped(tmp_path):
    name, _, _ = model_and_prompts("smol", tmp_path)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    with server(tmp_path, ["a2"], name, "--dtype", "float16") as port:
        client = python_of("vllm_a2"), PROGRAMS / "ask_server.py", port
        whole, parts = json.loads(subprocess.check_output(client))
        plain = post(port, "chat/completions", temperature=0, max_tokens=7, messages=question)
    assert whole == "".join(parts) == "The capital of France is Paris."
    assert (len(parts), plain["choices"][0]["message"]["content"]) == (7, whole)
