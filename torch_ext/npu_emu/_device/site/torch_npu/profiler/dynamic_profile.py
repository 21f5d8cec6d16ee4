"""The profiler that a file of settings turns on while a program runs. Here it never starts."""

__all__ = ["init", "start", "step"]


def init(path: str) -> None:
    """Do nothing."""


def start(config_path: str | None = None) -> None:
    """Do nothing."""


def step() -> None:
    """Do nothing."""
