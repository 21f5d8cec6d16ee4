"""Plain-text tables, which are also Markdown."""

from collections.abc import Sequence

from .._core.native import _C
from .._core.products import PRODUCTS


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def support_table(only: Sequence[str] | None = None) -> str:
    """The product table. Products that agree on an argument share a row."""
    rows = []
    for op, arguments in _C.operator_arguments().items():
        if only is not None and op not in only:
            continue
        for argument in arguments:
            takers: dict[str, list[str]] = {}
            for product in PRODUCTS:
                if dtypes := _C.supported_dtypes(op, argument, product):
                    takers.setdefault(" ".join(dtypes), []).append(product.removeprefix("atlas_"))
            rows += [(op, argument, " ".join(names), taken) for taken, names in takers.items()]
    return format_table(("operator", "argument", "products (atlas_)", "dtypes"), rows)
