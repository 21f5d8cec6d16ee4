import re
import runpy
import subprocess

import pytest
import torch

from helpers import ROOT, output_of, run_python
from npu_emu import _C
from npu_emu._core.native import PACKAGE

CAPABILITIES = runpy.run_path(ROOT / "csrc/kernels/builds.py")["CAPABILITIES"]
BUILDS = list(CAPABILITIES)
NARROWER = BUILDS[: BUILDS.index(_C.instruction_set())]
OBJECTS = ROOT / f"build/torch-{torch.__version__}"


def objects_of(units):
    return [OBJECTS / f"{unit}.o" for unit in units]


def text_of(*command):
    return subprocess.check_output(command, text=True)


def test_the_build_follows_torch():
    chosen = torch.backends.cpu.get_cpu_capability()
    assert _C.instruction_set() == (chosen if chosen in BUILDS else "portable")


@pytest.mark.parametrize("build", NARROWER)
def test_each_narrower_build_passes_the_kernel_tests(build):
    def on_build(*arguments):
        environment = {"ATEN_CPU_CAPABILITY": CAPABILITIES[build].lower(), "OMP_NUM_THREADS": "1"}
        return output_of(run_python(*arguments, cwd=ROOT, **environment))

    assert on_build("-c", "from npu_emu import _C; print(_C.instruction_set())") == f"{build}\n"
    assert " passed" in on_build("-m", "pytest", "-q", "-m", "kernel", "-p", "no:cacheprovider")


def test_every_build_of_the_kernels_gives_the_same_bits(tmp_path):
    """native/kernels.cpp, linked with the very objects that went into the library."""
    objects = objects_of(BUILDS)
    flags = "-std=c++20", f"-I{ROOT}/csrc", f"-isystem{torch.__path__[0]}/include"
    program = tmp_path / "kernels"
    text_of("g++", *flags, ROOT / "tests/native/kernels.cpp", *objects, "-o", program)
    (hashes,) = {text_of(program, CAPABILITIES[name]) for name in [*NARROWER, _C.instruction_set()]}
    assert "int8_matmul" in hashes


@pytest.fixture(scope="module")
def functions():
    """The name and the instructions of each function in the library, by its address."""
    listing = text_of("objdump", "-dj.text", "--no-show-raw-insn", PACKAGE / "libnpu_emu.so")
    found = re.findall(r"^0*(\w+) <(.*)>:\n((?:.+\n)*)", listing, re.MULTILINE)
    return {address: (name, code) for address, name, code in found}


def reachable(functions, units):
    """From these objects and from loading, short of the kernels of wider builds."""
    objects = objects_of(units)
    defined = set(text_of("nm", "--extern-only", "--defined-only", "-j", *objects).split())
    by_name = {name: address for address, (name, _) in functions.items()}
    pending = [a for a, (name, _) in functions.items() if name in defined or "_GLOBAL__sub" in name]
    seen = set()
    while pending:
        address = pending.pop()
        if address in seen or address not in functions:
            continue
        name, code = functions[address]
        if re.search(r"kernels\w+3runILm\d+E", name) and name not in defined:
            continue
        seen.add(address)
        for target, symbol in re.findall(r"(\w+) <([^+>@]*)", code):
            pending.append(by_name.get(symbol) if f"{symbol}@plt" in code else target)
    return [functions[address] for address in seen]


@pytest.mark.skipif(len(BUILDS) == 1, reason="there is no wider build")
@pytest.mark.parametrize(
    ("count", "wide"), [(1, r"\tv[a-z]|%[yz]mm|%k\d"), (2, r"%zmm|%k\d|mm(1[6-9]|[23]\d)")]
)
def test_no_wider_instruction_is_reachable(functions, count, wide):
    def offenders(count):
        units = {path.stem for path in OBJECTS.glob("*.o")} - {"python", *BUILDS[count:]}
        return [name for name, code in reachable(functions, units) if re.search(wide, code)]

    assert offenders(count) == []
    assert offenders(count + 1) != []
