"""Measure npu_emu beside its peers. A run of every group rewrites docs/performance.md."""

import argparse
import warnings
from pathlib import Path

import torch

from . import (
    core,
    device,
    fused,
    int8_linear,
    mobile,
    real_size,
    report,
    scaling,
    tooling,
    training,
)
from .method import Result, measure

DOCS = Path(__file__).parents[1] / "docs"
GROUPS = {
    group.__name__: group
    for group in (
        core.large_quantize,
        core.other_quantize,
        core.dropout_do_mask,
        core.fill,
        training.dropout,
        training.fake_quantize,
        mobile.mobile,
        int8_linear.dynamic_quant,
        int8_linear.quant_matmul,
        int8_linear.weight_only_matmul,
        fused.fused_layers,
        fused.fused_attention,
        tooling.emulate,
        device.device,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=GROUPS, help="print just these groups")
    parser.add_argument("--real-size", action="store_true", help="rewrite only that table")
    options = parser.parse_args()
    only = options.only
    if not only:
        sizes = f"{report.machine()}\n\n{real_size.table()}"
        print(sizes, end="\n\n")
        report.replace_section(DOCS / "performance.md", "real size", sizes)
    if options.real_size:
        return
    warnings.filterwarnings("ignore", message=".*quantize_per_channel.*deprecated")

    # glibc reuses no block that is larger than all it has freed, which would make early cases slow.
    torch.empty(31 << 20, dtype=torch.uint8)

    print(report.machine(), report.HEADER, sep="\n\n")
    results: dict[str, list[Result]] = {}
    for name in only or GROUPS:
        for case in GROUPS[name]():
            results.setdefault(name, []).append(measure(case))
            print(report.row(results[name][-1]), flush=True)
    if "large_quantize" in results:
        print("", report.headline(results["large_quantize"]), sep="\n")
    if only:
        return

    everything = [result for group in results.values() for result in group]
    table = "\n".join([report.HEADER, *map(report.row, everything)])
    headline = report.headline(results["large_quantize"])
    report.replace_section(DOCS.parent / "README.md", "headline", f"{headline}\n{report.machine()}")
    text = "\n\n".join([report.machine(), headline, table])
    report.replace_section(DOCS / "performance.md", "table", text)
    report.draw_chart(everything, DOCS / "performance.png")

    growth = "\n".join([scaling.HEADER, *map(scaling.row, scaling.CASES)])
    print("", growth, sep="\n")
    report.replace_section(DOCS / "performance.md", "scaling", growth)


if __name__ == "__main__":
    main()
