"""Imports our ``torch_npu``, which turns the device on, and lets child processes find it too."""

import atexit
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import environment
from .registering import require_free_slot


def _folder_of_this_process() -> Path:
    folder, owner = tempfile.mkdtemp(prefix=environment.FOLDER_PREFIX), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # a forked child inherits the handler
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def opt_in() -> None:
    """Give this process the device, and every Python process that it starts."""
    require_free_slot()
    paths = environment.publish_torch_npu(_folder_of_this_process())
    sys.path[:0] = paths
    importlib.import_module("torch_npu")
    os.environ["PYTHONPATH"] = environment.python_path(paths)
