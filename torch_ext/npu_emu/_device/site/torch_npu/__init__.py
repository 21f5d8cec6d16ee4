"""npu_emu's ``torch_npu``. Importing it turns the emulated "npu" device on, for good.

Python finds this package only in a process that has opted in, and in that process's children.
"""


def _autoload() -> None:
    """torch's entry point, which has nothing left to do once this module is imported.

    It comes before the imports because they may import torch, which then calls it.
    """


import torch

from npu_emu._core.native import TORCH_RELEASE as _TORCH_RELEASE
from npu_emu._device import registering as _registering
from npu_emu.torch_npu import _functions, _missing

from . import _C as _C
from . import _formats, contrib, npu, optim, profiler
from ._formats import Format

_registering.turn_on(npu)

_FUNCTIONS = _functions.functions_of(torch.ops.npu, __name__)
_FUNCTIONS["get_npu_format"] = _formats.returning_format(_FUNCTIONS["get_npu_format"])
globals().update(_FUNCTIONS | _functions.DTYPE_NUMBERS)

__version__ = _TORCH_RELEASE
__all__ = ["Format", "contrib", "npu", "optim", "profiler"]
__all__ += sorted(_FUNCTIONS | _functions.DTYPE_NUMBERS)


def __getattr__(name: str) -> object:
    raise AttributeError(_missing.missing("torch_npu", name))
