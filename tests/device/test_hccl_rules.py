"""What hccl refuses on each product. A group of one rank shows it."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch_npu
from torch.distributed import ReduceOp

import npu_emu

A2, A3, A5, P310, P910 = npu_emu.PRODUCTS


@pytest.fixture(scope="module", autouse=True)
def group():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
        yield
        dist.destroy_process_group()


def gather_all(x):
    dist.all_gather([torch.empty_like(x)], x)


def multiply(x):
    dist.all_reduce(x, ReduceOp.PRODUCT)


@pytest.mark.parametrize(
    ("call", "dtype", "refusers"),
    [
        (dist.all_reduce, torch.float16, []),
        (lambda x: dist.broadcast(x, 0), torch.float16, [P310]),
        (lambda x: dist.reduce(x, 0), torch.float16, [P310]),
        (lambda x: dist.scatter(x, [x.clone()], 0), torch.float16, [P310]),
        (lambda x: dist.gather(x, [x.clone()], 0), torch.float16, []),
        (dist.all_reduce, torch.int64, [P310]),
        (gather_all, torch.int64, []),
        (dist.all_reduce, torch.int16, [P910]),
        (gather_all, torch.int16, []),
        (dist.all_reduce, torch.bfloat16, [P310, P910]),
        (gather_all, torch.bfloat16, [P310, P910]),
        (multiply, torch.int16, [A2, A3, A5, P910]),
        (multiply, torch.bfloat16, [A2, A3, A5, P310, P910]),
        (dist.all_reduce, torch.float64, [A2, A3, P310, P910]),
        (dist.all_reduce, torch.uint64, [A2, A3, P310, P910]),
        (multiply, torch.float16, []),
        (lambda x: dist.all_reduce(torch_npu.npu_format_cast(x, 29)), torch.float16, []),
        (
            lambda x: dist.all_reduce(torch_npu.npu_format_cast(x, 29)[1:]),
            torch.float16,
            [P310, P910],
        ),
    ],
)
def test_each_products_rules(call, dtype, refusers):
    report = npu_emu.check(call, torch.ones(16, 16, dtype=dtype).npu())
    assert [one.product for one in report.refusals if one.op.startswith("HCCL")] == refusers
    assert all(one.reason.advice for one in report.findings)


def test_310p_has_no_send():
    x = torch.ones(2).npu()
    for call in dist.group.WORLD.send, dist.group.WORLD.recv:
        with npu_emu.product("310p"), pytest.raises(RuntimeError, match="lacks the collective"):
            call([x], 0, 0)


def test_options_and_names():
    options = torch_npu._C._distributed_c10d.ProcessGroupHCCL.Options()
    options.hccl_config = {"hccl_buffer_size": 200}
    options.is_high_priority_stream, options.op_timeout = True, timedelta(seconds=5)
    options.global_ranks_in_group, options.group_id = [0], "tp"
    groups = dist.group.WORLD, dist.new_group([0], backend="hccl", pg_options=options)
    backends = [group._get_backend(torch.device("npu")) for group in groups]
    names = [backend.get_hccl_comm_name(0) for backend in backends]
    assert names[0] != names[1]
    assert [backend.get_hccl_comm_name(3, init_comm=False) for backend in backends] == names
