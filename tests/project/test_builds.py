import platform

import pytest
import torch

from helpers import ROOT, output_of, run_python
from npu_emu import _C


def test_the_build_follows_torch():
    has_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    assert _C.instruction_set() == ("AVX2" if has_avx2 else "portable")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 has a second build")
def test_the_portable_build_passes_the_kernel_tests():
    def on_portable(*arguments):
        return output_of(run_python(*arguments, cwd=ROOT, ATEN_CPU_CAPABILITY="default"))

    assert on_portable("-c", "from npu_emu import _C; print(_C.instruction_set())") == "portable\n"
    assert " passed" in on_portable("-m", "pytest", "-q", "-m", "kernel", "-p", "no:cacheprovider")
