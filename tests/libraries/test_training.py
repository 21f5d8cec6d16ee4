"""Each library trains on the emulated card as it does on the CPU. `make libraries` runs these."""

import json
import os
import subprocess
from dataclasses import dataclass, field

import pytest

from libraries.environments import PROGRAMS, free_port, python_of

pytestmark = pytest.mark.libraries

OFFLINE_TOOLS = {"HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "USE_HF": "1"}
AS_CUDA = {"TORCH_TRANSFER_TO_NPU": "1", "TORCH_NPU_DEVICE_CAPABILITY": "8.0"}
DECODER = {"npu_rms_norm", "npu_rotary_mul"}
EXPERTS = {"npu_grouped_matmul", "npu_moe_token_permute", "npu_moe_token_unpermute"}
ATTENTION = {"npu_fusion_attention"}


@dataclass
class Training:
    environment: str
    command: str
    # The functions of torch_npu that the library must have called.
    fused: set[str] = field(default_factory=set)
    variables: dict[str, str] = field(default_factory=dict)
    # With 0, the program is not distributed.
    ranks: int = 0


TRAININGS = [
    Training("fine_tuning", "llama_factory qwen3", DECODER | ATTENTION | {"npu_swiglu"}),
    Training("fine_tuning", "llama_factory qwen3_moe", DECODER | ATTENTION | EXPERTS),
    Training("swift", "swift qwen3", DECODER | {"npu_swiglu"}),
    Training("swift", "swift qwen3_moe", DECODER | EXPERTS),
    Training("fine_tuning", "verl fsdp", DECODER | {"npu_cross_entropy_loss"}, ranks=1),
    Training("fine_tuning", "verl fsdp2", DECODER | {"npu_cross_entropy_loss"}, ranks=1),
    *(Training("training", f"deepspeed {stage}", ranks=2) for stage in (1, 2, 3)),
    Training("training", "deepspeed 2 cpu", ranks=2),  # compiles its Adam against ASCEND_HOME_PATH
    Training("training", "diffusers", ATTENTION | {"npu_geglu"}),
    Training("training", "flash_attention", ATTENTION),
    Training("training", "lightning", variables=AS_CUDA),
    Training("training", "mmengine"),
    Training("training", "sentence_transformers"),
    Training("training", "trl"),
    *(Training("timm", f"timm test_{family}") for family in ("resnet", "convnext", "vit")),
]


def launcher(ranks):
    if not ranks:
        return []
    options = f"--nproc-per-node {ranks} --master-addr 127.0.0.1 --master-port {free_port()}"
    return ["-m", "torch.distributed.run", *options.split()]


def outcome_of(training, folder, on_npu):
    library, *arguments = training.command.split()
    command = [python_of(training.environment)]
    variables = os.environ | OFFLINE_TOOLS
    if on_npu:
        cards = str(max(training.ranks, 1))
        command = ["npu-emu", "on", "a2", "--cards", cards, *command, *launcher(training.ranks)]
        variables |= training.variables
    command += [PROGRAMS / f"with_{library}.py", "outcome.json", *arguments]
    folder.mkdir()
    subprocess.run(command, cwd=folder, env=variables, check=True, timeout=900)
    return json.loads((folder / "outcome.json").read_text())


@pytest.mark.parametrize("training", TRAININGS, ids=lambda training: training.command)
def test_the_losses_are_those_of_the_cpu(training, tmp_path):
    npu = outcome_of(training, tmp_path / "npu", on_npu=True)
    cpu = outcome_of(training, tmp_path / "cpu", on_npu=False)
    assert (npu["devices"], cpu["devices"]) == (["npu"], ["cpu"])
    assert set(npu["fused"]) >= training.fused
    # The losses fall by much more than the tolerance, so wrong gradients would show.
    assert cpu["losses"][-1] < 0.9 * cpu["losses"][0]
    assert npu["losses"] == pytest.approx(cpu["losses"], abs=0.015 * cpu["losses"][0])
