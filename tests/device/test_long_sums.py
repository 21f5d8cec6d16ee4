"""In 16 bits, each kernel gives its float32 result rounded once, however long its sums are.

torch's samples are stretched, so that each of their dimensions in turn is thousands long.
"""

import math
import random
import re
from contextlib import suppress
from itertools import islice

import pytest
import torch
from op_db_calls import DENSE_ENTRIES, IS_WHOLE, call_on, samples_of
from torch import bfloat16, float16, float32, nn
from torch.nn import functional
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map, tree_map_only

from opinfo.info import tensors_in

pytestmark = pytest.mark.filterwarnings("ignore")
both_dtypes = pytest.mark.parametrize("dtype", [bfloat16, float16], ids=str)

LONG = 4096  # a float16 sum of ones stops at 2048, and a bfloat16 one at 256
MOST_ELEMENTS = 2**17
ROUNDINGS = 4
# These trust their lengths and shapes, or are a Python loop. BY_NUMBERS has their kernels.
LEFT_OUT = re.compile(
    r"_segment_reduce.*|_?native_batch_norm.*|_batch_norm.*|.*embedding_bag|.*_chunked.*"
)


def in_float32(value):
    if isinstance(value, torch.Tensor):
        return value.detach().to("cpu", in_float32(value.dtype), copy=True)
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return float32 if value in (bfloat16, float16) else value


def is_close(actual, exact, noise=0):
    """Measured by the largest value. Where float32 itself overflows, nothing is known."""
    rounded = exact.to(actual.dtype).float()
    known = rounded.isfinite()
    if not known.any():
        return True
    limits = torch.finfo(actual.dtype)
    bound = ROUNDINGS * limits.eps * rounded[known].abs().max().clamp(min=limits.tiny)
    return (actual.cpu().float() - rounded)[known].abs().max() <= bound + noise


def noise_of(call):
    """A float32 sum that cancels shows the order of its terms."""
    finite = [x.nan_to_num(0, 0, 0) for x in tensors_in(call) if x.dtype == float32 and x.numel()]
    return (
        max((x.abs().max() for x in finite), default=0)
        * LONG
        * torch.finfo(float32).eps
        * ROUNDINGS
    )


