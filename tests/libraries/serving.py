"""Runs vLLM on the emulated card, on loopback only and with its telemetry off."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import psutil
import torch

from libraries.environments import PROGRAMS, free_port, python_of

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VARIABLES = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_USE_AOT_COMPILE": "0",
    "HF_HUB_OFFLINE": "1",
}
ONLY_LOOPBACK = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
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
    command = [*ONLY_LOOPBACK, "timeout", "900", "npu-emu", "on", *on, "--report", "report.json"]
    with (folder / "log").open("w") as log:
        process, peak = psutil.Popen([*command, *program], cwd=folder, env=variables, stdout=log), 0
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
        log=(folder / "log").read_text(),
    )


@contextmanager
def server(folder, on, *arguments):
    """Gives the port of `vllm serve`, stops it with Ctrl-C, and expects no refusal."""
    port, log = str(free_port()), folder / "log"
    command = ["npu-emu", "on", *on, "--report", "report.json", python_of("vllm_a2")]
    command += ["-m", "vllm.entrypoints.cli.main", "serve", *arguments, "--host", "127.0.0.1"]
    command += ["--port", port, "--max-model-len", "256", "--enforce-eager"]
    command += ["--additional-config", json.dumps(NO_CPU_BINDING)]
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | VARIABLES, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 600
        while "Application startup complete" not in log.read_text():
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline
            time.sleep(1)
        yield port
        process.send_signal(signal.SIGINT)
        process.wait(120)
    finally:
        process.terminate()
    report = json.loads((folder / "report.json").read_text())
    assert (process.returncode, report["ok"]) == (0, {"atlas_a2": True}), log.read_text()
    assert report["calls"]["judged"] > 1000  # only the engine's own processes compute


def post(port, path, **request):
    address = f"http://127.0.0.1:{port}/v1/{path}"
    curl = "curl", "--silent", "--fail-with-body", "--noproxy", "*", "--json", json.dumps(request)
    return json.loads(subprocess.check_output([*curl, address]))


def assert_answers_as(model, prompts, run, tie=0.05):
    """The model ranks each token first when it reads the same text, or within `tie` of first."""
    assert run.status == 0, run.log
    for prompt, answer in zip(prompts, run.answers, strict=True):
        tokens, reported = zip(*answer, strict=True)
        assert len(tokens) == NEW_TOKENS
        with torch.no_grad():
            logits = model(torch.tensor([[*prompt, *tokens]])).logits[0, -NEW_TOKENS - 1 : -1]
        scores = logits.float().log_softmax(-1)
        chosen = scores[range(NEW_TOKENS), tokens]
        torch.testing.assert_close(chosen, scores.amax(-1), rtol=0, atol=tie)
        torch.testing.assert_close(torch.tensor(reported), chosen, rtol=0, atol=2 * tie)
