"""The rules are reached, at the level that the program calls, and only there."""

import warnings

import pytest
import torch
from torch import bfloat16, float16, float32, float64, int8, int16, int32, nn
from torch.nn import functional

import npu_emu
from helpers import accepts, assert_same, refused, run_python
from npu_emu import _C


def ones(*shape, dtype=float32, device="npu"):
    return torch.ones(shape, dtype=dtype).to(device)


@pytest.fixture
def without_jit():
    """An option cannot be unset, so this leaves each product's default as far as tests can see."""
    torch.npu.set_compile_mode(jit_compile=False)
    yield
    torch.npu.set_compile_mode(jit_compile=True)


def test_a_refusal_word_for_word():
    x = ones(2, 2, dtype=bfloat16)
    with npu_emu.product("310p"), refused("aclnnMm") as caught:
        x.mm(x)
    assert str(caught.value) == (
        "call aclnnMm failed, error code is 161002 (EZ1001): Tensor matA not implemented for "
        "DT_BFLOAT16, should be in dtype support list [DT_FLOAT,DT_FLOAT16,]. Emulating "
        "atlas_inference; atlas_a2, atlas_a3 and atlas_a5 accept bfloat16 here. This card has no "
        "bfloat16: use float16. To train, keep float32 weights, and use "
        "autocast(dtype=torch.float16) with a GradScaler."
    )


def unary_operators():
    for name in dir(torch.Tensor):
        overload = getattr(getattr(torch.ops.aten, name, None), "default", None)
        if overload is not None and [a.name for a in overload._schema.arguments] == ["self"]:
            rows = _C.aten_rows(f"{name}.default")
            if rows and "?" not in rows[0].values() and not _C.falls_back(name):
                yield name, overload


@pytest.mark.filterwarnings("ignore")
def test_every_unary_row_is_reached(without_jit):
    """The operators refuse just what supported_dtypes leaves out."""
    dtypes = [float32, bfloat16, float64, int8, int16, torch.int64, torch.bool, torch.complex64]
    operators = dict(unary_operators())
    assert len(operators) > 80
    for name, op in operators.items():
        for product in npu_emu.PRODUCTS:
            supported = npu_emu.supported_dtypes(f"aten::{name}", "self", product)
            for dtype in dtypes:
                x, message = torch.eye(2).to(dtype).npu(), ""
                try:
                    with npu_emu.product(product):
                        op(x)
                except RuntimeError as error:
                    message = str(error)
                assert ("161002" in message) == (dtype not in supported), (name, product, dtype)


def test_supported_dtypes():
    assert npu_emu.supported_dtypes("aten::mm", "self", "310p") == {float16, float32}
    assert bfloat16 not in npu_emu.supported_dtypes("aten::add.Tensor", "self", "910")
    for op, argument in ("aten::add.Tensor", "other"), ("aten::mm", "x"), ("aten::view", "self"):
        with pytest.raises(ValueError, match="unchecked"):
            npu_emu.supported_dtypes(op, argument, "310p")


def test_rank_and_promoted_dtypes():
    with refused(r"aclnnAdd failed.*The self tensor cannot be larger than 8 dimensions"):
        ones(1).view([1] * 9) + 1
    small = ones(2, dtype=int8)
    assert not accepts("a2", torch.remainder, small, small)
    assert accepts("a2", torch.remainder, small, ones(2, dtype=int32))


def test_what_is_not_judged():
    with npu_emu.product("310p"):
        assert (ones(2) * torch.tensor(2, dtype=bfloat16)).tolist() == [2, 2]
        assert ones(0, 3, dtype=bfloat16).exp().shape == (0, 3)
        assert ones(3, dtype=bfloat16, device="cpu").exp().dtype == bfloat16


