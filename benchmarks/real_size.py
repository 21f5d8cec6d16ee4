"""A 7B model's training step under ``--shapes-only``, beside torch's ``MemTracker``.

``--shapes-only`` lasts for a process, so each round of each contender is a process of its own.
"""

import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch

ROUNDS, TOKENS = 5, 2048
HEADER = (
    "| Case | Ours | The host's memory | Over `MemTracker` on fake tensors | Its memory |\n"
    "|---|--:|--:|---|--:|"
)


def _one_step(contender: str) -> None:
    """Print the seconds from the config to the optimizer's step, and the peak of resident bytes."""
    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from torch._subclasses import FakeTensorMode
    from torch.distributed._tools.mem_tracker import MemTracker
    from transformers import Qwen2ForCausalLM  # noqa: F401 - imports are not timed

    from real_size import train_one_step

    start = time.perf_counter()
    if contender == "ours":
        train_one_step("7B", TOKENS)
    else:
        with FakeTensorMode(allow_non_fake_inputs=True), MemTracker() as tracker:
            train_one_step("7B", TOKENS, device="cpu")
        assert tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"] > 56 * 2**30
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)


def _measure(contender: str) -> tuple[float, float]:
    on_card = [sys.executable, "-m", "npu_emu", "on", "a2", "--shapes-only"]
    words = [*(on_card if contender == "ours" else []), sys.executable, "-m", __name__, contender]
    seconds, memory = subprocess.run(words, capture_output=True, check=True).stdout.split()
    return float(seconds), int(memory) / 2**30


def table() -> str:
    ours, theirs = zip(
        *((_measure("ours"), _measure("theirs")) for _ in range(ROUNDS)), strict=True
    )
    ratios = sorted(peer[0] / own[0] for own, peer in zip(ours, theirs, strict=True))
    cells = (
        f"A training step of a 7B model, {TOKENS:,} tokens",
        f"{statistics.median(seconds for seconds, _ in ours):.2f} s",
        f"{max(memory for _, memory in ours):.2f} GiB",
        f"{statistics.median(ratios):.1f}× ({ratios[0]:.1f}-{ratios[-1]:.1f})",
        f"{max(memory for _, memory in theirs):.2f} GiB",
    )
    return f"{HEADER}\n| {' | '.join(cells)} |"


if __name__ == "__main__":
    _one_step(sys.argv[1])
