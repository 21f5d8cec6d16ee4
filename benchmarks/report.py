"""The table and the chart."""

import platform
import re
import statistics
from pathlib import Path

import torch
from matplotlib.figure import Figure

from npu_emu import _C

from .method import Result

HEADER = "| Case | Ours | Over the fastest peer | Over the others | Beside |\n|---|--:|---|---|---|"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {torch.get_num_threads()} threads, "
        f"{_C.instruction_set()} build, torch {torch.__version__}."
    )


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def ratio(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.0f}"


def row(result: Result) -> str:
    def over(name: str) -> str:
        return f"{ratio(result.speedup(name))}× {name}"

    def with_spread(name: str) -> str:
        return f"{over(name)} ({'-'.join(map(ratio, result.spread(name)))})"

    peers = sorted(result.peers, key=result.median)
    cells = (
        result.name,
        duration(result.median()),
        ", ".join(map(with_spread, peers[:1])),
        ", ".join(map(over, peers[1:])),
        ", ".join(map(with_spread, result.yardsticks)),
    )
    return f"| {' | '.join(cells)} |"


def headline(large_quantize: list[Result]) -> str:
    speedups = [result.speedup(result.fastest_peer) for result in large_quantize]
    return (
        f"Over {len(speedups)} large cases, `quantize` is "
        f"{statistics.geometric_mean(speedups):.1f}× as fast as the fastest of Inductor, ONNX "
        f"Runtime and torch (geometric mean; {min(speedups):.1f}× to {max(speedups):.1f}×)."
    )


def draw_chart(results: list[Result], path: Path) -> None:
    shown = [result for result in reversed(results) if result.peers]
    figure = Figure(figsize=(9, 0.22 * len(shown) + 1.2), layout="constrained")
    axes = figure.subplots()
    for position, result in enumerate(shown):
        axes.hlines(position, *result.spread(result.fastest_peer))
        axes.plot(result.speedup(result.fastest_peer), position, "o", color="C0", markersize=4)
    axes.set_yticks(range(len(shown)), [result.name for result in shown], fontsize=8)
    axes.set(xscale="log", xlabel="speed-up over the fastest peer", ylim=(-1, len(shown)))
    axes.set_xticks([0.5, 1, 2, 5, 10], minor=False)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="grey")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=90)


def replace_section(page: Path, name: str, text: str) -> None:
    """Rewrite what stands between ``<!-- name -->`` and ``<!-- /name -->``."""
    before, opening, rest = page.read_text().partition(f"<!-- {name} -->\n")
    _, closing, after = rest.partition(f"<!-- /{name} -->")
    page.write_text(f"{before}{opening}{text}\n{closing}{after}")
