"""The release of the software that the emulated card follows."""

from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

__all__ = ["get_cann_version"]


def get_cann_version(module: str = "CANN") -> str:
    """Return the release of CANN whose published rules npu_emu has, for any of its modules."""
    return "9.1.0"


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torch_npu.utils", name))
