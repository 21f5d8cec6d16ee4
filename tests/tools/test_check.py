import contextlib
import inspect
import pickle

import pytest
import torch

import npu_emu
from helpers import assert_same, refused
from samples import SAMPLES


def here(offset=0):
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + offset}"


@pytest.mark.parametrize("running", npu_emu.PRODUCTS)
@pytest.mark.parametrize("compiled", [False, True])
def test_one_run_finds_every_refusal_at_its_own_line(running, compiled, fresh_compiler):
    def step(x, *, scale):
        y = torch.nn.Sequential(torch.nn.Dropout(0.5))(x)
        x.detach().clone().fill_(1)
        npu_emu.quantize(y.half(), scale)
        y.sum().backward()
        assert_same(x.grad, y)

    drop, fill, quantize = here(-6), here(-5), here(-4)
    x = torch.ones(99, dtype=torch.bfloat16, requires_grad=True)
    with npu_emu.product(running):
        report = npu_emu.check(
            torch.compile(step) if compiled else step, x, scale=torch.ones(1).half()
        )
    assert [(r.location, r.op, r.product) for r in report.refusals] == [
        (drop, "dropout_gen_mask", "atlas_inference"),
        (drop, "dropout_do_mask", "atlas_inference"),
        (drop, "dropout_do_mask", "atlas_training"),
        (fill, "fill_", "atlas_inference"),
        (fill, "fill_", "atlas_training"),
        (quantize, "quantize", "atlas_training"),
    ]
    assert all(f"Emulating {refusal.product};" in refusal.message for refusal in report.refusals)
    assert [report.ok(name) for name in ("910b", "a3", "310p", "910")] == [True, True, False, False]
    assert x.grad is not None


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_verdicts_are_those_of_real_calls(sample, mode):
    arguments, keywords = sample.make()
    report = npu_emu.check(mode()(sample.op), *arguments, **keywords)
    messages = {}
    for product in npu_emu.PRODUCTS:
        try:
            npu_emu.product(product)(sample.op)(*arguments, **keywords)
        except RuntimeError as error:
            messages[product] = str(error)
    assert {refusal.product: refusal.message for refusal in report.refusals} == messages


def test_a_call_that_no_product_accepts_ends_the_run():
    def run():
        with contextlib.suppress(Exception):
            torch.dropout(torch.ones(3).double(), 0.5, True)
        pytest.fail("the run went on")

    report = npu_emu.check(run)
    assert not any(map(report.ok, npu_emu.PRODUCTS))
    assert f"test_check.py:{here(-5).rpartition(':')[2]}, because no product accepts" in str(report)


def test_other_errors_pass_through():
    with refused("division", error=ZeroDivisionError):
        npu_emu.check(lambda: 1 / 0)
    with refused("must be a dense"):
        npu_emu.check(npu_emu.quantize, torch.ones(2).to_sparse(), torch.ones(1))
    assert torch.dropout(torch.ones(1).double(), 0.5, True).dtype == torch.float64


def test_the_report_says_what_it_covered():
    assert "nothing was checked" in str(npu_emu.check(torch.ones, 2))
    assert "Covered: fill_. Every other" in str(npu_emu.check(torch.ones(2).fill_, 1))


def test_the_report_does_not_grow_with_the_steps():
    def train(steps):
        for step in range(steps):
            torch.ones(3, dtype=torch.bfloat16).fill_(step)
            npu_emu.dropout_gen_mask([9], 0.5, seed=step)

    short, long = (pickle.dumps(npu_emu.check(train, steps)) for steps in (2, 300))
    assert len(short) == len(long)