INDEX = torch.tensor([0, 0])
COMPUTING = {
    "layer_norm": lambda x: functional.layer_norm(x, (2,)),
    "sigmoid": torch.sigmoid,
    "cumsum": lambda x: x.cumsum(0),
    "mse_loss": lambda x: functional.mse_loss(x, x),
    "0-D": lambda x: x[0, 0].exp(),
    "0-D cast": lambda x: x[0, 0].float(),
    "promoted": lambda x: ones(2) + x,
    "without a row": lambda x: x.var(),
    "by its dtype": lambda x: ones(2).sum(dtype=x.dtype),
    "accumulating": lambda x: x.index_put_([INDEX], x.clone(), accumulate=True),
    "dropout": functional.dropout,
    "attention": lambda x: functional.scaled_dot_product_attention(x, x, x),
}


@pytest.mark.parametrize("name", COMPUTING)
def test_the_older_cards_compute_nothing_in_bfloat16(name):
    report = npu_emu.check(COMPUTING[name], ones(2, 2, dtype=bfloat16))
    assert {one.product for one in report.refusals} == {"atlas_inference", "atlas_training"}


def test_moving_bfloat16_follows_its_row():
    x = ones(2, 2, dtype=bfloat16)
    with npu_emu.product("310p"):
        assert torch.where(ones(2, dtype=torch.bool), x.t().clone(), x).tolist() == x.tolist()


@pytest.mark.parametrize("dtype", [float32, float16, torch.int64])
def test_a_name_lends_no_row_to_another_meaning(dtype):
    assert torch.where(torch.tensor([0, 2, 0, 3], dtype=dtype).npu())[0].tolist() == [1, 3]
    assert functional.adaptive_avg_pool2d(ones(1, 2, 2, dtype=float64), 1).item() == 1
    with refused("aclnnAdaptiveAvgPool2d"):
        functional.adaptive_avg_pool2d(ones(1, 2, 2, dtype=float64), 2)


@pytest.mark.parametrize("dtype", [float16, float32])
def test_dropout_is_in_doubt_on_310p(dtype):
    x = ones(1, 4, 8, dtype=dtype).requires_grad_()
    attend = functional.scaled_dot_product_attention
    for step in lambda: functional.dropout(x), lambda: attend(x, x, x, dropout_p=0.5):
        with npu_emu.product("310p"):
            step().sum().backward()
        report = npu_emu.check(step)
        assert report.ok("310p")
        assert "In doubt on atlas_inference" in str(report)
        assert "jit_compile" not in str(report)


def test_an_lstm_has_no_backward_on_the_older_route(without_jit):
    layer = nn.LSTM(2, 2).npu()
    for product in "310p", "910":
        with npu_emu.product(product):
            loss = layer(ones(3, 2))[0].sum()
            with refused("no backward for an LSTM"):
                loss.backward()
    layer(ones(3, 2))[0].sum().backward()


def test_the_programs_hooks_are_judged():
    x = ones(2, 2).requires_grad_()
    halved = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.bfloat16, torch.Tensor.float)
    in_python = torch.autograd.graph.saved_tensors_hooks(
        lambda x: x.bfloat16(), lambda x: x.float()
    )
    for hooks in halved, in_python:
        with npu_emu.product("310p"), hooks, pytest.raises(RuntimeError, match="DT_BFLOAT16"):
            x @ x


@pytest.mark.filterwarnings("ignore:Device do not support double")
def test_the_programs_backward_is_judged():
    class Rearranging(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda _, dy: dy.contiguous(memory_format=torch.channels_last))

    x = ones(2, 2, 2, 2).requires_grad_()
    with pytest.raises(RuntimeError, match="only supported contiguous"):
        Rearranging.apply(x).backward(x)
    seen = []
    x.register_hook(lambda gradient: seen.append(gradient.double().dtype))
    x.sum().backward()
    assert seen == [float32]


def test_the_older_route_is_judged_only_for_bfloat16(without_jit):
    x = ones(2, dtype=float64)
    assert not accepts("910", functional.silu, x)
    torch.npu.set_compile_mode(jit_compile=True)
    assert accepts("910", functional.silu, x)
    assert not accepts("atlas_a2", functional.silu, x)
    assert not accepts("910", functional.silu, ones(2, dtype=bfloat16))


