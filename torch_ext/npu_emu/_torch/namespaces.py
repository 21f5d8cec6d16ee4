"""Reports the operators that a program looks up in ``torch.ops`` and does not find."""

from collections.abc import Callable
from typing import Any

from torch._ops import _OpNamespace


def when_missing(namespace: _OpNamespace, callback: Callable[[str], object]) -> None:
    """Call ``callback`` with each name that this namespace of ``torch.ops`` lacks."""

    def look_up(self: _OpNamespace, name: str) -> Any:
        try:
            return _OpNamespace.__getattr__(self, name)
        except AttributeError:
            callback(name)
            raise

    namespace.__class__ = type("_OpNamespace", (_OpNamespace,), {"__getattr__": look_up})
