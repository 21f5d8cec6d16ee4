"""The options of ``torchair``."""

from . import compiler_config

__all__ = ["compiler_config"]