def test_check_keeps_doubts_apart_from_findings():
    report = npu_emu.check(functional.silu, ones(2, dtype=float64))
    assert report.ok("910")
    assert [one.products for one in report.findings] == [["atlas_a2", "atlas_a3", "atlas_a5"]]
    assert "In doubt on atlas_inference and atlas_training: float64" in str(report)


def test_a_composite_is_judged_once_and_whole():
    x = ones(2, 3, 3, dtype=bfloat16)
    with npu_emu.product("310p"):
        with refused("aclnnMatmul"):
            x @ x
        with torch.inference_mode(), refused("aclnnMatmul"):
            x @ x
        with refused("scaled_dot_product_attention: Tensor query.*DT_BFLOAT16"):
            functional.scaled_dot_product_attention(x, x, x)
        # Its dropout, which this product lacks, is a part.
        half = ones(2, 3, 3, dtype=float16)
        assert functional.scaled_dot_product_attention(half, half, half, dropout_p=0.5).is_npu


def test_foreach_is_judged_by_position():
    tensors = [ones(2), ones(2, device="cpu"), ones(2, device="npu:1")]
    torch._foreach_add_(tensors, 1)
    assert [x.tolist() for x in tensors] == [[2, 2]] * 3
    assert not accepts("310p", torch._foreach_sqrt_, [ones(2), ones(2, dtype=bfloat16)])


@npu_emu.product("310p")
def test_casts_and_moves_of_bfloat16():
    x = ones(3, dtype=bfloat16)
    for cast in x.float, ones(3).bfloat16:
        with refused("aclnnCast"):
            cast()
    assert x.to("cpu", float32).tolist() == torch.ones(3).to("npu", bfloat16).tolist() == [1] * 3


def test_devices_may_not_mix():
    x, host = ones(3), torch.ones(3)
    for call in (
        lambda: x + host,
        lambda: host + x,
        lambda: x + ones(3, device="npu:1"),
        lambda: torch.cat([x, host]),
        lambda: host[torch.tensor([0]).npu()],
        lambda: x.index_put_((torch.tensor([0]).to("npu:1"),), x[0]),
        lambda: host[0].add_(x[0]),
    ):
        with pytest.raises(RuntimeError, match="same device"):
            call()


def test_where_devices_may_mix():
    x, host, index = torch.arange(3.0).npu(), torch.zeros(3), torch.tensor([2])
    assert (x * torch.tensor(2.0)).tolist() == [0, 2, 4]
    assert x[index].tolist() == [2]
    assert host.index_put_((index.npu(),), torch.ones(1)).tolist() == [0, 0, 1]
    assert ones(3, device="npu:1").copy_(x).tolist() == [0, 1, 2]
    logits, targets = torch.randn(5, 1, 4).log_softmax(2), torch.tensor([[1, 2]])
    lengths = torch.tensor([5]), torch.tensor([2])
    loss = functional.ctc_loss(logits.npu(), targets.npu(), *lengths)
    assert_same(loss.cpu(), functional.ctc_loss(logits, targets, *lengths))


def test_channels_last():
    x, last = ones(2, 3, 4, 5), {"memory_format": torch.channels_last}
    for message, call in {
        "Only contiguous_format or preserve_format is supported": lambda: x.to(**last),
        "only supported contiguous memory format": lambda: x.contiguous(**last),
        "for creating a npu tensor": lambda: torch.empty(x.shape, device="npu", **last),
    }.items():
        with refused(message):
            call()
    kept = torch.randn(2, 4, 6, 5).to(**last).npu().requires_grad_()
    assert kept.is_contiguous(**last)
    model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.GroupNorm(2, 4), nn.ZeroPad2d(1)).npu()
    (model(kept).sum() + model(kept[:, :, 1:]).sum() + kept[:, :, 1:].half().sum()).backward()


