import torch

from helpers import ROOT, output_of, run_python, run_two_processes


def test_two_processes():
    scenarios = "data_parallel", "sharded_operators", "sharded_module"
    printed = output_of(run_two_processes(ROOT / "tests/distributed/worker.py", *scenarios))
    assert [printed.count(scenario) for scenario in scenarios] == [2, 2, 2]
    if torch.__version__ >= "2.10":  # in torch 2.9, gloo prints lines of its own
        assert sorted(printed.split()) == sorted(2 * scenarios)


def test_importing_loads_no_more_of_torch_and_starts_nothing():
    program = """
import sys, torch
before = set(sys.modules)
import npu_emu
print([name for name in set(sys.modules) - before if name.startswith(("torch", "sympy"))])
print(torch.distributed.is_initialized())
"""
    assert output_of(run_python("-c", program)).split() == ["[]", "False"]


def test_dtensor_may_be_imported_first():
    program = """
import sys, torch.distributed.tensor, npu_emu
print("npu_emu._torch.dtensor" in sys.modules)
"""
    assert output_of(run_python("-c", program)) == "True\n"
