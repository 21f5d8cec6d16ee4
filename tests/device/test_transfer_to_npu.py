"""CUDA scripts run on the device after one import."""

from pathlib import Path

import torch
import torch_npu

from helpers import output_of, run_python


def test_a_cuda_script(tmp_path):
    process = run_python(Path(__file__).parent / "programs" / "cuda_script.py", cwd=tmp_path)
    output_of(process)
    assert "Exception" not in process.stderr  # the profiler only prints its errors


def test_nothing_changes_until_it_is_imported():
    assert not hasattr(torch_npu.contrib, "transfer_to_npu")
    assert not torch.ones(1).npu().is_cuda
