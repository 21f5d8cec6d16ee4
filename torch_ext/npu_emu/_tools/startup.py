"""The ``sitecustomize`` of ``run`` and ``check``, which each Python under them runs first."""

import importlib.machinery
import importlib.util
import os
import sys
import traceback


def _run_the_one_that_we_hide(folder: str) -> None:
    later = sys.path[sys.path.index(folder) + 1 :]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def _emulate(folder: str) -> None:
    # Another environment's Python has nothing to emulate with, and an inner command has its own.
    if importlib.util.find_spec("npu_emu") is None or os.environ.get("NPU_EMU_SCRIPT") != folder:
        return
    try:
        importlib.import_module("npu_emu._tools.script").prepare_process(folder)
    except Exception:  # Python would go on, and the script would pass unchecked
        traceback.print_exc()
        os._exit(1)


if __name__ == "sitecustomize":
    try:
        _run_the_one_that_we_hide(os.path.dirname(__file__))
    finally:
        _emulate(os.path.dirname(__file__))
