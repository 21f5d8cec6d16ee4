"""Builds libnpu_emu.so, which needs no Python, and the small pybind11 module in front of it.

Parsing torch's headers takes longer than compiling most of our files. So the files are compiled
together, in a few units, and one ninja graph holds them all.
"""

import os
import runpy
import shlex
import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

import torch
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from torch.utils.cpp_extension import (
    check_compiler_is_gcc,
    get_cxx_compiler,
    include_paths,
    library_paths,
)

ROOT = Path(__file__).parent.resolve()
TORCH_VERSION = torch.__version__.partition("+")[0]

FLAGS = [
    *("-std=c++20", "-fPIC", "-fwrapv", "-DNDEBUG", "-Wall", "-Wextra"),
    *("-fvisibility=hidden", "-fvisibility-inlines-hidden"),
    "-Wno-init-self",  # g++ 12 trips over its own AVX-512 header
    "-ffp-contract=off",  # a fused multiply-add rounds once where the device rounds twice
    "-fopenmp",  # at::parallel_for is serial without it
    *(f"-I{ROOT / folder}" for folder in ("csrc", "torch_ext/npu_emu/include")),
    *(f"-isystem{path}" for path in (*include_paths(), sysconfig.get_path("include"))),
    *shlex.split(os.environ.get("CXXFLAGS", "")),  # last, so that they can override ours
]
# g++ 12 gives one stack slot to two live vectors of torch 2.14's portable at::vec.
KERNEL_FLAGS = ["-fstack-reuse=none"] if check_compiler_is_gcc(get_cxx_compiler()) else []
KERNEL_BUILDS = runpy.run_path(str(ROOT / "csrc/kernels/builds.py"))["BUILDS"]


class Unit(NamedTuple):
    """Files that are compiled as one. They must not define the same name twice."""

    name: str
    patterns: str
    """Relative to csrc/, with spaces between them."""
    flags: tuple[str, ...] = ("-O1",)

    def source(self) -> str:
        found = (sorted(ROOT.glob(f"csrc/{pattern}")) for pattern in self.patterns.split())
        return "".join(f'#include "{path}"\n' for paths in found for path in paths)


# The linker keeps the first copy of an inline function, so the wider kernels come last.
LIBRARY_UNITS = [
    Unit("device", "device/**/*.cpp"),
    Unit("dispatch", "rules/*.cpp judge/*.cpp dispatch/*.cpp capi/*.cpp"),
    Unit("npu", "ops/npu/*.cpp ops/stored.cpp"),
    Unit("attention_and_moe", "ops/npu/*/*.cpp"),
    Unit("core", "ops/support/*.cpp ops/core/*.cpp ops/mobile/*.cpp"),
    *(
        Unit(name, "kernels/*.cpp", (*flags, *KERNEL_FLAGS))
        for name, flags in KERNEL_BUILDS.items()
    ),
]
MODULE_UNIT = Unit("python", "python/*.cpp")

LIBRARY = Extension(
    "npu_emu.libnpu_emu",
    [],
    library_dirs=library_paths(),
    libraries=["c10", "torch_cpu"],
    extra_link_args=["-fopenmp", "-Wl,-soname,libnpu_emu.so"],
    language="c++",
)
MODULE = Extension(
    "npu_emu._C",
    [],
    libraries=["npu_emu", *LIBRARY.libraries],
    extra_link_args=["-Wl,-rpath,$ORIGIN"],
    language="c++",
)


def compile_units(units: list[Unit], folder: Path) -> None:
    """Make NAME.o of each unit in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    graph = [
        "rule compile",
        f"  command = {get_cxx_compiler()} $flags -MD -MF $out.d -c $in -o $out",
        "  depfile = $out.d",
    ]
    for unit in units:
        source = folder / f"{unit.name}.cpp"
        if not source.exists() or source.read_text() != unit.source():  # ninja goes by its time
            source.write_text(unit.source())
        flags = shlex.join([*unit.flags, *FLAGS]).replace("$", "$$")
        graph += [f"build {unit.name}.o: compile {source.name}", f"  flags = {flags}"]
    (folder / "build.ninja").write_text("\n".join(graph) + "\n")
    jobs = os.environ.get("MAX_JOBS") or str(len(os.sched_getaffinity(0)))
    subprocess.run(["ninja", "-j", jobs], cwd=folder, check=True)


class Build(build_ext):  # type: ignore[misc]
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = None  # the module links against the library
        self.force = True  # setuptools does not see the objects change

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.endswith("libnpu_emu"):
            return fullname.replace(".", "/") + ".so"
        return str(super().get_ext_filename(fullname))

    def build_extensions(self) -> None:
        # pip hands out a fresh directory each time, which would make every build a cold one.
        base = self.get_finalized_command("build").build_base
        folder = ROOT / base / f"torch-{torch.__version__}"
        compile_units([MODULE_UNIT, *LIBRARY_UNITS], folder)
        for extension, units in (LIBRARY, LIBRARY_UNITS), (MODULE, [MODULE_UNIT]):
            extension.extra_objects = [str(folder / f"{unit.name}.o") for unit in units]
        beside_module = Path(self.get_ext_fullpath(LIBRARY.name)).parent
        MODULE.library_dirs = [str(beside_module), *library_paths()]
        super().build_extensions()

    def run(self) -> None:
        super().run()
        # setuptools has no option for a file at the top of site-packages.
        top = (
            self.get_finalized_command("install").install_lib
            if self.editable_mode
            else self.build_lib
        )
        self.copy_file(str(ROOT / "torch_ext/npu_emu.pth"), top)
        package = Path(self.get_ext_fullpath(MODULE.name)).parent
        (package / "_built_for_torch.txt").write_text(TORCH_VERSION)


setup(
    ext_modules=[LIBRARY, MODULE],
    cmdclass={"build_ext": Build},
    install_requires=[f"torch=={TORCH_VERSION}"],
)
