"""A build that cannot work says so, and how to fix it."""

import shutil

import pytest

from helpers import run_python
from npu_emu._core.native import PACKAGE


@pytest.fixture
def copy(tmp_path):
    """The package without its libraries, so that an attempt to load them would show."""
    shutil.copytree(PACKAGE, tmp_path / "npu_emu", ignore=shutil.ignore_patterns("*.so"))
    return tmp_path / "npu_emu"


def import_error(package):
    process = run_python("-c", "import npu_emu", cwd=package.parent)
    assert process.returncode == 1
    return process.stderr.partition("\nImportError: ")[2]


def test_an_unbuilt_checkout(copy):
    for _ in "without the libraries", "without the record too":
        assert "has not been built" in import_error(copy)
        assert "pip install --no-build-isolation -e ." in import_error(copy)
        (copy / "_built_for_torch.txt").unlink(missing_ok=True)


def test_another_torch(copy):
    (copy / "_built_for_torch.txt").write_text("2.1.0")
    (copy / "libnpu_emu.so").write_text("not a library")
    assert "built for torch 2.1.0, but torch" in import_error(copy)
    assert "pip install --no-build-isolation" in import_error(copy)
