"""Memory, views and the ways in which a device can be wrong without an error."""

import copy
import io
import multiprocessing
import pickle
import threading
from copy import deepcopy
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
import torch_npu
from torch import nn
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import HeapUse, assert_all_same, assert_same, refused
from opinfo import every_op
from opinfo.info import tensors_in


def test_moving_a_module_keeps_ties_and_optimizers():
    model = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))
    model[1].weight = model[0].weight
    optimizer, before = torch.optim.SGD(model.parameters(), lr=1), model[0].weight.clone()
    model.to("npu")
    assert model[1].weight is model[0].weight
    model(torch.ones(3).npu()).sum().backward()
    optimizer.step()
    assert not torch.equal(model.cpu()[0].weight, before)


def test_the_product_reaches_the_thread_of_backward():
    x, threads = torch.ones(2, dtype=torch.bfloat16).npu().requires_grad_(), []
    y = x * x
    y.register_hook(lambda _: threads.append(threading.get_ident()))
    with (
        torch.autograd.set_multithreading_enabled(True),
        npu_emu.product("310p"),
        pytest.raises(RuntimeError, match="Emulating atlas_inference"),
    ):
        y.backward(x.detach())
    assert threads not in ([], [threading.get_ident()])


def test_a_composite_that_is_judged_whole_keeps_its_gradient():
    x = torch.eye(2).npu().requires_grad_()
    torch.matmul(x, x).sum().backward()
    assert x.grad.tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_mask(reentrant):
    x = torch.ones(999).npu().requires_grad_()
    y = checkpoint(nn.Dropout(), x, use_reentrant=reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, y)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: nn.functional.dropout(torch.ones(99).npu()),
        lambda: torch.randn(99, device="npu"),
        lambda: torch.randperm(99, device="npu"),
        lambda: torch.ones(99).npu().multinomial(9),
        lambda: torch_npu.npu_dropout_gen_mask([99], 0.5),
    ],
)
def test_random_numbers_come_from_the_card_and_follow_the_seed(draw):
    torch.manual_seed(5)
    host_state = torch.get_rng_state()
    first, second = draw(), draw()
    assert first.is_npu
    assert torch.equal(torch.get_rng_state(), host_state)
    assert not torch.equal(first, second)
    torch.manual_seed(5)
    assert torch.equal(draw(), first)


def test_foreach_moves_the_version():
    x = torch.ones(2).npu().requires_grad_()
    y = x.exp()
    with torch.no_grad():
        torch._foreach_mul_([y], 2)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.sum().backward()


def test_views_out_and_overlap():
    x = torch.arange(6.0).npu()
    x.view(2, 3).t()[1].mul_(10)
    assert x.tolist() == [0, 10, 2, 3, 40, 5]
    out = torch.empty(0, device="npu")
    view = out[:]
    assert torch.add(x, 1, out=out) is out
    assert (out.tolist(), view.untyped_storage().nbytes()) == ([1, 11, 3, 4, 41, 6], 24)
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].add_(x[:-1])
    assert x.resize_(8)[:6].tolist() == [0, 10, 2, 3, 40, 5]
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="storage"):
        x.exp()


def test_a_storage_that_was_shrunk():
    x = torch.ones(2**20).npu()
    x.untyped_storage().resize_(4)
    with pytest.raises(RuntimeError, match="storage"):
        x.exp()


def test_lazy_and_zero_tensors():
    z = torch.tensor([1 + 2j]).npu()
    assert (z.conj().cpu().tolist(), z.conj().imag.cpu().tolist()) == ([1 - 2j], [-2])
    x = torch.ones(2).npu().requires_grad_()
    (gradient,) = torch.autograd.grad(x.sgn().sum(), x)
    assert gradient.cpu().tolist() == [0, 0]
    assert torch._lazy_clone(x).tolist() == [1, 1]


def test_torch_func():
    x = torch.randn(3, 4)
    per_sample = torch.vmap(torch.func.grad(lambda row: (row @ row).sin()))
    assert_same(per_sample(x.npu()).cpu(), per_sample(x))


@pytest.mark.filterwarnings("ignore")
def test_a_traced_convolution_stays_on_the_device():
    model, x = (
        nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2)).npu().eval(),
        torch.randn(1, 1, 2, 2).npu(),
    )
    assert torch.equal(torch.jit.trace(model, x)(x + 1), model(x + 1))


def test_saving_and_copying():
    x, file = torch.arange(6.0).to("npu:1")[2:], io.BytesIO()
    torch.save(x, file)
    file.seek(0)
    for twin in torch.load(file), copy.deepcopy(x):
        assert (twin.device, twin.tolist()) == (x.device, [2, 3, 4, 5])


def test_pinned_memory_and_workers():
    loader = torch.utils.data.DataLoader(torch.arange(4.0), num_workers=1, pin_memory=True)
    batches = list(loader)
    assert all(batch.is_pinned() for batch in batches)
    assert not torch.ones(1).is_pinned()
    assert torch.cat([batch.to("npu", non_blocking=True) for batch in batches]).sum() == 6


