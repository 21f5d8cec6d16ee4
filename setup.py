"""Builds libnpu_emu.so, which needs no Python, and the small pybind11 module in front of it."""

import os
import runpy
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from setuptools import Extension, setup
from torch.utils.cpp_extension import (
    BuildExtension,
    check_compiler_is_gcc,
    get_cxx_compiler,
    include_paths,
    library_paths,
)

ROOT = Path(__file__).parent.resolve()
TORCH_VERSION = torch.__version__.partition("+")[0]

FLAGS = [
    *("-g0", "-Wall", "-Wextra", "-fvisibility=hidden", "-fvisibility-inlines-hidden"),
    "-Wno-init-self",  # g++ 12 trips over its own AVX-512 header
    "-ffp-contract=off",  # a fused multiply-add rounds once where the device rounds twice
    "-fopenmp",  # at::parallel_for is serial without it
    *(f"-isystem{path}" for path in include_paths()),
    *shlex.split(os.environ.get("CXXFLAGS", "")),  # last, so that they can override ours
]
# g++ 12 gives one stack slot to two live vectors of torch 2.14's portable at::vec.
KERNEL_FLAGS = ["-fstack-reuse=none"] if check_compiler_is_gcc(get_cxx_compiler()) else []
KERNEL_BUILDS = runpy.run_path(str(ROOT / "csrc/kernels/builds.py"))["BUILDS"]


def sources(*patterns: str) -> list[str]:
    found = (path for pattern in patterns for path in ROOT.glob(f"csrc/{pattern}"))
    return sorted(str(path.relative_to(ROOT)) for path in found)


LIBRARY = Extension(
    "npu_emu.libnpu_emu",
    sources("rules/*.cpp"),
    include_dirs=[str(ROOT / "csrc"), str(ROOT / "torch_ext/npu_emu/include")],
    library_dirs=library_paths(),
    libraries=["c10", "torch_cpu"],
    extra_compile_args=["-O2", *FLAGS],
    extra_link_args=["-fopenmp", "-Wl,-soname,libnpu_emu.so"],
)
MODULE = Extension(
    "npu_emu._C",
    sources("module*.cpp"),
    include_dirs=LIBRARY.include_dirs,
    libraries=["npu_emu", *LIBRARY.libraries],
    extra_compile_args=["-O1", *FLAGS],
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
            ext.library_dirs = [
                str(Path(self.get_ext_fullpath(LIBRARY.name)).parent),
                *library_paths(),
            ]
        else:
            ext.extra_objects = self.compile_groups()
        super().build_extension(ext)

    def compile_groups(self) -> list[str]:
        """Several at once, since no group can start before its header is compiled."""
        above_kernels = sources("dispatch/*.cpp", "ops/**/*.cpp", "capi/*.cpp", "device/**/*.cpp")
        groups = [("operators", "precompiled.h", above_kernels, ["-O1"])] + [
            (name, "kernels/precompiled.h", sources("kernels/*.cpp"), flags + KERNEL_FLAGS)
            for name, flags in KERNEL_BUILDS.items()
        ]
        self.compiler.src_extensions = [*self.compiler.src_extensions, ".h"]
        with ThreadPoolExecutor(2) as pool:
            compiled = pool.map(lambda group: self.compile_group(*group), groups)
            return [path for objects in compiled for path in objects]

    def compile_group(
        self, name: str, header: str, files: list[str], flags: list[str]
    ) -> list[str]:
        folder = ROOT / f"{self.build_temp}.{name}"

        def compiled(files: list[str], into: Path, *more_flags: str) -> list[str]:
            return self.compiler.compile(
                files,
                output_dir=str(into),
                include_dirs=[str(folder), *LIBRARY.include_dirs],
                extra_postargs=[*flags, *FLAGS, *more_flags],
            )

        # g++ takes NAME.gch, if it finds that before NAME.
        (precompiled,) = compiled(sources(header), folder / "header")
        link = folder / f"{header}.gch"
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(precompiled)
        return compiled(files, folder, "-include", header)

    def run(self) -> None:
        super().run()
        package = Path(self.get_ext_fullpath(MODULE.name)).parent
        (package / "_built_for_torch.txt").write_text(TORCH_VERSION)


setup(
    ext_modules=[LIBRARY, MODULE],
    cmdclass={"build_ext": Build},
    install_requires=[f"torch=={TORCH_VERSION}"],
)
