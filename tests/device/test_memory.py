"""What a card is charged, and what that costs the host."""

import gc
import os
from functools import partial

import pytest
import torch
import torch_npu
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import output_of, refused, run_python

attend = functional.scaled_dot_product_attention
HEADS, TOKENS = 4, 512
SCORES = HEADS * TOKENS**2


def kept_by(function, *arguments, **keywords):
    before = torch.npu.memory_allocated()
    result = function(*arguments, **keywords)
    return torch.npu.memory_allocated() - before, result


def heads():
    return torch.randn(1, HEADS, TOKENS, 32).half().npu().requires_grad_()


@pytest.mark.parametrize("dropout", [0, 0.1])
def test_fused_attention_keeps_its_result_two_statistics_and_a_bit_for_a_score(dropout):
    x, start = heads(), torch.npu.memory_allocated()
    kept, y = kept_by(attend, x, x, x, dropout_p=dropout)
    expected = y.nbytes + 2 * HEADS * TOKENS * 8 * 4 + (SCORES // 8 if dropout else 0)
    assert expected <= kept <= expected + 1024

    torch.npu.reset_peak_memory_stats()
    y.sum().backward()
    assert torch.npu.max_memory_allocated() - start < SCORES * 2
    assert torch.npu.memory_allocated() - start == 2 * (x.nbytes + 512)  # y, and the gradient


@pytest.mark.parametrize(("product", "has_mask"), [("a2", True), ("910", False)])
@pytest.mark.parametrize("dropout", [0, 0.1])
def test_unfused_attention_keeps_what_torchs_formula_does(product, has_mask, dropout):
    x, mask = heads(), torch.zeros(TOKENS, TOKENS).half().npu() if has_mask else None
    with npu_emu.product(product):
        formula = kept_by(
            lambda: torch.ops.aten._scaled_dot_product_attention_math(x, x, x, mask, dropout)[0]
        )[0]
        assert kept_by(attend, x, x, x, mask, dropout)[0] == pytest.approx(formula, rel=0.01)
        assert kept_by(checkpoint, attend, x, x, x, mask, dropout, use_reentrant=False)[0] < SCORES
        with torch.no_grad():
            assert kept_by(attend, x, x, x, mask, dropout)[0] < SCORES


def test_a_whole_call_is_not_charged_the_cpus_copies():
    scores = torch.randn(512, 1024).half().npu().requires_grad_()
    targets, start = torch.zeros(512).long().npu(), torch.npu.memory_allocated()
    torch.npu.reset_peak_memory_stats()
    functional.nll_loss(scores, targets)  # in float32 on the CPU
    assert torch.npu.max_memory_allocated() - start <= 1024


LARGE = {
    "product": lambda x: x @ x.t(),
    "mm": lambda x: x.mm(x.t()),
    "broadcast": lambda x: x + x.t(),
    "repeat": lambda x: x.repeat(1, 2**18),
    "gather": lambda x: x.t().index_select(0, x.flatten().long() * 0),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_result_is_charged_before_it_is_computed(name):
    with refused("Tried to allocate 256", error=torch.OutOfMemoryError):
        LARGE[name](torch.ones(2**18, 1, device="npu"))


def test_a_fused_function_is_not_charged_our_temporaries():
    def peak_in_tensors(function):
        torch.npu.reset_peak_memory_stats()
        before = torch.npu.memory_allocated()
        function()
        return round((torch.npu.max_memory_allocated() - before) / x.nbytes)

    x, var, m, v = (torch.ones(512, 512).half().npu() for _ in range(4))
    sums, labels = x.float(), x[0].long()
    numbers = 1, 1, 0.1, 0, 0.9, 0.99, 1e-3
    adam_w = partial(torch_npu.npu_apply_adam_w, *numbers, x, None, None, None, out=(var, m, v))
    assert peak_in_tensors(adam_w) == 0
    assert peak_in_tensors(lambda: torch_npu._npu_matmul_add_fp32(x, x, sums)) == 0
    assert peak_in_tensors(lambda: torch_npu._npu_dropout(x, 0.5)) == 1
    x.requires_grad_()
    # The log-softmax is freed before the gradient is made.
    assert peak_in_tensors(lambda: torch_npu.npu_cross_entropy_loss(x, labels)[0].backward()) == 1


@pytest.fixture
def no_garbage_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_garbage_collector")
@pytest.mark.parametrize("reentrant", [None, True, False])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_judging_does_not_keep_the_tensors_of_a_finished_step(dtype, reentrant):
    """Otherwise the peak grows with the steps, until Python happens to collect its garbage."""
    model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Dropout()).to("npu", dtype)
    run = model if reentrant is None else partial(checkpoint, model, use_reentrant=reentrant)
    kept = []

    def step():
        x = torch.ones(4096, 64, dtype=dtype, device="npu", requires_grad=True)
        run(x).sum().backward()
        model.zero_grad()

    npu_emu.check(lambda: kept.extend(kept_by(step)[0] for _ in range(3)))
    assert kept == [0, 0, 0]


def test_a_large_block_costs_the_host_nothing():
    size = 2 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    source = f"""if True:
        import pytest, torch
        from helpers import peak_of_host_memory
        peak = lambda: peak_of_host_memory() >> 20
        torch.zeros(8, device="npu")
        before = peak()
        cache = torch.zeros({size}, dtype=torch.int8, device="npu")
        cache[::{size // 64}] = 1
        assert cache[-8:].tolist() == [0] * 8
        assert cache.fill_(0)[0].item() == 0
        with pytest.raises(RuntimeError, match="does not fit the host"):
            cache.fill_(1)
        print(peak() - before)
    """
    assert int(output_of(run_python("-c", source, NPU_EMU_MEMORY=str(2 * size)))) < 64


@pytest.mark.parametrize("zero", [torch.Tensor.zero_, lambda x: x.fill_(0)])
def test_zeroing_many_pages_stays_inside_the_tensor(zero):
    x = torch.ones(2**21 + 77).npu()
    zero(x[5:-9])
    assert (x[:5].sum().item(), x[-9:].sum().item(), x.count_nonzero().item()) == (5, 9, 14)
    assert x.fill_(-0.0).cpu().signbit().all()
