"""Where the device's results are not the CPU's, and what it takes though the CPU does not."""

import pytest
import torch
from torch import bfloat16, float16, float32, nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import assert_all_same, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:CAUTION")


def with_gradients(function, *tensors, device="cpu"):
    inputs = [x.detach().to(device).requires_grad_(x.is_floating_point()) for x in tensors]
    y = function(*inputs)
    gradients = torch.autograd.grad(y, [x for x in inputs if x.requires_grad], torch.ones_like(y))
    return [tensor.detach().cpu() for tensor in (y, *gradients)]


def test_gelu_is_the_tanh_one():
    x = torch.randn(99)
    expected = with_gradients(nn.GELU("tanh"), x)
    assert_all_same(with_gradients(functional.gelu, x, device="npu"), expected)


@pytest.mark.parametrize("product", ["310p", "910"])
def test_float32_products_round_their_operands(product):
    def rounded(x):
        return x.half().float()

    a, b, image, kernel = *torch.randn(2, 9, 9), torch.randn(1, 2, 5, 5), torch.randn(3, 2, 2, 2)
    with npu_emu.product(product):
        assert_same((a.npu() @ b.npu()).cpu(), rounded(a) @ rounded(b))
        linear = functional.linear(a.npu(), b.npu(), a[0].npu())
        assert_same(linear.cpu(), functional.linear(rounded(a), rounded(b), a[0]))
        convolved = functional.conv2d(image.npu(), kernel.npu())
        assert_same(convolved.cpu(), rounded(functional.conv2d(rounded(image), rounded(kernel))))
        attended = functional.scaled_dot_product_attention(a.npu(), b.npu(), b.npu(), scale=1)
        weights = (rounded(a) @ rounded(b).T).softmax(-1)
        assert_same(attended.cpu(), rounded(weights) @ rounded(b))


@pytest.mark.parametrize(
    ("first", "second"), [(float16, float16), (bfloat16, float32), (float32, float16)]
)
@pytest.mark.parametrize("shapes", [((9, 70), (70, 5)), ((2, 9, 70), (2, 70, 5))])
def test_products_accumulate_in_float32_and_may_mix(first, second, shapes):
    a, b = torch.randn(shapes[0]).to(first), torch.randn(shapes[1]).to(second)
    if first == second:  # summed in another order, so the float32 sums must be exact
        a, b = (a * 128).round() / 128, (b * 128).round() / 128
    expected = with_gradients(lambda a, b: (a.float() @ b.float()).to(first), a, b)
    actual = with_gradients(torch.matmul, a, b, device="npu")
    assert_all_same(actual, expected)


def test_other_forms_of_products():
    a, b = (torch.randint(-999, 999, shape).half() / 256 for shape in ((9, 7), (7, 9)))
    exact = a.float() @ b.float()
    assert_same(torch.mm(a.npu(), b.npu(), out_dtype=float32).cpu(), exact)
    assert_same(torch.mm(a.npu(), b.npu(), out=a.new_empty(0).npu()).cpu(), exact.half())
    assert_same((a.npu() @ b[:, 0].float().npu()).cpu(), (a.float() @ b[:, 0].float()).half())
    with pytest.raises(RuntimeError, match="dtype"):
        a[0].npu().dot(b[:, 0].float().npu())


def resized(mode, **options):
    return lambda x: functional.interpolate(x, scale_factor=0.7, mode=mode, **options)


WIDENED = {
    "nll_loss": (functional.nll_loss, (70000, 2), torch.zeros(70000).long()),
    "with_logits": (
        lambda x: functional.binary_cross_entropy_with_logits(x, x.detach().gt(0).to(x.dtype)),
        (999,),
    ),
    "prod": (lambda x: x.prod(1), (5, 7)),
    "grid_sample": (
        lambda x: functional.grid_sample(x, x.detach(), align_corners=True),
        (1, 4, 4, 2),
    ),
    "linear": (resized("linear"), (1, 2, 30)),
    "trilinear": (resized("trilinear"), (1, 1, 5, 5, 5)),
    "antialias": (resized("bicubic", antialias=True), (1, 1, 9, 9)),
    "avg_pool3d": (nn.AvgPool3d(2), (1, 1, 4, 4, 4)),
}


@pytest.mark.parametrize("name", WIDENED)
@pytest.mark.parametrize("dtype", [float16, bfloat16])
def test_computed_in_float32_and_rounded_once(name, dtype):
    function, shape, *others = WIDENED[name]
    x = torch.randn(shape).to(dtype)
    expected = with_gradients(lambda x, *rest: function(x.float(), *rest).to(dtype), x, *others)
    assert_all_same(with_gradients(function, x, *others, device="npu"), expected)


