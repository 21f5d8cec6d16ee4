"""What pytest and torch load by themselves. PYTEST_DONT_REWRITE

Every pytest run and every import of torch loads this, so it is small and outside the package.
"""

import importlib
import os
import sys

# The plugin is a module of its own, so that a conftest.py may name it too.
pytest_plugins = ["_npu_emu_pytest"]


def restore_device() -> None:
    """Give the device back to a process of a run whose launcher replaced ``PYTHONPATH``."""
    paths = os.environ.get("NPU_EMU_PATH", "").split(os.pathsep)
    if all(map(os.path.isdir, paths)) and paths[-1] not in sys.path:
        sys.path[:0] = paths
        importlib.import_module("torch_npu")
