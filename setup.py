"""Builds libnpu_emu.so, which needs no Python, and the small pybind11 module in front of it."""

import os
import platform
import shlex
from pathlib import Path

import torch
from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension, include_paths, library_paths

ROOT = Path(__file__).parent.resolve()
TORCH_VERSION = torch.__version__.partition("+")[0]

FLAGS = [
    *("-O3", "-g0", "-Wall", "-Wextra", "-fvisibility=hidden", "-fvisibility-inlines-hidden"),
    "-ffp-contract=off",  # a fused multiply-add rounds once where the device rounds twice
    "-fopenmp",  # at::parallel_for is serial without it
    *(f"-isystem{path}" for path in include_paths()),
    *shlex.split(os.environ.get("CXXFLAGS", "")),  # last, so that they can override ours
]
# at::vec reads these macros; the kernels are compiled once with each set.
PORTABLE = ["-DCPU_CAPABILITY=DEFAULT"]
AVX2 = ["-DCPU_CAPABILITY=AVX2", "-DCPU_CAPABILITY_AVX2", "-mavx2", "-mfma", "-mf16c"]


def sources(*patterns: str) -> list[str]:
    found = (path for pattern in patterns for path in ROOT.glob(f"csrc/{pattern}"))
    return sorted(str(path.relative_to(ROOT)) for path in found)


LIBRARY = Extension(
    "npu_emu.libnpu_emu",
    sources("*/**/*.cpp"),
    include_dirs=[str(ROOT / "csrc"), str(ROOT / "torch_ext/npu_emu/include")],
    library_dirs=library_paths(),
    libraries=["c10", "torch_cpu"],
    extra_compile_args=FLAGS + PORTABLE,
    extra_link_args=["-fopenmp", "-Wl,-soname,libnpu_emu.so"],
)
MODULE = Extension(
    "npu_emu._C",
    sources("module.cpp"),
    include_dirs=LIBRARY.include_dirs,
    libraries=["npu_emu"],
    extra_compile_args=FLAGS,
    extra_link_args=["-Wl,-rpath,$ORIGIN"],
)


class Build(BuildExtension):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = None  # the module links against the library; ninja uses every core anyway
        self.force = True  # setuptools does not see headers change; ninja does

    def get_ext_filename(self, fullname: str) -> str:
        if fullname.endswith("libnpu_emu"):
            return fullname.replace(".", "/") + ".so"
        return str(super().get_ext_filename(fullname))

    def build_extension(self, ext: Extension) -> None:
        # pip hands out a fresh directory each time, which would make every build a cold one.
        base = self.get_finalized_command("build").build_base
        self.build_temp = f"{base}/torch-{torch.__version__}/{ext.name}"
        if ext is MODULE:
            ext.library_dirs = [str(Path(self.get_ext_fullpath(LIBRARY.name)).parent)]
        elif platform.machine() == "x86_64":
            # The linker keeps the first copy of an inline function, and extra objects come last,
            # so no portable caller ends up in an AVX2 copy.
            ext.extra_objects = self.compiler.compile(
                sources("kernels/*.cpp"),
                output_dir=f"{self.build_temp}.avx2",
                include_dirs=ext.include_dirs,
                extra_postargs=FLAGS + AVX2,
            )
        super().build_extension(ext)

    def run(self) -> None:
        super().run()
        package = Path(self.get_ext_fullpath(MODULE.name)).parent
        (package / "_built_for_torch.txt").write_text(TORCH_VERSION)


setup(
    ext_modules=[LIBRARY, MODULE],
    cmdclass={"build_ext": Build},
    install_requires=[f"torch=={TORCH_VERSION}"],
)
