import contextlib
import inspect
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import npu_emu
from helpers import assert_same, refused
from npu_emu import torch_npu
from opinfo import every_op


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
@every_op()
def test_verdicts_are_those_of_real_calls(info, mode):
    call = info.make()
    report = npu_emu.check(mode()(info.run), call)
    messages = {}
    for product in npu_emu.PRODUCTS:
        try:
            npu_emu.product(product)(info.run)(call)
        except RuntimeError as error:
            messages[product] = str(error)
    assert {refusal.product: refusal.message for refusal in report.refusals[::-1]} == messages
    # Where a product lacks the operator, the report names its plain form.
    reasons = [why for one in report.findings for why in one.reasons.values()]
    assert all(why.advice for why in reasons if "lacks this operator" in why.message)


def test_a_call_that_no_product_accepts_ends_the_run():
    def run():
        with contextlib.suppress(Exception):
            torch.dropout(torch.ones(3).double(), 0.5, True)
        pytest.fail("the run went on")

    report = npu_emu.check(run)
    assert not any(map(report.ok, npu_emu.PRODUCTS))
    assert f"test_check.py:{here(-5).rpartition(':')[2]}, because no product accepts" in str(report)


def test_an_outer_check_counts_the_call_that_ended_an_inner_one():
    outer = npu_emu.check(npu_emu.check, torch.dropout, torch.ones(3).double(), 0.5, True)
    assert not any(map(outer.ok, npu_emu.PRODUCTS))


def test_other_errors_pass_through():
    with refused("division", error=ZeroDivisionError):
        npu_emu.check(lambda: 1 / 0)
    with refused("must be a dense"):
        npu_emu.check(npu_emu.quantize, torch.ones(2).to_sparse(), torch.ones(1))
    assert torch.dropout(torch.ones(1).double(), 0.5, True).dtype == torch.float64


def test_the_report_says_what_it_covered():
    empty = npu_emu.check(torch.ones, 2)
    assert (empty.ok("a2"), empty.verdict("a2")) == (False, "not judged")
    assert "nothing was judged" in str(empty)
    report = str(npu_emu.check(torch.ones(2).fill_, 1))
    assert "on CPU tensors, only these are judged" in report
    assert "atlas_a2: ok; calls judged: 1," in report


def test_a_finding_is_data():
    (finding,) = npu_emu.check(torch.ones(2).bfloat16().fill_, 1).findings
    reason = finding.reasons["atlas_training"]
    assert (reason.argument, reason.dtype) == ("self", "bfloat16")
    assert reason.message.startswith(f"{reason.complaint} Emulating atlas_training;")
    assert reason.cause.endswith("Tensor self not implemented for DT_BFLOAT16.")


def test_the_report_does_not_grow_with_the_steps():
    def train(steps):
        for step in range(steps):
            torch.ones(3, dtype=torch.bfloat16).fill_(step)
            npu_emu.dropout_gen_mask([9], 0.5, seed=step)

    # Both runs' counts take two bytes.
    short, long = (pickle.dumps(npu_emu.check(train, steps)) for steps in (300, 3000))
    assert len(short) == len(long)


def test_findings_calls_and_repr():
    def decode():
        for length in range(1, 30):
            torch_npu.npu_dynamic_quant(torch.ones(1, length, dtype=torch.bfloat16))

    line = here(-2).rpartition(":")[2]
    report = npu_emu.check(decode)
    (finding,) = report.findings
    assert (finding.kind, finding.operator, finding.count) == ("refused", "npu_dynamic_quant", 29)
    assert (finding.products, finding.function) == (list(npu_emu.PRODUCTS[3:]), "decode")
    assert report.calls == {"judged": 29, "unchecked": 0}
    assert repr(report) == (
        "<Report of 29 calls; atlas_a2, atlas_a3, atlas_a5: ok; atlas_inference, atlas_training: "
        f"npu_dynamic_quant(bfloat16) refused at test_check.py:{line}>"
    )
    assert "npu-emu on" in str(report)


def verdicts(report):
    return [report.ok(product) for product in npu_emu.PRODUCTS]


ONLY_A2 = [True, True, True, False, False]


def only_on_a2(x):
    return torch_npu.npu_dynamic_quant(x.bfloat16())[0]


def dropout_only_on_a2(x):
    return torch.nn.functional.dropout(x.bfloat16()).char()


def in_a_custom_operator(function, x):
    name = f"test_check::{function.__name__}"
    torch.library.custom_op(name, function, mutates_args=(), schema="(Tensor x) -> Tensor")(x)


def in_cond(function, x):
    torch.cond(x.sum() > 0, function, lambda x: x.char(), (x,))


def nested(function, x):
    assert verdicts(npu_emu.check(function, x)) == ONLY_A2


@pytest.mark.parametrize("function", [only_on_a2, dropout_only_on_a2])
@pytest.mark.parametrize("hidden", [in_a_custom_operator, in_cond, nested])
def test_hidden_calls_are_seen(hidden, function, fresh_compiler):
    if function is dropout_only_on_a2 and not hasattr(torch.overrides, "redispatch_function"):
        pytest.skip("this torch cannot keep a function mode alive there")
    assert verdicts(npu_emu.check(hidden, function, torch.ones(2, 32))) == ONLY_A2


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_the_end_of_a_run_crosses_torchscript():
    traced = torch.jit.trace(lambda x: torch_npu.npu_dynamic_quant(x), torch.ones(2, 32).half())
    assert "no product accepts it" in str(npu_emu.check(traced, torch.ones(2, 32)))


def test_concurrent_checks_hear_only_their_own_calls():
    together = threading.Barrier(2, timeout=60)

    def work(dtype):
        together.wait()
        torch.ones(2, dtype=dtype).fill_(1)
        together.wait()

    with ThreadPoolExecutor(2) as pool:
        reports = pool.map(lambda dtype: npu_emu.check(work, dtype), [torch.bfloat16, torch.half])
    assert list(map(verdicts, reports)) == [ONLY_A2, [True] * 5]


def test_a_refusal_that_depends_on_values():
    def run(zero_point):
        ones = torch.ones(1)
        npu_emu.quantize_per_channel(ones, ones, torch.tensor([zero_point]), 0, torch.int8)

    assert npu_emu.check(run, 2**31 - 1).ok("a2")
    assert not npu_emu.check(run, 2**31).ok("a2")


def test_what_is_not_emulated_is_neither_ok_nor_refused():
    x = torch.ones(2, 32).half()
    report = npu_emu.check(torch_npu.npu_dynamic_quant, x, quant_mode="pertensor")
    assert not report.ok("a2")
    assert "atlas_a2" not in [refusal.product for refusal in report.refusals]
    assert "quant_mode is not emulated" in str(report)


def test_an_interrupt_leaves_nothing_behind(fresh_compiler):
    def interrupted():
        npu_emu.product("310p").__enter__()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        npu_emu.check(interrupted)
    assert npu_emu.get_product() == "atlas_a2"
    assert torch.compile(lambda x: x + torch.compiler.is_compiling(), backend="eager")(
        torch.zeros(1)
    )
    with npu_emu.product("310p"), refused("Emulating atlas_inference"):
        only_on_a2(torch.ones(2, 32))


def test_a_forked_child_raises_its_refusals():
    def run():
        if (child := os.fork()) == 0:
            try:
                npu_emu.fill_(torch.empty(1, dtype=torch.bfloat16), 1)
            except RuntimeError:
                os._exit(7)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

    with npu_emu.product("310p"):
        npu_emu.check(run)
