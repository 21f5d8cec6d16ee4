"""Every hccl collective and refusal, on each of two ranks."""

from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

import npu_emu

REDUCED = [torch.int8, torch.int16, torch.int32, torch.int64]
REDUCED += [torch.float16, torch.bfloat16, torch.float32]


def npu(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype).npu()


def reductions(rank):
    results = {
        ReduceOp.SUM: [6, 10],
        ReduceOp.PRODUCT: [8, 16],
        ReduceOp.MIN: [2, 2],
        ReduceOp.MAX: [4, 8],
        ReduceOp.AVG: [3, 5],
    }
    mine = [[2, 8], [4, 2]][rank]
    for dtype in [*REDUCED, torch.uint8]:
        for op, expected in results.items():
            if op == ReduceOp.PRODUCT and dtype in (torch.int16, torch.bfloat16):
                continue  # A2 lacks these
            everywhere, at_root = npu(mine, dtype), npu(mine, dtype)
            dist.all_reduce(everywhere, op)
            dist.reduce(at_root, 1, op)
            assert everywhere.tolist() == expected, (dtype, op)
            assert at_root.tolist() == (expected if rank == 1 else mine), (dtype, op)
            if dtype in REDUCED:
                source, part, listed = npu(mine, dtype), npu([0], dtype), npu([0], dtype)
                dist.reduce_scatter_tensor(part, source, op)
                dist.reduce_scatter(listed, list(source.chunk(2)), op)
                assert part.tolist() == listed.tolist() == [expected[rank]], (dtype, op)
                assert source.tolist() == mine
    flags = npu([True, rank == 0, False], torch.bool)
    dist.all_reduce(flags)
    assert flags.cpu().view(torch.uint8).tolist() == [1, 1, 0]


@npu_emu.product("950")
def wide_reductions(rank):
    large = 2**63 + 6
    results = {
        ReduceOp.SUM: large + 1,
        ReduceOp.MIN: 1,
        ReduceOp.MAX: large,
        ReduceOp.AVG: large // 2,
    }
    for op, expected in results.items():
        dist.all_reduce(x := npu([[large], [1]][rank], torch.uint64), op)
        assert x.tolist() == [expected], op
    dist.all_reduce(x := npu([[1], [2**-40]][rank], torch.float64))
    dist.all_reduce(odd := npu([[-3], [0]][rank], torch.int32), ReduceOp.AVG)
    assert (x.tolist(), odd.tolist()) == ([1 + 2**-40], [-1])


def moves(rank):
    for dtype in [*REDUCED, torch.uint8, torch.float64]:

        def blanks(dtype=dtype):
            return [npu([0, 0], dtype), npu([0, 0], dtype)]

        def values(tensors):
            return [tensor.tolist() for tensor in tensors]

        rows = [[1, 2], [3, 4]]
        mine = npu(rows[rank], dtype)
        dist.broadcast(copy := mine.clone(), 1)
        assert copy.tolist() == rows[1]
        dist.all_gather(parts := blanks(), mine)
        assert values(parts) == rows
        dist.all_gather_into_tensor(stacked := npu([[0, 0], [0, 0]], dtype), mine)
        assert stacked.tolist() == rows
        dist.gather(mine, parts := blanks() if rank == 0 else None, 0)
        assert rank != 0 or values(parts) == rows
        dist.scatter(part := blanks()[0], list(stacked) if rank == 0 else None, 0)
        assert part.tolist() == rows[rank]
        dist.all_to_all_single(part, mine)
        assert part.tolist() == [1 + rank, 3 + rank]
        dist.all_to_all(list(part.zero_().chunk(2)), list(mine.chunk(2)))
        assert part.tolist() == [1 + rank, 3 + rank]


def one_element_of_any_stride(rank):
    matrix = npu([[1, 2], [3, 4]]) + rank
    dist.broadcast(matrix[:1, 1], 1)
    assert matrix.tolist() == [[1 + rank, 3], [3 + rank, 4 + rank]]


def uneven_parts(rank):
    received = npu([0] * 2 * (rank + 1))
    dist.all_to_all_single(received, npu([1, 2, 3]) + 10 * rank, [rank + 1] * 2, [1, 2])
    assert received.tolist() == [[1, 11], [2, 3, 12, 13]][rank]


def objects(rank):
    dist.all_gather_object(gathered := [None, None], {"rank": rank})
    assert gathered == [{"rank": 0}, {"rank": 1}]
    dist.broadcast_object_list(names := [f"from {rank}"], 1)
    assert names == ["from 1"]


