"""Aliasing, lazy views, threads, forks and sizes at the limits."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_map_only

import npu_emu
from helpers import (
    HeapUse,
    accepts,
    assert_all_same,
    assert_same,
    output_of,
    random_mask,
    random_scales,
    random_values,
    refused,
    run_python,
)
from opinfo import OPINFOS, every_op
from opinfo.info import A2, tensors_in
from reference import core


def results_of(info, transform=lambda tensor: tensor):
    return info.run(tree_map_only(torch.Tensor, transform, info.make()))


@pytest.mark.kernel
@pytest.mark.parametrize("shift", [-40, -1, 0, 1, 40])
def test_out_overlaps_the_input(shift, threads):
    size = 100_000
    for dtype in torch.float32, torch.float16, torch.int8, torch.int32:
        memory = random_values((size + 80,), torch.float32)
        x, mask, scales = memory[40 : size + 40], random_mask(size), random_scales(1)
        out = memory[40 + shift :].view(dtype)[:size]
        if dtype.is_floating_point:
            expected = core.dropout_do_mask(x, mask, 0.5, dtype)
            assert_same(npu_emu.dropout_do_mask(x, mask, 0.5, out=out), expected)
        else:
            expected = core.quantize(x, scales, None, dtype)
            assert_same(npu_emu.quantize(x, scales, None, dtype, out=out), expected)


@pytest.mark.kernel
def test_out_overlaps_the_parameters_or_its_own_transpose():
    x, out = random_values((64, 64), torch.float32), random_values((64, 64), torch.int8)
    expected = core.quantize(x, torch.ones(64), out[0])
    assert_same(npu_emu.quantize(x, torch.ones(64), out[0], out=out), expected)

    mask = x.view(torch.uint8).flatten()[-512:]
    for source in x, x.t():
        expected = core.dropout_do_mask(source, mask, 0.5)
        assert_same(npu_emu.dropout_do_mask(source, mask, 0.5, out=x), expected)


@every_op(on_every_build=True)
def test_lazily_negated_arguments(info):
    def lazy(tensor):
        return tensor if tensor.dtype == torch.bool else (-tensor)._neg_view()

    assert_all_same(results_of(info, lazy), results_of(info))


@pytest.mark.kernel
def test_lazily_conjugated_arguments():
    views = [lambda z: z, torch.conj, torch._neg_view]
    for of_self, of_value in itertools.product(views, views):
        value = of_value(torch.tensor(1 + 2j))
        assert npu_emu.fill_(of_self(torch.zeros(9).cfloat()), value).tolist() == [value.item()] * 9
    z = torch.zeros(3).cfloat()
    npu_emu.fill_(z.conj().imag, 5)
    assert z.tolist() == [-5j] * 3


@every_op()
def test_inference_mode(info):
    with torch.inference_mode():
        actual = results_of(info)
        call = info.make()
    assert_all_same(actual, results_of(info))
    if info.written and not info.name.startswith("_"):
        before = [call[name].clone() for name in info.written]
        with refused("outside inference mode"):
            info.run(call)
        assert_all_same([call[name] for name in info.written], before)


@every_op(lambda info: tensors_in(info.make()) and not info.made_of_aten)
def test_a_tensor_whose_storage_was_freed(info):
    call = info.make()
    tensors_in(call)[0].untyped_storage().resize_(0)
    with refused("reaches outside its storage"):
        info.run(call)


class Subclass(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return super().__torch_dispatch__(func, types, args, kwargs or {})


@every_op(lambda info: tensors_in(info.make()) and not info.made_of_aten)
def test_a_subclass_whose_storage_was_freed(info):
    call = tree_map_only(torch.Tensor, lambda x: x.as_subclass(Subclass), info.make())
    tensors_in(call)[0].untyped_storage().resize_(0)
    with refused("reaches outside its storage"):
        info.run(call)


def has_float_result(info):
    with npu_emu.product(info.products[0]):
        return (
            not info.written and info.run(info.make())[-1 + info.differentiable].is_floating_point()
        )


@every_op(
    lambda info: (
        not info.name.startswith(("_channel", "npu_format", "_npu_format"))
        and has_float_result(info)
    )
)
def test_a_forward_mode_tangent_is_not_dropped(info):
    call = info.make()
    for name, x in call.items():
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            with forward_ad.dual_level(), refused("forward-mode"):
                info.run(call | {name: forward_ad.make_dual(x, torch.ones_like(x))})


def test_many_threads_on_different_products():
    x = random_values((300, 300), torch.float32)
    scales, expected = torch.ones(1), core.quantize(x, torch.ones(1))

    def work(product):
        for _ in range(50):
            assert accepts(product, npu_emu.quantize, x, scales) == (product in A2)
            assert_same(npu_emu.quantize(x, scales), expected)

    with ThreadPoolExecutor(16) as pool:
        assert len(list(pool.map(work, npu_emu.PRODUCTS * 4))) == 4 * len(npu_emu.PRODUCTS)


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        x = torch.full((200_000,), float(index + 1))
        return npu_emu.quantize(npu_emu.dropout(x), torch.ones(1))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_dataloader_workers(start):
    Rows()[0]  # the thread pool is running before the fork
    loader = torch.utils.data.DataLoader(
        Rows(), num_workers=2, multiprocessing_context=start, timeout=120
    )
    rows = torch.cat(list(loader))
    assert [row.unique().tolist() for row in rows] == [[0, 2], [0, 4], [0, 6], [0, 8]]
    assert len((rows != 0).unique(dim=0)) == 4


def test_memory_is_flat_over_a_million_calls():
    calls = [(info.op, *info.split(info.make(2, 8))) for info in OPINFOS if not info.costly]

    def allocated_after(count):
        with npu_emu.product("950"):
            for op, arguments, keywords in itertools.islice(
                itertools.cycle(calls), count * 9 // 10
            ):
                op(*arguments, **keywords)
        op, arguments, keywords = calls[0]
        for product in ["atlas_inference", "atlas_training"] * (count // 20):
            assert not accepts(product, op, *arguments, **keywords)
        return HeapUse.now()

    before = allocated_after(10_000)
    assert allocated_after(1_000_000) - before < 200_000


@every_op(lambda info: info.costly)
def test_memory_is_flat_over_fewer_costly_calls(info):
    call = info.make(2, 8)

    def allocated_after(count):
        for _ in range(count):
            info.op(**call)
        return HeapUse.now()

    before = allocated_after(20)
    assert allocated_after(200) - before < 200 * 64


def test_sizes_that_cannot_be_allocated_are_refused_under_a_memory_cap():
    program = """
