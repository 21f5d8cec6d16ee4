import platform
import subprocess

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


def test_every_build_of_the_kernels_gives_the_same_bits(tmp_path):
    """native/kernels.cpp, linked with the very objects that went into the library."""
    folder = ROOT / f"build/torch-{torch.__version__}"
    builds = {"portable": [], "AVX2": ["-DCPU_CAPABILITY_AVX2"]}
    printed = set()
    for build in {"portable", _C.instruction_set()}:
        objects = folder.glob(f"npu_emu.libnpu_emu.{build.lower()}/csrc/kernels/*.o")
        flags = "-std=c++20", f"-I{ROOT}/csrc", f"-isystem{torch.__path__[0]}/include"
        sources = ROOT / "tests/native/kernels.cpp", *objects
        subprocess.run(
            ["g++", *flags, *builds[build], *sources, "-o", tmp_path / build], check=True
        )
        printed.add(subprocess.check_output(tmp_path / build, text=True))
    (hashes,) = printed
    assert "int8_matmul" in hashes
