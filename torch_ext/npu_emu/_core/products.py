"""Which Atlas product is being emulated, and what each one accepts."""

from collections.abc import Iterator
from contextlib import _GeneratorContextManager, contextmanager

import torch

from .native import _C

PRODUCTS: tuple[str, ...] = tuple(_C.product_names())
"""The names of the products. Their chips' names, such as ``"310p"``, are accepted too."""


def get_product() -> str:
    """Return the product that this thread emulates."""
    return _C.current_product()


def set_product(name: str) -> None:
    """Change the default product of the process. An unknown name raises ``ValueError``."""
    _C.set_default_product(name)


def product(name: str) -> _GeneratorContextManager[None]:
    """Emulate a product on this thread, inside a ``with`` block or a decorated function."""
    return _overriding(_C.canonical_name(name))


@contextmanager
def _overriding(name: str) -> Iterator[None]:
    previous = _C.exchange_thread_product(name)
    try:
        yield
    finally:
        _C.exchange_thread_product(previous)


def supported_dtypes(op: str, argument: str, product: str | None = None) -> set[torch.dtype]:
    """Return the dtypes that a product, by default the current one, takes for an argument.

    The set is empty if the product lacks the operator. Some operators also restrict how the
    dtypes of their arguments combine.
    """
    names = _C.supported_dtypes(op, argument, get_product() if product is None else product)
    return {getattr(torch, name) for name in names}
