"""How time and memory grow with the size, and what a second thread gives."""

import ctypes
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch

import npu_emu
from npu_emu import torch_npu

from .method import Work, take_turns, turns_of

FACTORS = (1, 2, 5, 10)
HEADER = (
    "| Case | Relative time at 2×, 5×, 10× | Extra MiB at 1×, 2×, 5×, 10× | Second thread |\n"
    "|---|---|---|--:|"
)


def quantize(factor: int) -> Work:
    return partial(npu_emu.quantize, torch.ones(factor * 4096, 4096), torch.ones(4096))


def fake_quantize(factor: int) -> Work:
    x = torch.ones(factor * 4096, 4096, requires_grad=True)
    return partial(npu_emu.fake_quantize, x, torch.ones(4096))


def dropout(factor: int) -> Work:
    return partial(npu_emu.dropout, torch.ones(factor * 2**24))


def fill(factor: int) -> Work:
    return partial(npu_emu.fill_, torch.ones(factor * 2**26), 1.5)


def dynamic_quant(factor: int) -> Work:
    return partial(torch_npu.npu_dynamic_quant, torch.ones(factor * 4096, 4096).half())


def quant_matmul(factor: int) -> Work:
    x, weight = torch.ones(factor * 512, 4096).char(), torch.ones(4096, 4096).char()
    return partial(torch_npu.npu_quant_matmul, x, weight, torch.ones(1), output_dtype=torch.float16)


CASES: dict[str, Callable[[int], Work]] = {
    "quantize 4096×4096": quantize,
    "fake_quantize 4096×4096, forward": fake_quantize,
    "dropout 2^24": dropout,
    "fill_ 256 MiB": fill,
    "npu_dynamic_quant 4096×4096": dynamic_quant,
    "npu_quant_matmul M = 512": quant_matmul,
}


def peak_mebibytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def extra_mebibytes(work: Work) -> float:
    """How far one call raises the peak of resident memory."""
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what earlier ones freed
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_mebibytes()
    work()
    return max(peak_mebibytes() - before, 0)


def on_threads(count: int, work: Work) -> None:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    work()
    torch.set_num_threads(before)


def row(name: str) -> str:
    sized = {f"{factor}×": CASES[name](factor) for factor in FACTORS}
    threaded = {f"{count} threads": partial(on_threads, count, sized["1×"]) for count in (1, 2)}
    rounds = take_turns(turns_of(sized | threaded))
    seconds = {key: median(times) for key, times in rounds.items()}
    times = ", ".join(f"{seconds[f'{n}×'] / n / seconds['1×']:.2f}" for n in FACTORS[1:])
    memory = ", ".join(f"{extra_mebibytes(work):.0f}" for work in sized.values())
    return f"| {name} | {times} | {memory} | {seconds['1 threads'] / seconds['2 threads']:.2f}× |"