import resource, torch, npu_emu
from npu_emu import onert, torch_npu
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**31,) * 2)
one = torch.ones(1)
for size in 2**36, 2**62:
    x = one.expand(size)
    codes = one.char().expand(size)
    tall = one.char().expand(size // 2**15, 1)
    for call in (
        lambda: npu_emu.quantize(x, one, dtype=torch.int32),
        lambda: npu_emu.quantize(x, x, axis=0),
        lambda: npu_emu.dequantize(codes, one),
        lambda: npu_emu.fake_quantize(x, one),
        lambda: npu_emu.dropout(x),
        lambda: npu_emu.dropout_gen_mask([size, 3], 0.5, 0),
        lambda: onert.quantize(x, 1, 0),
        lambda: npu_emu.nnapi.SymmPerChannelQuantParams(0, x),
        lambda: torch_npu.npu_anti_quant(one.int().expand(size), one),
        lambda: torch_npu.npu_dynamic_quant(one.half().expand(1, size)),
        lambda: torch_npu.npu_trans_quant_param(x),
        lambda: torch_npu.npu_quant_matmul(tall, codes[None, :65535], one),
    ):
        try:
            call()
        except RuntimeError as error:
            assert any(word in str(error) for word in ("allocate", "overflow", "at most")), error
            print("refused")
    print(npu_emu.fill_(torch.zeros(1).expand(size), 3)[-1].item())
"""
    assert output_of(run_python("-c", program)).split() == (["refused"] * 12 + ["3.0"]) * 2
