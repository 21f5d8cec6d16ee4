"""Runs vLLM on the emulated card, on loopback only and with its telemetry off."""

import json
import os
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import psutil
import torch

from libraries.environments import PROGRAMS, python_of

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VARIABLES = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_USE_AOT_COMPILE": "0",
}
NO_CPU_BINDING = {"enable_cpu_binding": False}
ENGINE = {
    "dtype": "float16",
    "enforce_eager": True,
    "max_model_len": 256,
    "max_num_seqs": 4,
    "max_num_batched_tokens": 256,
    "skip_tokenizer_init": True,
    "additional_config": NO_CPU_BINDING,
}
NEW_TOKENS = 12


def host_memory_of(process):
    """Pages that the processes share count once."""
    total = 0
    for one in process.children(recursive=True):
        with suppress(psutil.Error):
            total += one.memory_full_info().pss
    return total


def generate(folder, prompts, engine, on=("a2",), environment="vllm_a2", **variables):
    (folder / "task.json").write_text(json.dumps({"engine": engine, "prompts": prompts}))
    program = [python_of(environment), PROGRAMS / "generate_with_vllm.py", str(NEW_TOKENS)]
    variables = os.environ | VARIABLES | {"VLLM_CACHE_ROOT": str(folder / "cache")} | variables
    command = ["timeout", "900", "npu-emu", "on", *on, "--report", "report.json", *program]
    process, peak = psutil.Popen(command, cwd=folder, env=variables), 0
    while process.poll() is None:
        peak = max(peak, host_memory_of(process))
        with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            process.wait(1)
    answers = folder / "answers.json"
    return SimpleNamespace(
        status=process.returncode,
        report=json.loads((folder / "report.json").read_text()),
        answers=json.loads(answers.read_text()) if answers.exists() else None,
        host_memory=peak,
    )


def assert_answers_as(model, prompts, run, tie=0.05):
    """The model ranks each token first when it reads the same text, or within `tie` of first."""
    assert run.status == 0
    for prompt, answer in zip(prompts, run.answers, strict=True):
        tokens, reported = zip(*answer, strict=True)
        assert len(tokens) == NEW_TOKENS
        with torch.no_grad():
            logits = model(torch.tensor([[*prompt, *tokens]])).logits[0, -NEW_TOKENS - 1 : -1]
        scores = logits.float().log_softmax(-1)
        chosen = scores[range(NEW_TOKENS), tokens]
        torch.testing.assert_close(chosen, scores.amax(-1), rtol=0, atol=tie)
        torch.testing.assert_close(torch.tensor(reported), chosen, rtol=0, atol=2 * tie)
