"""One of the two processes that test_distributed.py starts. It runs the named scenario."""

import itertools
import sys

import torch
import torch.distributed as dist

import npu_emu

# isort: split
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode

from helpers import assert_same, network, random_scales, random_values, random_zero_points, refused


def data_parallel():
    model = torch.nn.parallel.DistributedDataParallel(network())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    torch.manual_seed(1 + dist.get_rank())
    x, losses = torch.randn(128, 8), []
    for _ in range(60):
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(x), x[:, :1])
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 10
    weights = torch.nn.utils.parameters_to_vector(model.parameters()).detach()
    copies = [torch.empty_like(weights) for _ in range(2)]
    dist.all_gather(copies, weights)
    assert_same(*copies)


def everything(x, incoming, scales, zero_points, axis):
    x = x.detach().requires_grad_()
    codes = torch.ops.npu_emu.quantize(x, scales, zero_points, axis=axis)
    faked = npu_emu.fake_quantize(x, scales, zero_points, axis=axis)
    return (
        codes,
        npu_emu.quantize(x, scales, zero_points, axis=axis, out=torch.empty_like(codes)),
        npu_emu.dequantize(codes, scales, zero_points, axis),
        faked,
        npu_emu.fake_quantize(x.detach(), scales, zero_points, axis=axis),
        *torch.autograd.grad(faked, x, incoming),
        npu_emu.fill_(x.detach().clone(), 3),
        npu_emu.fill_(x.detach().clone(), torch.tensor([4.0])),
    )


def sharded_operators():
    mesh = init_device_mesh("cpu", (2,))

    def spread(tensor, placement):
        return distribute_tensor(tensor, mesh, [placement])

    # Uneven shards, shards of one channel, and an empty shard.
    x, incoming = (random_values((5, 2, 1, 37), torch.float32, 90) for _ in range(2))
    for dim, axis in itertools.product(range(4), range(-1, 3)):
        parameters = random_scales(x.size(axis)), random_zero_points(x.size(axis))
        expected = everything(x, incoming, *parameters, axis)
        inputs = spread(x, Shard(dim)), spread(incoming, Shard(dim))
        forms = [parameters, [spread(p, Replicate()) for p in parameters]]
        if dim == axis % 4 and x.size(axis) > 1:
            forms.append([spread(p, Shard(0)) for p in parameters])
        for form in forms:
            with CommDebugMode() as communication:
                results = everything(*inputs, *form, axis)
            assert communication.get_total_counts() == 0
            for result, whole in zip(results, expected, strict=True):
                assert result.placements == (Shard(dim),)
                assert_same(result.full_tensor(), whole)

    # A pending sum, and a gradient that is sharded otherwise than the input.
    scales, halves = random_scales(5), DTensor.from_local(x / 2, mesh, [Partial()])
    assert_same(
        npu_emu.quantize(halves, scales, axis=0).full_tensor(), npu_emu.quantize(x, scales, axis=0)
    )
    crossed = everything(spread(x, Shard(0)), spread(incoming, Shard(3)), scales, None, 0)
    assert_same(crossed[5].full_tensor(), everything(x, incoming, scales, None, 0)[5])

    with torch.inference_mode():
        codes = npu_emu.torch_npu.npu_quantize(spread(x, Shard(0)), scales, None, torch.qint8, 0)
        assert_same(codes.full_tensor(), npu_emu.quantize(x, scales, axis=0))
        assert npu_emu.fill_(codes, 3).full_tensor().unique().tolist() == [3]

    with npu_emu.emulate():
        ones = spread(torch.zeros(4, 99), Shard(0)).fill_(1)
        assert torch.nn.functional.dropout(ones).full_tensor().unique().tolist() == [0, 2]

    with refused("scales has length 3, expected 1 or 5"):
        npu_emu.quantize(spread(x, Shard(0)), torch.ones(3), axis=0)
    with refused("partial DTensor"):
        npu_emu.fill_(halves, 1)


def sharded_module():
    mesh, module = init_device_mesh("cpu", (2,)), npu_emu.nn.FakeQuantize()
    weight = torch.randn(6, 40)
    for dim, run in itertools.product([0, 1], [module, torch.compile(module, fullgraph=True)]):
        sharded = distribute_tensor(weight, mesh, [Shard(dim)]).requires_grad_()
        faked = run(sharded)
        (faked * faked).sum().backward()
        assert_same(faked.full_tensor(), module(weight))
        assert_same(sharded.grad.full_tensor(), 2 * module(weight))


if __name__ == "__main__":
    dist.init_process_group("gloo")
    for scenario in sys.argv[1:]:
        torch.manual_seed(0)
        globals()[scenario]()
        dist.barrier()
        sys.stdout.write(f"{scenario}\n")
    dist.destroy_process_group()