def test_16_bit_distances():
    x = torch.randn(5, 3).half()
    for function in torch.pdist, lambda x: torch.cdist(x, x.detach() + 1):
        y, gradient = with_gradients(function, x, device="npu")
        assert (y.dtype, gradient.dtype) == (float16, float16)
    assert_same(torch.pdist(x.npu()).cpu(), torch.pdist(x.float()).half())


@pytest.mark.parametrize(
    ("function", "shape", "targets"),
    [
        (functional.cross_entropy, (4, 3), (4,)),
        (functional.nll_loss, (2, 3, 2, 2), (2, 2, 2)),
        (functional.multilabel_margin_loss, (2, 3), (2, 3)),
        (lambda x, index: x.clone().put_(index, x[:1] * 2), (3,), (1,)),
    ],
)
def test_int32_targets(function, shape, targets):
    x, target = torch.randn(shape), torch.randint(3, targets)
    expected = with_gradients(function, x, target)
    assert_all_same(with_gradients(function, x, target.int(), device="npu"), expected)


def test_integers_that_the_cpu_lacks():
    labels = torch.tensor([0, 2, 2], dtype=torch.int32)
    assert_same(functional.one_hot(labels.npu()).cpu(), functional.one_hot(labels.long()).int())
    assert_same(torch.histc(labels.long().npu(), 3, 0, 2).cpu(), torch.tensor([1, 0, 2]))


def test_softmax_to_float32():
    x = torch.randn(3, 9).half()
    actual = with_gradients(lambda x: torch._softmax(x, 1, True) ** 2, x, device="npu")
    assert_all_same(actual, with_gradients(lambda x: x.float().softmax(1) ** 2, x))


def test_the_steps_of_sync_batch_norm():
    x, incoming = torch.randn(2, 7, 3, 5, dtype=torch.float32)
    layer = nn.BatchNorm1d(3).double()
    nn.init.normal_(layer.weight)
    whole = x.double().requires_grad_()
    expected = layer(whole)
    expected.backward(incoming.double())

    parts, gradients = x.npu().split([2, 5]), incoming.npu().split([2, 5])
    weight, bias = layer.weight.detach().float().npu(), torch.zeros(3).npu()
    running, counts = [torch.zeros(3).npu(), torch.ones(3).npu()], torch.tensor([10.0, 25]).npu()
    local = map(
        torch.stack, zip(*(torch.batch_norm_stats(part, 1e-5) for part in parts), strict=True)
    )
    stats = torch.batch_norm_gather_stats_with_counts(parts[0], *local, *running, 0.1, 1e-5, counts)
    y = torch.cat([torch.batch_norm_elemt(part, weight, bias, *stats, 1e-5) for part in parts])
    pairs = list(zip(gradients, parts, strict=True))
    reduced = [
        torch.batch_norm_backward_reduce(*pair, *stats, weight, True, True, True) for pair in pairs
    ]
    *sums, weight_gradient, bias_gradient = map(sum, zip(*reduced, strict=True))
    dx = [
        torch.batch_norm_backward_elemt(*pair, *stats, weight, *sums, counts.int())
        for pair in pairs
    ]
    torch.testing.assert_close(
        [t.cpu() for t in (y, torch.cat(dx), weight_gradient, bias_gradient, *running)],
        [
            t.float()
            for t in (
                expected,
                whole.grad,
                layer.weight.grad,
                layer.bias.grad,
                layer.running_mean,
                layer.running_var,
            )
        ],
    )


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers(kind):
    layer, x = kind(3, 4, num_layers=2, bidirectional=True), torch.randn(5, 2, 3)

    def run(x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [5, 3])
        return nn.utils.rnn.pad_packed_sequence(layer.to(x.device)(packed)[0])[0] + layer(x)[0]

    torch.testing.assert_close(with_gradients(run, x), with_gradients(run, x, device="npu"))


def test_autocast():
    x = torch.randn(4, 4).npu()
    with torch.autocast("npu"):
        y = x @ x
        assert [t.dtype for t in (y, y.exp(), y.softmax(0), y.sum(), y.relu())] == [
            float16,
            float32,
            float32,
            float32,
            float16,
        ]
        assert torch.addcmul(y, x, y).dtype == float32
        assert functional.rms_norm(y, [4]).dtype == float16
        assert functional.interpolate(y[None], 8).dtype == float16
        assert (x.cpu() @ x.cpu()).dtype == float32
    with torch.autocast("cpu"):
        assert (x @ x).dtype == float32