def test_torchs_own_errors():
    with pytest.raises(TypeError, match="numpy"):
        ones(2).numpy()
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        ones(2, device="npu:8")
    with pytest.raises(RuntimeError, match="device type for generator"):
        torch.randn(2, device="npu", generator=torch.Generator())


@pytest.mark.filterwarnings("ignore")
def test_sparse_and_nested_tensors():
    with pytest.raises(NotImplementedError, match="not emulated"):
        ones(2).to_sparse()
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, batch_first=True), 1)
    padding = torch.tensor([[False, False, True]]).npu()
    with torch.no_grad(), pytest.raises(NotImplementedError, match="enable_nested_tensor=False"):
        encoder.npu().eval()(ones(1, 3, 8), src_key_padding_mask=padding)


def test_a_fallback_warns_once():
    # In a new process, since another test may have had the warning.
    source = """if True:
        import npu_emu, torch
        npu_emu.install_torch_npu(device=True)
        torch.special.airy_ai(torch.special.airy_ai(torch.ones(2).npu()))
    """
    warned = run_python("-W", "always", "-c", source).stderr
    assert warned.count("CAUTION: The operator 'aten::special_airy_ai'") == 1


def test_a_fallback_can_be_forbidden(monkeypatch):
    x = ones(2)
    monkeypatch.setenv("TORCH_NPU_FALLBACK_CPU_DISABLE", "1")
    with refused("'aten::lgamma' is not currently supported"):
        x.lgamma()
    # Neither the parts of a composite that the device has, nor its gradient.
    matrix = torch.eye(3).npu().requires_grad_()
    (matrix.inverse().sum() + torch.pdist(matrix).sum() + matrix.slogdet()[1]).backward()


def test_another_librarys_cpu_operator_falls_back():
    # For good: torch 2.9 cannot import Inductor once an operator has been removed.
    torch.library.define("elsewhere::twice", "(Tensor x) -> Tensor")
    torch.library.impl("elsewhere::twice", "CPU", lambda x: torch.from_numpy(x.numpy() * 2))
    with pytest.warns(UserWarning, match="'elsewhere::twice' is not currently supported"):
        y = torch.ops.elsewhere.twice(ones(2))
    assert (y.device.type, y.tolist()) == ("npu", [2, 2])


def test_float64():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert ones(2).double().dtype == ones(2).to(float64).dtype == float32
    x = ones(2, dtype=float64).requires_grad_()
    assert x.double().dtype == torch.zeros(2, dtype=float64, device="npu").dtype == float64
    x.float().sum().backward()
    assert x.grad.dtype == float64


def test_the_core_operators_are_ours():
    x = ones(300, dtype=bfloat16)
    assert functional.dropout(x, 0.1).unique().tolist() == [0, 1.109375]
    assert ones(2).fill_(torch.tensor([3.0]).npu()).tolist() == [3, 3]
    arguments = torch.tensor([[757.5]]).npu(), torch.tensor([15.0]).npu(), torch.tensor([0]).npu()
    q = torch.quantize_per_channel(*arguments, 0, torch.qint8)
    assert q.int_repr().tolist() == q.cpu().int_repr().tolist() == [[50]]
    assert q.dequantize().tolist() == [[750]]
    with npu_emu.product("310p"):
        with refused("aclnnInplaceFillScalar", x):
            x.fill_(2)
        with refused("aclnnDropoutGenMask"):
            npu_emu.dropout(ones(3))
        with refused("aclnnQuantize"):
            torch.quantize_per_channel(*arguments, 0, torch.qint8)


def test_dropout_backward_uses_the_rounded_factor():
    x = ones(999, dtype=float16).requires_grad_()
    y = functional.dropout(x, 0.1)
    y.sum().backward()
    assert_same(x.grad.cpu(), y.cpu())
