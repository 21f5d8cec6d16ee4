"""Calls a callback after each deep copy of a tensor."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch


def after_deep_copies(copied: Callable[[torch.Tensor, torch.Tensor], None]) -> None:
    """torch copies the storage itself, which no kernel sees. ``copied`` gets both tensors."""
    kind: Any
    for kind in torch.Tensor, torch.nn.Parameter:

        @wraps(kind.__deepcopy__)
        def copy(self: torch.Tensor, memo: dict[int, Any], usual: Any = kind.__deepcopy__) -> Any:
            result = usual(self, memo)
            copied(self, result)
            return result

        kind.__deepcopy__ = copy