def point_to_point(rank):
    message, other = npu([rank + 1], torch.float64), 1 - rank
    (dist.send if rank == 0 else dist.recv)(message, other)
    assert message.tolist() == [1]
    # Both send first, which ends only if sending does not wait.
    sent, received = npu([rank] * 100_000), npu([-1] * 100_000)
    exchange = [dist.P2POp(dist.isend, sent, other), dist.P2POp(dist.irecv, received, other)]
    for work in dist.batch_isend_irecv(exchange):
        work.wait()
    assert (received == other).all()


def asynchronous(rank):
    x = npu([rank + 1])
    (result,) = dist.all_reduce(x, ReduceOp.AVG, async_op=True).get_future().wait()
    assert (result.device, result.tolist(), x.tolist()) == (x.device, [1.5], [1.5])
    dist.barrier(async_op=True).wait()
    dist.barrier(device_ids=[rank])


def groups(rank):
    alone, mixed = dist.new_group([1]), dist.new_group(backend="cpu:gloo,npu:hccl")
    if rank == 1:
        dist.all_reduce(x := npu([5]), group=alone)
        assert x.tolist() == [5]
    for x in torch.ones(1), npu([1]):
        dist.all_reduce(x, group=mixed)
        assert x.tolist() == [2]


def scaled_sums(rank):
    for factor in 0.5, npu([0.5]):
        x, part = npu([2, 4]) + 2 * rank, npu([0])
        dist.reduce_scatter_tensor(part, x, dist._make_nccl_premul_sum(factor))
        dist.all_reduce(x, dist._make_nccl_premul_sum(factor))
        assert (x.tolist(), part.tolist()) == ([3, 5], [[3], [5]][rank])


def any_order_of_strides(rank):
    values = torch.arange(24.0).view(1, 2, 3, 4)

    def channels_last(x):
        return x.contiguous(memory_format=torch.channels_last).npu()

    x = channels_last(values + rank)
    assert not x.is_contiguous()
    dist.all_gather(parts := [channels_last(values * 0), (values * 0).npu()], x)
    dist.all_reduce(x)
    (dist.send if rank == 0 else dist.recv)(copy := channels_last(values * (1 - rank)), 1 - rank)
    expected = [values, values + 1, 2 * values + 1, values]
    assert all(map(torch.equal, [one.cpu() for one in (*parts, x, copy)], expected))


def coalesced(rank):
    x, y, received = npu([1]), npu([1, 2], torch.int32), npu([0])
    with dist._coalescing_manager(device=x.device):
        dist.all_reduce(x)
        dist.all_reduce(y)
    with dist._coalescing_manager(device=x.device, async_ops=True) as batch:
        dist.isend(npu([rank + 5]), 1 - rank)
        dist.irecv(received, 1 - rank)
    batch.wait()
    assert (x.tolist(), y.tolist(), received.tolist()) == ([2], [2, 4], [6 - rank])
    parts = [[npu([0]), npu([0, 0])] for _ in range(2)]
    dist.group.WORLD.allgather_coalesced(parts, [npu([rank]), npu([rank, 7])]).wait()
    assert [[one.tolist() for one in both] for both in parts] == [[[0], [0, 7]], [[1], [1, 7]]]


def in_a_graph(rank):
    x, graph = npu([1, 1]), torch.npu.NPUGraph()
    if rank == 0:  # a capture does not communicate, so one rank may make it alone
        with torch.npu.graph(torch.npu.NPUGraph()):
            dist.all_reduce(x)
    with torch.npu.graph(graph):
        dist.all_reduce(y := x * 2)
        dist.all_gather_into_tensor(gathered := x.new_empty(4), y + rank)
        received = torch.empty_like(x)
        for work in [dist.isend(x + 0, 1 - rank), dist.irecv(received, 1 - rank)]:
            work.wait()
        result = torch.cat([gathered, received])
    for value in 3, 4:
        x.fill_(value + rank)
        graph.replay()
        assert result.tolist() == [4 * value + 2] * 2 + [4 * value + 3] * 2 + [value + 1 - rank] * 2


def refused(words):
    return pytest.raises((RuntimeError, ValueError), match=words)


