"""What torch can learn about our operators only from Python."""

import importlib

from . import _vmap
from ._import_hook import when_imported


def _register_dtensor_rules() -> None:
    importlib.import_module("._dtensor", __package__)


_vmap.register()
# DTensor is slow to import, and most programs never use it.
when_imported("torch.distributed.tensor", _register_dtensor_rules)
