"""The matmuls with collectives. Each rank is a thread with a card and an hccl group of its own."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch_npu
from torch import bfloat16, float16, int8
from torch.utils._pytree import tree_map_only

import npu_emu
from helpers import assert_all_same, products_that_take, random_values, refused
from opinfo.fused import assert_close, normal
from opinfo.info import A2, tensors_in

NAMES = (f"thread{number}" for number in itertools.count())


def groups_of(size):
    """The name of each rank's end of one group."""
    store, names = dist.HashStore(), [next(NAMES) for _ in range(size)]

    def join(rank):
        options = dist.ProcessGroupGloo._Options()
        options._devices = [dist.ProcessGroupGloo.create_device(hostname="127.0.0.1")]
        options._timeout = timedelta(seconds=60)
        gloo = dist.ProcessGroupGloo(store, rank, size, options)
        backend = torch_npu._C._distributed_c10d.ProcessGroupHCCL(gloo, f"group_name_{names[rank]}")
        group = dist.ProcessGroup(store, rank, size)
        group._register_backend(torch.device("npu"), dist.ProcessGroup.BackendType.CUSTOM, backend)
        torch._C._distributed_c10d._register_process_group(names[rank], group)
        return group, backend

    with ThreadPoolExecutor(size) as pool:
        ends = list(pool.map(join, range(size)))
    yield [backend.get_hccl_comm_name(rank) for rank, (_, backend) in enumerate(ends)]
    for name in names:
        torch._C._distributed_c10d._unregister_process_group(name)


@pytest.fixture(scope="module")
def two():
    yield from groups_of(2)


@pytest.fixture(scope="module")
def eight():
    yield from groups_of(8)


def replayed(function):
    def run(**call):
        graph, x = torch.npu.NPUGraph(), tensors_in(call)[0]
        values = x.clone()
        x.zero_()
        with torch.npu.graph(graph):
            results = function(**call)
        x.copy_(values)
        graph.replay()
        return results

    return run


def on_every_rank(function, hcoms, calls):
    """Each rank's results, which a replay and a compiled call must repeat."""

    def work(form, rank):
        torch.npu.set_device(rank)
        results = form(
            **tree_map_only(torch.Tensor, torch.Tensor.npu, calls[rank]), hcom=hcoms[rank]
        )
        return tree_map_only(torch.Tensor, torch.Tensor.cpu, results)

    torch.compiler.reset()
    compiled = torch.compile(lambda **call: function(**call), fullgraph=True)
    forms = [function, replayed(function), *[compiled] * (len(hcoms) == 2)]
    with ThreadPoolExecutor(len(hcoms)) as pool:
        eager, *others = (
            list(pool.map(work, [form] * len(hcoms), range(len(hcoms)))) for form in forms
        )
    for other in others:
        assert_all_same(tensors_in(other), tensors_in(eager))
    return eager


def sharded(dtype, **options):
    if dtype != int8:
        return {
            "self": normal(4, 256, dtype=dtype),
            "x2": normal(256, 6, dtype=dtype),
            "world_size": 2,
            **options,
        }
    operands = {"self": random_values((4, 9), int8), "x2": random_values((9, 6), int8)}
    scales = {"x1_scale": torch.rand(4, 1), "x2_scale": torch.rand(1, 6) / 99}
    return operands | scales | {"world_size": 2, "comm_mode": "aiv", **options}


def product_of(rows, weights):
    return (
        rows["self"].double()
        @ weights["x2"].double()
        * rows.get("x1_scale", 1)
        * weights.get("x2_scale", 1)
    )


every_form = pytest.mark.parametrize(
    ("dtype", "options", "result"),
    [
        (float16, {}, float16),
        (bfloat16, {}, bfloat16),
        (int8, {}, bfloat16),
        (int8, {"output_dtype": float16}, float16),
    ],
)


@every_form
@pytest.mark.parametrize("keeps_rows", [False, True])
def test_all_gather(two, dtype, options, result, keeps_rows):
    calls = [sharded(dtype, gather_output=keeps_rows, **options) for _ in two]
    for own, (y, rows) in zip(
        calls, on_every_rank(torch_npu.npu_all_gather_base_mm, two, calls), strict=True
    ):
        assert_close(y, torch.cat([product_of(call, own) for call in calls]).to(result))
        assert rows.tolist() == torch.cat([call["self"] for call in calls]).tolist() * keeps_rows


@every_form
def test_reduce_scatter(two, dtype, options, result):
    calls = [sharded(dtype, **options) for _ in two]
    parts = on_every_rank(torch_npu.npu_mm_reduce_scatter_base, two, calls)
    assert_close(torch.cat(parts), sum(product_of(call, call) for call in calls).to(result))