def calls_that_differ(rank):
    x, sized, typed = (
        npu([1, 2]),
        npu([1] * (2 + rank)),
        npu([1], [torch.half, torch.bfloat16][rank]),
    )
    move = dist.send if rank == 0 else dist.recv
    for words, call in [
        (
            "collective. Rank 0 calls allreduce.*rank 1 calls barrier",
            [lambda: dist.all_reduce(x), dist.barrier][rank],
        ),
        ("reduction.*SUM.*MAX", lambda: dist.all_reduce(x, [ReduceOp.SUM, ReduceOp.MAX][rank])),
        ("root.*root 0.*root 1", lambda: dist.broadcast(x, rank)),
        ("dtype.* float16.* bfloat16", lambda: dist.all_reduce(typed)),
        ("dtype.* float16.* bfloat16", lambda: move(typed, 1 - rank)),
        ("size.*2 elements.*3 elements", lambda: dist.broadcast(sized, 0)),
        ("size.*2 elements.*3 elements", lambda: move(sized, 1 - rank)),
        ("size", lambda: dist.all_gather([sized.clone(), sized.clone()], sized)),
        ("size", lambda: dist.scatter(sized, [x, x] if rank == 0 else None, 0)),
        ("size", lambda: dist.all_to_all_single(x.clone(), x, [1, 1], [[2, 0], [1, 1]][rank])),
        ("size", lambda: dist.group.WORLD.allreduce_coalesced([x, sized])),
        ("number of tensors", lambda: dist.group.WORLD.allreduce_coalesced([x] * (1 + rank))),
        (
            ["rank 1 was refused", "contiguous"][rank],
            lambda: dist.all_reduce(npu([1] * 4)[:: rank + 1][:2]),
        ),
        (
            ["rank 1 was refused", "contiguous"][rank],
            lambda: move(npu([1] * 4)[:: rank + 1][:2], 1 - rank),
        ),
    ]:
        with refused(words):
            call()
    dist.all_reduce(x)  # the group outlives them, and they wrote nothing
    assert x.tolist() == [2, 4]


def during_a_pause(rank):
    x, event = npu([1]), torch.npu.ExternalEvent()
    event.wait()
    with refused("must come after a replay"):
        dist.all_reduce(x)
    with refused("would hang a card"):
        dist.barrier()
    event.record(torch.npu.Stream())


def calls_that_meet_none(rank):
    impatient, forgotten = dist.new_group(timeout=timedelta(seconds=2)), dist.new_group()
    if rank == 0:
        with refused("HCCL recv: another rank did not make the matching call"):
            dist.recv(npu([0]), 1, impatient)
    (dist.isend if rank == 0 else dist.irecv)(npu([1] * (1 + rank)), 1 - rank, forgotten)
    (finding,) = npu_emu.check(dist.destroy_process_group, forgotten).findings
    assert "differ in their size" in finding.message


def refusals(rank):
    double, byte = npu([1, 2], torch.float64), npu([1, 2], torch.uint8)
    with refused("HCCL allreduce: Unsupported data type at::kDouble"):
        dist.all_reduce(double)
    with refused("HCCL reduce: Unsupported data type at::kDouble"):
        dist.reduce(double, 0)
    for x, name in (double, "Double"), (byte, "Byte"):
        with refused(f"HCCL .*reduce_?scatter.*: Unsupported data type at::k{name}"):
            dist.reduce_scatter_tensor(x[:1].clone(), x)
        with refused(f"HCCL reduce_?scatter: Unsupported data type at::k{name}"):
            dist.reduce_scatter(x[:1].clone(), list(x.chunk(2)))
    for name in "BAND", "BOR", "BXOR":
        with refused(f"Cannot use ReduceOp.{name} with HCCL"):
            dist.all_reduce(npu([1], torch.int32), getattr(ReduceOp, name))
    with refused("cpu"):
        dist.all_reduce(torch.ones(1))
    with refused("contiguous"):
        dist.all_reduce(npu([1, 2, 3, 4])[::2])
    with refused("(?i)source"):
        dist.recv(npu([0]))
    with refused("no rank 5 in a group of 2"):
        dist.broadcast(byte, 5)
    with refused("PREMUL_SUM takes only floats"):
        dist.all_reduce(byte, dist._make_nccl_premul_sum(2.0))
    with refused("captur"), torch.npu.graph(torch.npu.NPUGraph()):
        dist.barrier()
    dist.all_reduce(x := npu([1]))  # the group outlives them
    assert x.tolist() == [2]


SCENARIOS = [
    reductions,
    wide_reductions,
    moves,
    one_element_of_any_stride,
    uneven_parts,
    objects,
    point_to_point,
    asynchronous,
    groups,
    scaled_sums,
    any_order_of_strides,
    coalesced,
    in_a_graph,
    calls_that_differ,
    during_a_pause,
    calls_that_meet_none,
    refusals,
]
