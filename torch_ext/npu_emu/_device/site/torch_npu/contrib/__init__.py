"""Holds ``transfer_to_npu``, which acts when it is imported."""


def __getattr__(name: str) -> object:
    raise AttributeError(f"torch_npu.contrib.{name} is not emulated")