def test_all_reduce_counts_a_shared_bias_twice(two):
    bias = normal(6) * 9
    calls = [
        {"x1": normal(2, 3, 5), "x2": normal(5, 6), "bias": bias, "x3": normal(2, 3, 6)}
        for _ in two
    ]
    exact = sum(call["x1"].double() @ call["x2"].double() + call["x3"] for call in calls) + 2 * bias
    for y in on_every_rank(torch_npu.npu_mm_all_reduce_base, two, calls):
        assert_close(y, exact.half())


def test_the_ranks_sum_in_float32(two):
    calls = [
        {"x1": torch.tensor([[x, 1.0]]).half(), "x2": torch.ones(2, 1).half()}
        for x in (4096, -4096)
    ]
    assert [y.item() for y in on_every_rank(torch_npu.npu_mm_all_reduce_base, two, calls)] == [2, 2]


@pytest.mark.parametrize("is_transposed", [False, True])
def test_to_the_experts_and_back(eight, is_transposed):
    npu_emu.set_product("a3")
    ranks, experts = range(8), range(2)
    counts = torch.randint(3, (8, 8, 2))  # by sender, owner and expert
    rows = [[[normal(counts[s, o, e], 5) for e in experts] for o in ranks] for s in ranks]
    weights, shared = normal(8, 2, 5, 5), {"mm_x": normal(3, 4), "mm_weight": normal(4, 4)}

    def call(rank, x, sent, received):
        weight = weights[rank].mT.contiguous() if is_transposed else weights[rank]
        lists = {"send_counts": sent.flatten().tolist(), "recv_counts": received.flatten().tolist()}
        return {
            "gmm_x": x,
            "gmm_weight": weight,
            "ep_world_size": 8,
            "trans_gmm_weight": is_transposed,
            **lists,
        }

    options = shared | {"permute_out_flag": True, "trans_mm_weight": is_transposed}
    calls = [
        call(r, torch.cat(tensors_in(rows[r])), counts[r], counts[:, r]) | options for r in ranks
    ]
    arrived = on_every_rank(torch_npu.npu_alltoallv_gmm, eight, calls)
    for owner, (y, local, by_expert) in enumerate(arrived):
        parts = [torch.cat([rows[sender][owner][e] for sender in ranks]) for e in experts]
        assert by_expert.equal(torch.cat(parts))
        assert_close(
            y, torch.cat([parts[e].double() @ weights[owner, e].double() for e in experts]).half()
        )
        weight = shared["mm_weight"].double()
        assert_close(
            local, (shared["mm_x"].double() @ (weight.T if is_transposed else weight)).half()
        )

    calls = [call(r, arrived[r][2], counts[:, r], counts[r]) for r in ranks]
    for sender, (y, local) in enumerate(on_every_rank(torch_npu.npu_gmm_alltoallv, eight, calls)):
        parts = [
            rows[sender][o][e].double() @ weights[o, e].double() for o in ranks for e in experts
        ]
        assert_close(y, torch.cat(parts).half())
        assert local is None


def on_meta(call):
    """No rank waits for another, since a meta tensor is not sent."""
    return tree_map_only(torch.Tensor, lambda x: x.to("meta"), call)


def test_which_products_have_them(two, eight):
    routed = {
        "gmm_x": normal(8, 4),
        "gmm_weight": normal(1, 4, 4),
        "hcom": eight[0],
        "ep_world_size": 8,
    }
    routed |= {"send_counts": [1] * 8, "recv_counts": [1] * 8}
    for function, call, products in (
        (torch_npu.npu_all_gather_base_mm, sharded(float16, hcom=two[0]), A2),
        (torch_npu.npu_mm_reduce_scatter_base, sharded(float16, hcom=two[0]), A2),
        (
            torch_npu.npu_mm_all_reduce_base,
            {"x1": normal(2, 2), "x2": normal(2, 2), "hcom": two[0]},
            ("atlas_a2", "atlas_a5"),
        ),
        (torch_npu.npu_alltoallv_gmm, routed, ("atlas_a3",)),
        (torch_npu.npu_gmm_alltoallv, routed, ("atlas_a3",)),
    ):
        assert (
            products_that_take(lambda function=function, call=call: function(**on_meta(call)))
            == products
        )


@pytest.mark.parametrize("name", ["npu_all_gather_base_mm", "npu_mm_reduce_scatter_base"])
@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("expected the name of an hccl group", {"hcom": "group_name_none"}),
        ("expected that of the group, 2", {"world_size": 4}),
        ("161002.*K is 255", {"self": normal(4, 255), "x2": normal(255, 6)}),
        ("transposed view", {"self": normal(256, 4).t()}),
        ("self is int8", sharded(int8, comm_mode=None)),
        ("comm_mode is 'ccu'", {"comm_mode": "ccu"}),
        ("bias is not emulated", {"bias": normal(6)}),
        ("int64, which is not emulated", sharded(int8, x2_scale=torch.ones(1, 6).long())),
    ],
)
def test_refusals(two, name, message, changes):
    with refused(message):
        getattr(torch_npu, name)(**on_meta(sharded(float16, hcom=two[0]) | changes))