def test_widening_takes_no_mix_that_the_cpu_refuses():
    half, full = torch.ones(1, 2, 2, 2).half().npu(), torch.ones(1, 2, 2, 2).npu()
    for call in (
        lambda: functional.conv2d(half, full),
        lambda: functional.grid_sample(half, full, align_corners=True),
        lambda: torch.mm(half[0, 0], half[0, 0], out=full[0, 0]),
    ):
        with pytest.raises(RuntimeError, match="type"):
            call()
    logits, labels = torch.zeros(9).half(), torch.ones(9)
    loss = functional.binary_cross_entropy_with_logits
    assert_same(loss(logits.npu(), labels.npu()).cpu(), loss(logits, labels))
    with npu_emu.product("310p"), pytest.raises(RuntimeError, match=r"Int|INT32"):
        functional.silu(labels.int().npu())


def test_dropout_in_place_drops_what_dropout_drops():
    def dropped(inplace):
        torch.manual_seed(3)
        return with_gradients(
            lambda x: functional.dropout(x * 1, 0.3, True, inplace), x, device="npu"
        )

    x = torch.randn(300).half()
    assert_all_same(dropped(inplace=True), dropped(inplace=False))


def test_a_stacked_lstm_ignores_dropout():
    layer, x = nn.LSTM(3, 3, num_layers=2, dropout=0.9).npu(), torch.randn(4, 3).npu()
    with pytest.warns(UserWarning, match="ignores its dropout"):
        in_training = layer(x)[0]
    assert torch.equal(in_training, layer.eval()(x)[0])


@pytest.mark.parametrize("dtype", [float16, bfloat16])
@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: torch.cdist(a, b, p=float("inf")),
        lambda a, b: torch.pdist(torch.cat([a, b]), p=float("inf")),
        lambda a, b: torch.add(a, b, alpha=0.37),
        lambda a, b: torch.rsub(a, b, alpha=0.37),
        lambda a, b: torch._foreach_add([a], [b], alpha=0.37)[0],
    ],
)
def test_rounded_once(function, dtype):
    a, b = torch.randn(2, 9, 33).to(dtype)
    expected = with_gradients(lambda a, b: function(a.float(), b.float()).to(dtype), a, b)
    assert_all_same(with_gradients(function, a, b, device="npu"), expected)


def test_batch_norm_updates_its_16_bit_statistics():
    x, norm = torch.randn(999, 3).half(), nn.BatchNorm1d(3, momentum=1).half().npu()
    norm(x.npu())
    assert_same(norm.running_var.cpu(), x.float().var(0).half())


def test_a_float32_bias_gets_a_float32_gradient():
    x, bias = torch.randn(8, 4).half().npu(), torch.zeros(4).npu().requires_grad_()
    functional.layer_norm(x, (4,), bias=bias).backward(torch.full_like(x, 30000))
    assert bias.grad.tolist() == [240000] * 4


def test_batch_norm_only_reads_its_statistics_in_eval_mode():
    x, ones = torch.full((2, 3), 3.0).half().npu(), torch.ones(1).half().npu().expand(3)
    assert functional.batch_norm(x, ones, ones).tolist() == [[2] * 3] * 2


def test_gathered_statistics_keep_float16():
    x, row = torch.ones(2, 3).half().npu(), torch.ones(2).half().npu()
    results = torch.batch_norm_gather_stats_with_counts(x, x, x, None, None, 0.1, 0, row)
    assert_all_same([y.cpu() for y in results], torch.ones(2, 3).half())


def test_calls_that_the_cpu_refuses():
    x = torch.tensor([[2.0, 0], [1, 4]])
    on_card = x.npu()
    assert_same(torch.inverse(on_card.half()).cpu(), x.inverse().half())
    assert_same(torch.addmv(on_card[0].half(), on_card, on_card[1].half()).cpu(), x[0] + x @ x[1])
    torch.testing.assert_close(on_card.renorm(0, 0, 1).cpu(), torch.tensor([[2, 0], [0.5, 2]]))
    assert torch.ops.aten._add_relu(on_card.byte(), on_card.byte()).tolist() == [[4, 0], [2, 8]]
    numbers = torch.tensor([3 + 4j, 3 + 4j, 2j]).npu()
    assert numbers.unique_consecutive(return_counts=True)[1].tolist() == [2, 1]
    assert_same(numbers.sign().cpu(), numbers.cpu().sgn())


def test_complex_stft_has_a_gradient():
    def gradient(x):
        x.requires_grad_()
        spectrum = torch.stft(x, 8, window=torch.ones(8, device=x.device), return_complex=True)
        return torch.autograd.grad(spectrum.abs().sum(), x)[0].cpu()

    x = torch.randn(32, dtype=torch.complex64)
    torch.testing.assert_close(gradient(x.npu()), gradient(x))


@pytest.mark.filterwarnings("ignore:Device do not support double")
@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoints_rerun_casts_as_its_forward_did(reentrant):
    x = torch.tensor([1e-4]).npu().requires_grad_()
    checkpoint(lambda x: (x.double() + 1e4 - 1e4).square(), x, use_reentrant=reentrant).backward()
    assert x.grad.item() == 0
