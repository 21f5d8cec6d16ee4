"""Builds real programs with nothing but the flags command, and runs them with no environment."""

import os
import subprocess

import pytest
import torch

from helpers import ROOT, output_of, run_python
from npu_emu._core.native import PACKAGE
from reference import core, narrow_floats, training

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
HEADERS = sorted(PACKAGE.glob("include/*/*.h"))
# `make sanitize` passes its own flags and options down to the programs.
EXTRA_FLAGS = os.environ.get("SANITIZER_FLAGS", "").split()
SANITIZER_OPTIONS = {"ASAN_OPTIONS": "allocator_may_return_null=1"} if EXTRA_FLAGS else {}


def run(*command, env=None):
    env = {"PATH": os.environ["PATH"]} if env is None else env
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    flags = output_of(run_python("-m", "npu_emu", "--cflags", "--ldflags")).split()

    def compiled(compiler, source):
        program = tmp_path_factory.mktemp("program") / "a.out"
        output_of(run(compiler, *STRICT, *EXTRA_FLAGS, ROOT / source, *flags, "-o", program))
        return lambda **environment: run(program, env=SANITIZER_OPTIONS | environment)

    return compiled


@pytest.mark.parametrize(("language", "standard"), [("c", "c11"), ("c++", "c++11")])
def test_each_header_compiles_alone(language, standard):
    assert len(HEADERS) == 7
    flags = f"-I{PACKAGE}/include", f"-std={standard}", "-fsyntax-only", "-x", language
    output_of(run("gcc", *STRICT, *flags, *HEADERS))


def test_statuses_views_and_leaks(build):
    assert output_of(build("g++", "tests/native/c_interface.cpp")()) == ""


def test_the_c_example(build):
    example = build("gcc", "examples/two_phase.c")
    dropped = core.dropout_do_mask(
        torch.arange(1.0, 9), training.dropout_gen_mask([8], 0.5, 42), 0.5
    )
    codes = core.quantize(dropped, torch.tensor([0.5])).tolist()
    assert output_of(example()).split() == ["codes:", *map(str, codes)]

    for product, message in [
        ("310p", "call aclnnDropoutGenMask failed: the product lacks this operator"),
        ("910", "call aclnnQuantize failed: the product lacks this operator"),
        ("h100", "NPU_EMU_PRODUCT: unknown product 'h100'"),
    ]:
        refused = example(NPU_EMU_PRODUCT=product)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert refused.stderr.startswith(message)


def test_950_quantizes_to_each_8_bit_float(build):
    program = build("g++", "tests/native/narrow_floats.cpp")
    operands = torch.tensor([1.0, 35, 1000]), torch.tensor([2.0]), torch.tensor([0.25])
    kinds = narrow_floats.HIF8, narrow_floats.E5M2, narrow_floats.E4M3
    codes = [narrow_floats.quantize(*operands, kind, 0).view(torch.uint8) for kind in kinds]
    assert output_of(program(NPU_EMU_PRODUCT="950")).split() == [
        *map(str, torch.cat(codes).tolist())
    ]
    assert output_of(program()).count("atlas_a5 accepts") == 3


def test_the_library_needs_no_python():
    assert "libpython" not in output_of(run("ldd", PACKAGE / "libnpu_emu.so"))
    assert " Py" not in output_of(
        run("nm", "--dynamic", "--undefined-only", PACKAGE / "libnpu_emu.so")
    )
