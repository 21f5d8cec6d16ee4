"""Joins the findings that one fix would cure."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from .._core.native import _C
from .._core.products import PRODUCTS
from .finding import Finding

_T = TypeVar("_T")

_WITHOUT_BFLOAT16 = {
    product for product in PRODUCTS if not _C.product_record(product)["has_bfloat16"]
}


def grouped(items: Iterable[_T], key: Callable[[_T], object]) -> list[list[_T]]:
    groups: dict[object, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def subject_of(finding: Finding) -> str:
    """Return what a heading names: the refused dtype, or else the operator."""
    if finding.operator in ("dropout_gen_mask", "dropout_do_mask"):
        return finding.reason.dtype or "dropout"
    return finding.reason.dtype or finding.operator


def lacks_bfloat16(finding: Finding) -> bool:
    """Whether the cause is that these cards have no bfloat16 at all."""
    return subject_of(finding) == "bfloat16" and _WITHOUT_BFLOAT16.issuperset(finding.products)


def _cause(finding: Finding) -> object:
    """One dtype is one setting of the program, in every operator and in backward."""
    if finding.is_of_memory or lacks_bfloat16(finding):
        return finding.kind, subject_of(finding)
    return finding.kind, finding.reason.dtype, finding.reason.advice or finding.reason.cause


def causes(findings: Iterable[Finding]) -> list[list[Finding]]:
    return grouped(findings, _cause)
