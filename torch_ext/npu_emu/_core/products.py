"""Which Atlas product is being emulated, and what each one accepts."""

import torch

from .native import _C
from .scoped import Scoped

PRODUCTS: tuple[str, ...] = tuple(_C.product_names())
"""The names of the products. Their chips' names, such as ``"310p"``, are accepted too."""


def chip_of(product: str) -> str:
    """Return the name by which most people know a product, such as ``"310P"``."""
    return _C.product_record(product)["chip"]


def get_product() -> str:
    """Return the product that this thread emulates."""
    return _C.current_product()


def set_product(name: str) -> None:
    """Change the default product of the process. An unknown name raises ``ValueError``."""
    _C.set_default_product(name)


class Override:
    """Entering and leaving both swap, so a suspended generator keeps an override of its own."""

    def __init__(self, name: str) -> None:
        self._other: str | None = name

    def __enter__(self) -> None:
        self._other = _C.exchange_thread_product(self._other)

    def __exit__(self, *error: object) -> None:
        self.__enter__()


def product(name: str) -> Scoped:
    """Emulate a product on this thread, inside a ``with`` block or whatever this decorates.

    That may be a function, a generator or a coroutine. A class raises ``TypeError``.
    """
    canonical = _C.canonical_name(name)
    return Scoped(lambda: Override(canonical))


def supported_dtypes(op: str, argument: str, product: str | None = None) -> set[torch.dtype]:
    """Return the dtypes that a product, by default the current one, takes for an argument.

    The set is empty if the product lacks the operator. Some operators also restrict how the
    dtypes of their arguments combine. ``op`` is one of ours, or one of torch's on the device, as
    in ``"aten::mm"`` or ``"aten::add.Tensor"``. What has no rule raises ``ValueError``. The set
    leaves out what torch has no dtype for, such as hifloat8.
    """
    names = _C.supported_dtypes(op, argument, get_product() if product is None else product)
    return {getattr(torch, name) for name in names if hasattr(torch, name)}
