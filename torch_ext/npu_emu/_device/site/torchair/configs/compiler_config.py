"""The options of the card's graph compiler."""

from types import SimpleNamespace
from typing import Any

__all__ = ["CompilerConfig"]


class CompilerConfig(SimpleNamespace):
    """Any option may be set, at any depth, and none has an effect."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, CompilerConfig())
