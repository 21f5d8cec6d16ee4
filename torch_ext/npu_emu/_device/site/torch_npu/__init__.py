"""npu_emu's ``torch_npu``. Importing it turns the emulated "npu" device on, for good.

Python finds this package only in a process that has opted in, and in that process's children.
"""


def _autoload() -> None:
    """torch's entry point, which has nothing left to do once this module is imported.

    It comes before the imports because they may import torch, which then calls it.
    """


import importlib as _importlib
import os as _os
from typing import Any as _Any

import torch

from npu_emu._core.native import TORCH_RELEASE as _TORCH_RELEASE
from npu_emu._device import registering as _registering
from npu_emu.torch_npu import _functions, _missing

from . import _C as _C
from . import _formats, contrib, npu, optim, profiler, utils
from . import _inductor as _inductor
from . import op_plugin as op_plugin
from ._formats import Format

_registering.turn_on(npu)

_FUNCTIONS: dict[str, _Any] = {name: getattr(torch.ops.npu, name) for name in _functions.FUNCTIONS}
_FUNCTIONS["get_npu_format"] = _formats.get_npu_format
globals().update(_FUNCTIONS | _functions.DTYPE_NUMBERS)

__version__ = _TORCH_RELEASE
__all__ = ["Format", "contrib", "npu", "optim", "profiler", "utils"]
__all__ += sorted(_FUNCTIONS | _functions.DTYPE_NUMBERS)

vars(torch.version).update(cann=utils.get_cann_version())
if _os.environ.get("TORCH_TRANSFER_TO_NPU") == "1":
    _importlib.import_module(".contrib.transfer_to_npu", __name__)


def __getattr__(name: str) -> object:
    raise AttributeError(_missing.missing("torch_npu", name))