class OnlySmallResults(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        results = op(*args, **(kwargs or {}))
        hidden = args[0] - args[1] if op is torch.ops.aten.dist.default else None
        if sum(y.numel() + 256 for y in tensors_in([results, hidden])) > 4 * MOST_ELEMENTS:
            raise MemoryError
        return results


def can_run(op, call):
    """Stretching may spoil a call, or square a result's size. Meta tensors tell both cheaply."""
    arguments, keywords = tree_map_only(torch.Tensor, lambda x: x.to("meta"), call)
    try:
        with OnlySmallResults():
            op(*arguments, **keywords)
    except Exception:
        return False
    return True


class ComparingKernels(TorchDispatchMode):
    """Runs each call on the CPU in float32 too."""

    def __init__(self):
        super().__init__()
        self.wrong = set()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        sums_nothing = {torch.Tag.pointwise, torch.Tag.nondeterministic_seeded} & set(op.tags)
        if sums_nothing or op.is_view or "empty" in op.name() or "resize" in op.name():
            return op(*args, **kwargs)
        wide_args, wide_kwargs = tree_map(in_float32, (args, kwargs))
        noise, results = noise_of(wide_args), op(*args, **kwargs)
        expected = tensors_in(op(*wide_args, **wide_kwargs))
        for actual, exact in zip(tensors_in(results), expected, strict=False):
            if actual.dtype in (bfloat16, float16) and not is_close(actual, exact, noise):
                self.wrong.add(op.name())
        return results


def forward_and_backward(function, arguments, keywords):
    """The incoming gradients are positive, so that sums grow."""
    outputs = [y for y in tensors_in(function(*arguments, **keywords)) if y.requires_grad]
    inputs = [x for x in tensors_in((arguments, keywords)) if x.requires_grad]
    if inputs and outputs:
        incoming = [(torch.rand(y.shape) + 0.5).to(y) for y in outputs]
        torch.autograd.grad(outputs, inputs, incoming, allow_unused=True)


def stretched(call, chosen):
    """`chosen` has the dimension to repeat, by the id of each tensor that has one."""

    def repeated(x):
        if id(x) not in chosen:
            return x
        times = [1] * x.dim()
        times[chosen[id(x)]] = -(-LONG // x.size(chosen[id(x)]))
        return x.detach().repeat(times).requires_grad_(x.requires_grad)

    return tree_map_only(torch.Tensor, repeated, call)


def longer_calls(call, chance):
    """A dimension grows alone, or with those of the same size in the other tensors."""
    tensors = [x for x in tensors_in(call) if x.numel()]
    choices = {}
    for x in tensors:
        for dim, size in enumerate(x.shape):
            alike = {
                y: dim if y.shape[dim : dim + 1] == (size,) else y.shape.index(size)
                for y in tensors
                if size in y.shape
            }
            for group in {x: dim}, alike, {y: d for y, d in alike.items() if y is not tensors[0]}:
                if group and all(y.numel() // size * LONG <= MOST_ELEMENTS for y in group):
                    choices[tuple((id(y), d) for y, d in group.items())] = None
    return (stretched(call, dict(one)) for one in chance.sample([*choices], len(choices)))


def is_swept(op):
    is_elementwise = isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo)
    is_left_out = LEFT_OUT.fullmatch(op.formatted_name)
    return op.supports_dtype(bfloat16, "cpu") and not (is_elementwise or is_left_out)


@pytest.mark.parametrize("op", [*filter(is_swept, DENSE_ENTRIES)], ids=lambda op: op.formatted_name)
@both_dtypes
def test_entry(op, dtype):
    comparing, chance = ComparingKernels(), random.Random(f"{op.name} {dtype}")
    calls = (
        call
        for one in samples_of(op, dtype)
        for call in longer_calls(call_on("npu", op, one), chance)
    )
    for call in islice((call for call in calls if can_run(op, call)), None if IS_WHOLE else 3):
        # The card refuses some samples, and stretching spoils the values of others.
        with suppress(RuntimeError, IndexError), comparing:
            forward_and_backward(op, *call)
    assert not comparing.wrong


def resized(mode, **options):
    return lambda x: functional.interpolate(x, [LONG] + [2] * (x.dim() - 3), mode=mode, **options)


def padded(mode):
    return lambda x: functional.pad(x, [LONG, 0] + [0, 0] * (x.dim() - 3), mode)


def transposed_convolution(x):
    weight = torch.ones(LONG, 1, *[2] * (x.dim() - 2)).to(x)
    convolve = getattr(functional, f"conv_transpose{x.dim() - 2}d")
    return convolve(x.expand(1, LONG, *x.shape[2:]), weight)


def pooled(name, *arguments):
    return lambda x: getattr(functional, f"{name}{x.dim() - 2}d")(x, *arguments)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int64, device="npu")


LINE, PLANE, CUBE = (1, 1, 2), (1, 1, 2, 2), (1, 1, 2, 2, 2)
# These are long by a number among their arguments, or cannot run on meta tensors.
BY_NUMBERS = {
    **{
        f"{mode}{len(shape) - 2}d": (resized(mode), shape)
        for mode in ("nearest", "nearest-exact", "area")
        for shape in (LINE, PLANE, CUBE)
    },
    "linear": (resized("linear"), LINE),
    "bilinear": (resized("bilinear"), PLANE),
    "bicubic": (resized("bicubic"), PLANE),
    "bilinear_antialiased": (resized("bilinear", antialias=True), PLANE),
    "trilinear": (resized("trilinear"), CUBE),
    **{f"replicate{len(x) - 2}d": (padded("replicate"), x) for x in (LINE, PLANE, CUBE)},
    **{f"conv_transpose{len(x) - 2}d": (transposed_convolution, x) for x in (LINE, PLANE, CUBE)},
    "slow_conv_transpose2d": (
        lambda x: torch._C._nn.slow_conv_transpose2d(x, x[:1], (2, 2), x[0, :, 0, 0]),
        (LONG, 1, 2, 2),
    ),
    "avg_pool2d": (pooled("avg_pool", 48, 1), (1, 1, 96, 96)),
    "avg_pool3d": (pooled("avg_pool", 12, 1), (1, 1, 24, 24, 24)),
    "max_pool2d": (pooled("max_pool", 48, 1), (1, 1, 96, 96)),
    "max_pool3d": (pooled("max_pool", 12, 1), (1, 1, 24, 24, 24)),
    "adaptive_avg_pool2d": (pooled("adaptive_avg_pool", 2), (1, 1, 128, 128)),
    "adaptive_avg_pool3d": (pooled("adaptive_avg_pool", 2), (1, 1, 32, 32, 32)),
    "adaptive_max_pool2d": (pooled("adaptive_max_pool", 128), PLANE),
    "adaptive_max_pool3d": (pooled("adaptive_max_pool", 32), CUBE),
    "unfold": (lambda x: x.unfold(0, 1024, 1) * 1, (2048,)),
    "im2col": (lambda x: functional.unfold(x, 32), (1, 1, 64, 64)),
    "repeat_interleave": (lambda x: x.repeat_interleave(zeros(2) + LONG), (2,)),
    "embedding": (lambda x: functional.embedding(zeros(LONG), x), (2, 3)),
    "embedding_bag": (lambda x: functional.embedding_bag(zeros(64, 64), x, mode="sum"), (2, 3)),
    "long_bag": (lambda x: functional.embedding_bag(zeros(1, LONG), x, mode="mean"), (2, 3)),
    "masked_select": (lambda x: x.masked_select(zeros(LONG, 3) == 0), (3,)),
    "segment_reduce": (lambda x: torch.segment_reduce(x, "sum", lengths=zeros(1) + LONG), (LONG,)),
    "bincount": (lambda x: zeros(LONG).bincount(x.detach().half()), (LONG,)),
    "histc": (lambda x: x.detach().half().histc(2), (LONG,)),
    "addbmm": (lambda x: torch.addbmm(x[0], x, x), (LONG, 2, 2)),
    "conv_tbc": (lambda x: torch.conv_tbc(x, x, x[0, 0]), (LONG, 1, 1)),
    "attention": (
        lambda x: functional.scaled_dot_product_attention(x.expand(1, LONG, 1, 8), x, x),
        (1, 1, 1, 8),
    ),
    "nansum": (lambda x: x.nansum(0), (LONG, 3)),
    "index": (lambda x: x[zeros(LONG)], (2, 3)),
    "take": (lambda x: x.take(zeros(LONG)), (2, 3)),
    "gather": (lambda x: x.gather(0, zeros(LONG, 3)), (2, 3)),
    "layer_norm": (lambda x: functional.layer_norm(x, (3,), x[0], x[1]), (LONG, 3)),
    "group_norm": (lambda x: functional.group_norm(x, 1, x[0], x[1]), (LONG, 3)),
    "batch_norm": (lambda x: functional.batch_norm(x, None, None, x[0], x[1], True), (LONG, 3)),
}


@pytest.mark.parametrize("name", BY_NUMBERS)
@both_dtypes
def test_sums_that_a_number_makes_long(name, dtype):
    function, shape = BY_NUMBERS[name]
    x = (torch.rand(shape) + 0.5).to("npu", dtype).requires_grad_()
    with ComparingKernels() as comparing:
        forward_and_backward(function, [x], {})
    assert not comparing.wrong


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_sums_over_time(kind):
    def gradient_of_bias(device, dtype):
        torch.manual_seed(0)
        layer = kind(2, 2).bfloat16().to(device, dtype)
        layer(torch.ones(600, 1, 2).to(device, dtype))[0].sum().backward()
        return layer.bias_hh_l0.grad

    assert is_close(gradient_of_bias("npu", bfloat16), gradient_of_bias("cpu", float32))


@pytest.mark.parametrize("dims", [(), (None,), ((0, -1),), (1,)])
@pytest.mark.parametrize("dtype", [bfloat16, float16])
@pytest.mark.usefixtures("threads")
def test_threads_do_not_round_their_parts_of_a_sum(dtype, dims):
    """Each half sums to more than float16 holds, and the halves cancel but for one term."""
    x = torch.full((1, 2**17), 2.0, dtype=dtype)
    x[0, 2**16 :], x[0, 0] = -2, 3
    assert x.npu().sum(*dims).item() == 1


VOCABULARY = 151936  # more ones than float16 can count


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.log_softmax(1), -math.log(VOCABULARY)),
        (lambda x: x.T.contiguous().log_softmax(0), -math.log(VOCABULARY)),
        (lambda x: torch.log_softmax(x, 1, out=x.new_empty(0)), -math.log(VOCABULARY)),
        (lambda x: x.softmax(1), 1 / VOCABULARY),
        (lambda x: x.logsumexp(1), math.log(VOCABULARY)),
        (lambda x: torch.logsumexp(x, 1, out=x.new_empty(0)), math.log(VOCABULARY)),
        (lambda x: x.logcumsumexp(1)[:, -1], math.log(VOCABULARY)),
        (lambda x: functional.cross_entropy(x, zeros(2)), math.log(VOCABULARY)),
    ],
)
@both_dtypes
def test_a_row_as_long_as_a_vocabulary(function, expected, dtype):
    result = function(torch.zeros(2, VOCABULARY, dtype=dtype, device="npu"))
    assert result.dtype == dtype
    assert result.cpu().unique().tolist() == [torch.tensor(expected, dtype=dtype).item()]


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("function", [torch.log_softmax, torch.logsumexp])
@both_dtypes
def test_the_logarithm_of_a_sum_is_rounded_once(function, dim, dtype):
    x = (torch.randn(37, 41) * 5).to(dtype)
    assert torch.equal(function(x.npu(), dim).cpu(), function(x.float(), dim).to(dtype))


@pytest.mark.parametrize("dtype", [bfloat16, float32], ids=str)
def test_the_norm_of_more_ones_than_float32_can_count(dtype):
    x = torch.ones(1, dtype=dtype, device="npu").expand(2**25)
    assert torch.linalg.vector_norm(x, 1).item() == x.norm(0).item() == 2**25
    assert torch.ops.aten.norm(x.view(2**25, 1), 1, [0]).tolist() == [2**25]
    assert torch.linalg.vector_norm(x, 1, out=x.new_empty(0)).item() == 2**25
    wide = torch.linalg.vector_norm(x, 2, dtype=float32)
    assert torch.equal(wide.cpu(), torch.tensor(2**12.5))
