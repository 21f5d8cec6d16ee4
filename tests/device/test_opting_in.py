"""How a process gets the device. Each test starts from one that has none."""

import os
import textwrap

import pytest
import torch

import npu_emu
from helpers import output_of, run_python
from npu_emu._device import environment


def run_without_device(source, **variables):
    clean = {"PYTHONPATH": "", environment.PATH: "", environment.CARDS: ""}
    return output_of(run_python("-c", textwrap.dedent(source), **clean | variables))


@pytest.mark.parametrize("first", ["torch", "torch_npu", "npu_emu"])
def test_any_import_turns_it_on(first, tmp_path):
    source = f"""
        import {first}, sys
        torch = sys.modules["torch"]
        assert not torch.npu.is_initialized()
        print(torch.ones(1).npu().device, torch.npu is sys.modules["torch_npu"].npu)
        assert torch.npu.is_initialized() and "torch._dynamo" not in sys.modules
    """
    path = os.pathsep.join(environment.publish_torch_npu(tmp_path))
    assert run_without_device(source, PYTHONPATH=path) == "npu:0 True\n"


def test_opting_in_late_and_for_children(tmp_path):
    source = """
        import importlib.metadata, importlib.util, subprocess, sys
        import torch, npu_emu
        assert not hasattr(torch, "npu") and not hasattr(torch.Tensor, "npu")
        assert importlib.util.find_spec("torch_npu") is None
        torch.ones(1, requires_grad=True).sum().backward()

        npu_emu.install_torch_npu(device=True)
        x = torch.ones(2, device="npu", requires_grad=True)
        (x * 3).sum().backward()
        print(x.grad.tolist(), importlib.metadata.version("torch_npu"), flush=True)
        child = "import torch; print(torch.npu.device_count())"
        subprocess.run([sys.executable, "-c", child], check=True)
    """
    printed = run_without_device(source, ASCEND_RT_VISIBLE_DEVICES="2,5,7", TMPDIR=str(tmp_path))
    assert printed == f"[3.0, 3.0] {torch.__version__.partition('+')[0]}\n3\n"
    assert list(tmp_path.glob("npu_emu-*")) == []


def test_what_stands_in_the_way():
    source = """
        import os, sys, types
        import torch, npu_emu

        def attempt():
            try:
                npu_emu.install_torch_npu(device=True)
            except RuntimeError as error:
                print(error)
            assert not hasattr(torch, "npu") and not os.environ["PYTHONPATH"]

        sys.modules["torch_npu"] = types.ModuleType("torch_npu")
        attempt()
        del sys.modules["torch_npu"]
        npu_emu.install_torch_npu()
        attempt()
        torch.utils.rename_privateuse1_backend("other")
        attempt()
    """
    real, stand_in, backend = run_without_device(source).splitlines()
    assert "another torch_npu is already imported" in real
    assert "the CPU stand-in for torch_npu is installed" in stand_in
    assert "'other' has taken it" in backend


@pytest.mark.parametrize("device", [False, True])
def test_installing_again_does_nothing(device):
    import torch_npu

    before = os.environ["PYTHONPATH"]
    npu_emu.install_torch_npu(device=device)
    assert __import__("torch_npu") is torch_npu is not npu_emu.torch_npu
    assert torch.ones(1).npu().is_npu
    assert os.environ["PYTHONPATH"] == before


@pytest.mark.parametrize(
    ("cards", "counts"), [("", [8, 2, 3, 0, 0, 0, 0, 2, 2]), ("2", [2, 2, 2, 0, 0, 0, 0, 2, 2])]
)
def test_visible_cards_count_until_the_first_use(cards, counts):
    source = """if True:
        import os, torch
        print(torch.npu.device_count())
        for visible in "4, 6,", "0,1,2", "", "1,0", "1,1", "all", "2,3":
            os.environ["ASCEND_RT_VISIBLE_DEVICES"] = visible
            torch.manual_seed(7)
            print(torch.npu.device_count())
        torch.ones(1, device="npu:1")
        os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "0"
        print(torch.accelerator.device_count())
        assert [one.initial_seed() for one in torch.npu.default_generators] == [7, 7]
    """
    output = output_of(run_python("-c", source, NPU_EMU_CARDS=cards))
    assert [*map(int, output.split())] == counts
