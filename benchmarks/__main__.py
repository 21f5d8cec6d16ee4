"""Measure npu_emu beside its peers. A run of every group rewrites docs/performance.md."""

import argparse
from pathlib import Path

from . import real_size, report, scaling
from .groups import GROUPS, cases_of
from .huge_pages import peers_with_huge_pages
from .method import Result, measure

DOCS = Path(__file__).parents[1] / "docs"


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

    print(report.machine(), report.HEADER, sep="\n\n")
    results: dict[str, list[Result]] = {}
    groups = only or list(GROUPS)
    for (group, case), peers in zip(cases_of(groups), peers_with_huge_pages(groups), strict=False):
        results.setdefault(group, []).append(measure(case, peers))
        print(report.row(results[group][-1]), flush=True)
    if "large_quantize" in results:
        print("", report.headline(results["large_quantize"]), sep="\n")
    if only:
        return

    of_950 = "\n".join([report.HEADER, *map(report.row, results.pop("narrow_floats"))])
    report.replace_section(DOCS / "performance.md", "950", f"{report.machine()}\n\n{of_950}")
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
