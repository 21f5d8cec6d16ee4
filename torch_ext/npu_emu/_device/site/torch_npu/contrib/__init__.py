"""Holds ``transfer_to_npu``, which acts when it is imported."""

from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted


def __getattr__(name: str) -> object:
    if name == "transfer_to_npu":  # Python asks before it imports a submodule
        raise AttributeError(name)
    raise AttributeError(_missing_from_unlisted("torch_npu.contrib", name))
