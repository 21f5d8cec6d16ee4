"""The table and the chart."""

import platform
import re
import statistics
from pathlib import Path

import torch
from matplotlib.figure import Figure

from npu_emu import _C

from .method import FASTEST, Result

HEADER = (
    "| Case | Ours | Over native | Over the fastest peer | Over a yardstick | Target |\n"
    "|---|--:|--:|---|---|---|"
)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{model[1] if model else platform.machine()}, {torch.get_num_threads()} threads, "
        f"{_C.instruction_set()} build, torch {torch.__version__}."
    )


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def row(result: Result) -> str:
    def over(name: str) -> str:
        return f"{result.speedup(name):.2f}× {name}"

    targets = (
        f"{least:.3g}× {name}: {'met' if result.speedup(name) >= least else '**missed**'}"
        for name, least in result.targets.items()
    )
    cells = (
        result.name,
        duration(result.seconds),
        f"{result.speedup('native'):.2f}×" if "native" in result.peers else "",
        over(min(result.peers, key=result.peers.__getitem__)) if result.peers else "",
        ", ".join(map(over, result.yardsticks)),
        "; ".join(targets),
    )
    return f"| {' | '.join(cells)} |"


def headline(large_quantize: list[Result]) -> str:
    speedups = [result.speedup("native") for result in large_quantize]
    return (
        f"Over the {len(speedups)} large cases, `quantize` is "
        f"{statistics.geometric_mean(speedups):.0f}× `torch.quantize_per_channel` (geometric mean; "
        f"{min(speedups):.0f}× to {max(speedups):.0f}×). The target is 40×."
    )


def draw_chart(results: list[Result], path: Path) -> None:
    shown = [result for result in reversed(results) if result.peers]
    figure = Figure(figsize=(9, 0.24 * len(shown) + 1.2), layout="constrained")
    axes = figure.subplots()
    for over, marker in ("native", "o"), (FASTEST, "|"):
        points = [
            (result.speedup(over), position)
            for position, result in enumerate(shown)
            if over == FASTEST or over in result.peers
        ]
        axes.plot(*zip(*points, strict=True), marker, markeredgewidth=2, label=f"over {over}")
    axes.set_yticks(range(len(shown)), [result.name for result in shown], fontsize=8)
    axes.set(xscale="log", xlabel="speed-up of npu_emu", ylim=(-1, len(shown)))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="grey")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)


def replace_section(page: Path, name: str, text: str) -> None:
    """Rewrite what stands between ``<!-- name -->`` and ``<!-- /name -->``."""
    before, opening, rest = page.read_text().partition(f"<!-- {name} -->\n")
    _, closing, after = rest.partition(f"<!-- /{name} -->")
    page.write_text(f"{before}{opening}{text}\n{closing}{after}")
