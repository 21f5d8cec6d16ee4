"""What a report says of calls on npu tensors, and that its advice works."""

import dataclasses
import importlib
import re

import pytest
import torch
import torch_npu
from torch import nn
from torch.nn import functional

import npu_emu
from opinfo.info import A2, BEFORE_A5

OLD_CARDS = ["atlas_inference", "atlas_training"]


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype).npu()


def text_of(function, *arguments):
    return " ".join(str(npu_emu.check(function, *arguments)).split())


def products_by_kind(function, *arguments):
    return {one.kind: one.products for one in npu_emu.check(function, *arguments).findings}


def test_check_judges_npu_tensors():
    layer = torch.nn.Sequential(torch.nn.Linear(4, 4)).bfloat16().npu()
    report = npu_emu.check(lambda: layer(torch.ones(2, 4).bfloat16().npu()).sum().backward())
    assert [one for one in npu_emu.PRODUCTS if not report.ok(one)] == OLD_CARDS
    assert (report.findings[0].module, report.findings[0].products) == ("0", OLD_CARDS)
    assert report.calls["judged"] >= len(report.findings) > 2
    assert str(report).count("Refused on") == 1
    assert "refused at test_findings.py" in repr(report)


def test_the_operators_without_a_rule_are_named():
    def run(x):
        x.var(), x.var(), x.cumsum(0), x.exp()
        x.clone(), x.t().contiguous(), x.cpu(), x[0, 0].item(), x[:0].exp()

    text = text_of(run, ones(2, 2))
    assert "atlas_inference and atlas_training: var (2) and cumsum (1)." in text
    assert "without a rule: 3;" in text


def test_a_call_in_doubt_is_not_counted_as_judged():
    report = npu_emu.check(torch.tanh, ones(2, dtype=torch.float64))
    assert (report.verdict("310p"), report.ok("310p")) == ("in doubt", True)
    assert "lets through); calls judged: 0, without a rule: 0;" in str(report)


def test_float8_may_be_moved_but_is_not_emulated():
    x = torch.ones(2).to(torch.float8_e4m3fn)
    assert products_by_kind(lambda: x.npu().clone().view(torch.uint8).cpu()) == {}
    assert (
        npu_emu.check(torch.index_select, x.npu(), 0, torch.tensor([0]).npu()).verdict("a2")
        == "not emulated"
    )


@pytest.mark.parametrize(
    "look",
    [
        lambda: torch_npu.crop_and_resize,
        lambda: torch.ops.npu.crop_and_resize,
        lambda: torch.npu.stress_detect,
        lambda: torch_npu.optim.NpuFusedLamb,
        lambda: importlib.import_module("torch_npu.contrib.module"),
        lambda: importlib.import_module("torch_npu.testing"),
    ],
)
def test_a_real_name_that_we_lack_is_a_doubt(look):
    def run():
        ones(2).exp()
        with pytest.raises((AttributeError, ImportError)):
            look()

    assert "atlas_a2: in doubt (1 name that a card has and npu_emu lacks)" in text_of(run)


def test_a_typo_changes_no_verdict():
    def run():
        ones(2).exp()
        for name in "npu_swigl", "cudnn", "__wrapped__":
            assert not hasattr(torch_npu, name)

    report = npu_emu.check(run)
    assert [(one.kind, one.operator) for one in report.findings] == [("unknown_name", "npu_swigl")]
    assert report.verdict("a2") == "ok"


@pytest.mark.filterwarnings("ignore:A stacked LSTM")
def test_other_numbers():
    x, every = ones(1, 4, 4), list(npu_emu.PRODUCTS)
    assert products_by_kind(functional.gelu, x) == {"numbers": [*BEFORE_A5, *OLD_CARDS]}
    assert products_by_kind(lambda: functional.gelu(x, approximate="tanh")) == {}
    assert (
        products_by_kind(nn.LSTM(4, 4, 2, dropout=0.5).npu().half(), x.half())["numbers"] == every
    )
    for call in nn.Linear(4, 4).npu(), nn.Conv1d(4, 4, 1).npu(), x.matmul:
        assert products_by_kind(call, x) == {"numbers": OLD_CARDS}
    with npu_emu.product("310p"):  # its attention widens float16 inside
        assert products_by_kind(functional.scaled_dot_product_attention, *[x.half()] * 3) == {}
    assert npu_emu.check(functional.gelu, x).verdict("a2") == "ok"


def test_unfused_attention():
    def attend(shape, mask):
        return products_by_kind(
            functional.scaled_dot_product_attention, *[ones(*shape).half()] * 3, mask
        )

    assert attend((1, 2, 4, 8), ones(4, 4).half()) == {"unfused": list(A2)}
    assert attend((1, 2, 4, 8), ones(4, 4).bool()) == {}
    assert attend((2, 4, 8), ones(4, 4).half()) == {}  # no mask would make it fuse


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda x: x @ x, torch.float64),
        (lambda x: x @ x, torch.int64),
        (torch_npu.npu_dynamic_quant, torch.float32),
    ],
)
def test_the_advised_dtype_is_taken(call, dtype):
    def refusals(x):
        findings = npu_emu.check(call, x).findings
        return [one for one in findings if one.fails and "atlas_a2" in one.products]

    (finding,) = refusals(ones(32, 32, dtype=dtype))
    advised = getattr(torch, re.match(r"Use (\w+)", finding.reasons["atlas_a2"].advice)[1])
    assert refusals(ones(32, 32, dtype=advised)) == []


def test_one_setting_is_one_cause():
    def attend():
        x = ones(1, 2, 16, 16).half().requires_grad_()
        torch_npu.npu_fusion_attention(x, x, x, 2, "BNSD")[0].sum().backward()

    text = text_of(attend)
    assert "atlas_inference: REFUSED (1 cause)" in text
    assert 'attn_implementation="sdpa"' in text
    assert "use float16" in text_of(lambda x: x.fill_(1).sqrt(), ones(2, dtype=torch.bfloat16))


def test_a_numbered_module_has_its_parent_and_control_characters_are_text():
    x = ones(2, dtype=torch.bfloat16)
    assert "in Sequential.0 (ReLU)" in text_of(nn.Sequential(nn.ReLU()), x)
    model = nn.Sequential()
    model.add_module("a\x1b[2J\r\u202e", nn.ReLU())
    assert r"in a\x1b[2J\r\u202e (ReLU)" in text_of(model, x)


def test_code_without_a_file_is_placed_at_its_caller():
    x = ones(2, dtype=torch.bfloat16)
    made = dataclasses.make_dataclass(
        "A", [("y", object, dataclasses.field(default_factory=x.exp))]
    )
    for function in made, lambda: exec("x.exp()", {"x": x}):
        (refusal, _) = npu_emu.check(function).refusals
        assert refusal.location.startswith(__file__)