def test_a_forked_child_may_not_use_the_device():
    x, context = torch.ones(1).npu(), multiprocessing.get_context("fork")
    messages = context.SimpleQueue()

    def child():
        with pytest.raises(RuntimeError) as caught:
            x.exp()
        messages.put(str(caught.value))

    process = context.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    assert "Cannot re-initialize NPU in forked subprocess" in messages.get()


def test_each_product_has_its_memory():
    with (
        npu_emu.product("910"),
        refused("NPU out of memory. Tried to allocate 33", error=torch.OutOfMemoryError),
    ):
        torch.empty(33 << 30, dtype=torch.uint8, device="npu")


def test_memory_is_flat_over_ten_thousand_steps():
    model, x = nn.Sequential(nn.Linear(4, 4), nn.Dropout()).npu(), torch.ones(2, 4).npu()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

    def in_use_after(steps):
        for _ in range(steps):
            model(x).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        return torch.npu.memory_allocated(), HeapUse.now()

    (device_before, host_before), (device, host) = in_use_after(100), in_use_after(10_000)
    assert device <= device_before
    assert host - host_before < 100_000


def test_formats():
    x = torch.ones(16, 16).npu()
    formats = [torch_npu.get_npu_format(torch.ones([1] * rank).npu() + 1) for rank in (2, 4, 5)]
    assert formats == [2, 0, 30]
    assert torch_npu.npu_format_cast(x, 2) is x
    with npu_emu.product("310p"):
        marked = torch_npu.npu_format_cast(x, 29)
        empty = torch_npu.empty_with_format([2, 2], acl_format=29)
        for tensor in (
            marked,
            marked.t(),
            nn.Parameter(marked),
            empty,
            torch_npu.npu_format_cast(x, marked),
        ):
            assert torch_npu.get_npu_format(tensor) == 29
        assert torch_npu.get_npu_format(x) == 2
        assert torch_npu.npu_format_cast_(x, 29) is x
        assert torch_npu.get_npu_format(x) == 29
    assert torch.equal(marked, x)


@pytest.mark.parametrize("shape", [(), (32,)])
def test_fractal_nz_needs_two_dimensions(shape):
    with npu_emu.product("310p"):
        assert torch_npu.get_npu_format(torch_npu.npu_format_cast(torch.ones(shape).npu(), 29)) == 2


@pytest.mark.parametrize(("rank", "format"), [(2, 29), (4, 2), (4, 0), (2, 2)])
@pytest.mark.parametrize("kind", [torch.Tensor.detach, nn.Parameter])
def test_copies_keep_a_format(rank, format, kind, tmp_path):
    x = kind(torch_npu.npu_format_cast(torch.randn([4] * rank).npu(), format))
    torch.save(x, tmp_path / "x.pt")
    assert_same(torch.load(tmp_path / "x.pt", map_location="cpu"), x.cpu())
    with npu_emu.product("310p"):
        for twin in deepcopy(x), torch.load(tmp_path / "x.pt"), pickle.loads(pickle.dumps(x)):
            assert torch_npu.get_npu_format(twin) == format
            assert torch.equal(twin, x)


def test_a_deep_copy_of_a_row_keeps_the_format():
    x = torch_npu.npu_format_cast(torch.ones(4, 4).npu(), 29)
    with npu_emu.product("310p"):
        assert [*map(torch_npu.get_npu_format, deepcopy([x, x[0]]))] == [29, 29]


def test_what_another_library_keeps_is_copied():
    table = torch.arange(3.0)
    kept = torch.library.custom_op(
        "kept::table",
        lambda x: table,
        mutates_args=(),
        device_types="cpu",
        schema="(Tensor x) -> Tensor",
    )
    assert kept(torch.ones(3).npu()).add_(100).tolist() == [100, 101, 102]
    assert_same(table, torch.arange(3.0))


def test_a_quantized_tensor_keeps_its_scales():
    arguments = torch.ones(1, 1).npu(), torch.ones(1).npu(), torch.zeros(1).long().npu()
    q = torch.quantize_per_channel(*arguments, 0, torch.qint8)
    q.q_per_channel_scales().mul_(2)
    assert q.dequantize().tolist() == [[1]]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8, torch.bool, torch.complex64])
def test_deterministic_mode_fills_new_memory(dtype):
    def made_on(device):
        x = torch.empty(3, dtype=dtype, device=device)
        return [y.cpu() for y in (x, x.new_empty_strided([2], [1]), torch.empty_like(x).resize_(9))]

    torch.use_deterministic_algorithms(True)
    try:
        with npu_emu.product("310p"):
            assert_all_same(made_on("npu"), made_on("cpu"))
    finally:
        torch.use_deterministic_algorithms(False)


def test_sharing_with_another_process_is_not_emulated():
    with pytest.raises(NotImplementedError, match="another process is not emulated"):
        ForkingPickler.dumps(torch.ones(2).npu())
    assert ForkingPickler.loads(ForkingPickler.dumps(torch.ones(2))).is_shared()


@every_op(lambda info: tensors_in(info.make()))
def test_our_operators_take_npu_tensors(info):
    results = info.run(tree_map_only(torch.Tensor, torch.Tensor.npu, info.make()))
    for actual, expected in zip(results, info.run(info.make()), strict=True):
        assert actual.is_npu
        assert_same(actual.cpu(), expected)
