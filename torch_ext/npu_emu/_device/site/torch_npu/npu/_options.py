"""The switches that ``torch.cuda`` does not have."""

from dataclasses import dataclass
from typing import Any

from npu_emu._core.native import _C
from npu_emu._core.notices import refusal


class _Config:
    @property
    def allow_internal_format(self) -> bool:
        """Whether a storage may take one of the card's own formats."""
        return _C.device.option("allow_internal_format")

    @allow_internal_format.setter
    def allow_internal_format(self, allowed: bool) -> None:
        _C.device.set_option("allow_internal_format", bool(allowed))


@dataclass
class _Precision:
    allow_hf32: bool  # remembered, but HF32 is not emulated


config = _Config()
matmul = _Precision(allow_hf32=False)
conv = _Precision(allow_hf32=True)


def set_compile_mode(jit_compile: bool = False) -> None:
    """Choose the route of 310P and 910. Without ``jit_compile``, all of their rules hold."""
    _C.device.set_option("jit_compile", bool(jit_compile))


def is_jit_compile_false() -> bool:
    """Return whether ``jit_compile`` is off."""
    return not _C.device.option("jit_compile")


def use_compatible_impl(is_enable: bool) -> None:
    """Make ``gelu`` obey ``approximate``, in place of always using the tanh formula."""
    _C.device.set_option("compatible_impl", bool(is_enable))


def are_compatible_impl_enabled() -> bool:
    """Return what :func:`use_compatible_impl` or ``TORCH_NPU_USE_COMPATIBLE_IMPL`` chose."""
    return _C.device.option("compatible_impl")


_SWITCH = "enable", "disable"
_OBEYED = {"jitCompile": "jit_compile", "ALLOW_INTERNAL_FORMAT": "allow_internal_format"}
_VALUES = {
    **dict.fromkeys(_OBEYED, _SWITCH),
    "ACL_PRECISION_MODE": ("allow_fp32_to_fp16", "must_keep_origin_dtype"),
    "ACL_OP_SELECT_IMPL_MODE": ("high_performance", "high_precision"),
    "ACL_OP_DEBUG_LEVEL": tuple(map(str, range(5))),
    "ACL_AICORE_NUM": tuple(map(str, range(1, 33))),
    "ACL_OP_COMPILER_CACHE_MODE": (*_SWITCH, "force"),
}


def set_option(option: dict[str, Any]) -> None:
    """Set the card's options. Only ``jitCompile`` and ``ALLOW_INTERNAL_FORMAT`` have an effect."""
    if not isinstance(option, dict):
        raise TypeError(f"npu option must be a dict, not {type(option).__name__}")
    for name, value in option.items():
        if name in _VALUES and str(value) not in _VALUES[name]:
            message = f"{name} is {value!r}, and must be one of {', '.join(_VALUES[name])}"
            raise refusal("set_option", ValueError(message), "Use one of those values.")
    for name in option.keys() & _OBEYED:
        _C.device.set_option(_OBEYED[name], option[name] == "enable")
