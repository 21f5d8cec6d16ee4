"""torch is the oracle: its own samples give on the device what they give on the CPU."""

import random
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache

import pytest
import torch
from op_db_calls import DENSE_ENTRIES, IS_WHOLE, call_on, samples_of
from torch.utils._pytree import tree_leaves, tree_map

import npu_emu
from npu_emu import _C
from opinfo.info import tensors_in

pytestmark = pytest.mark.filterwarnings("ignore")

OTHER_DTYPES = [torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.bool]
OTHER_DTYPES += [torch.complex64, torch.float64]

# The device draws other numbers, or the result differs from run to run on the CPU too.
ONLY_SHAPES = re.compile(
    r"(new_)?empty.*|rand.*|bernoulli|cauchy|exponential|geometric|log_normal|multinomial|normal"
    r"|uniform|.*dropout.*|.*rrelu|.*fractional_max_pool.*|(pca|svd)_lowrank|resize_(as_)?"
    r"|.*scaled_dot_product_attention|.*multi_head_attention_forward|linalg.lstsq"
)
# docs/device.md lists these differences.
DOCUMENTED = re.compile(
    r"memory.?format|MemoryFormat|sparse and nested|tensors on the npu device are not emulated",
    re.I,
)
# In 16 bits these are computed in float32, which the CPU does not always do.
WIDENED = re.compile(
    r"(b|add|addb|baddb)?mm|(addm|m)v|addr|.*matmul.*|.*(linear|multi_dot|matrix_.*|conv.*|dist)"
    r"|einsum|inner|tensordot|cov|corrcoef|(masked\.)?(cum)?prod|.*(nll|margin)_loss|.*cross_entropy.*"
    r"|.*(interpolate|upsample.*|affine_grid)"
    r"|.*(batch|layer|group|instance)_norm.*|.*(index|scatter)_(add|reduce|put)|scatter|put|__getitem__"
    r"|.*pool.*|.*embedding.*|.*fold.*|.*pad|r?sub|add|__r(sub|add)__|renorm|(nan)?(sum|mean)|take.*"
    r"|gather|index_select|repeat_interleave|_segment_reduce|.*local_response_norm|_unsafe_masked_index.*"
    r"|.*(log_softmax|logsumexp)"
)
# In 16 bits the CPU overflows or cancels in these, so its float32 result is the oracle.
NEEDS_FLOAT32_ORACLE = re.compile(r".*soft_margin_loss|matrix_exp|native_layer_norm")
KEEPS_FLOAT32_STATISTICS = re.compile(r"_?native_(layer|batch)_norm.*|_batch_norm_with_update")
# The words of the table that include each dtype.
WORDS_FOR = {"FLOAT": {"f32", "floats"}, "FLOAT16": {"f16", "floats"}, "DOUBLE": {"f64"}}
WORDS_FOR |= {"BFLOAT16": {"bf16", "floats"}, "BOOL": {"bool"}, "UINT8": {"u8", "ints"}}
WORDS_FOR |= {f"INT{bits}": {f"i{bits}", "ints"} for bits in (8, 16, 32, 64)}
WORDS_FOR |= {f"COMPLEX{bits}": {f"c{bits}", "complex"} for bits in (64, 128)}
GIVES_FLOAT32 = {"double", "to", "float_power"}
GIVES_FLOAT32 |= {f"masked.{name}" for name in ("argmax", "argmin", "std", "var")}
ALWAYS_REFUSED = {"nn_functional_softmin_with_dtype"}  # its gradient is float64

ENTRIES = [op for op in DENSE_ENTRIES if op.name not in GIVES_FLOAT32]


@pytest.fixture(autouse=True)
def torchs_own_gelu():
    torch.npu.use_compatible_impl(True)
    yield
    torch.npu.use_compatible_impl(False)


def values_and_gradients(op, arguments, keywords):
    results = op(*arguments, **keywords)
    inputs = [x for x in tensors_in((arguments, keywords)) if x.requires_grad]
    outputs = [y for y in tensors_in(results) if y.requires_grad]
    if not inputs or not outputs:
        return results
    seeds = [(torch.arange(y.numel()) % 5 - 2).view(y.shape).to(y) for y in outputs]
    return results, torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)


@torch.no_grad()
def in_place(op, arguments, keywords):
    assert op.inplace_variant(*arguments, **keywords) is arguments[0]
    return arguments[0]


@torch.no_grad()
def into_out(op, arguments, keywords):
    out = tree_map(lambda y: y.new_empty(0), op(*arguments, **keywords))
    op(*arguments, **keywords, out=out)
    return out


def compare(op, dtype, actual, expected):
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if not isinstance(ours, torch.Tensor):
            assert ours == theirs or ours != ours
            continue
        if KEEPS_FLOAT32_STATISTICS.fullmatch(op.name) and ours.dtype == torch.float32:
            ours = ours.to(theirs.dtype)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if ONLY_SHAPES.fullmatch(op.name):
            continue
        is_16_bit = dtype.is_floating_point and dtype.itemsize == 2 and ours.is_floating_point()
        if is_16_bit and re.search("grid_sample|histc", op.name):
            continue  # the CPU's coordinates and bins are too coarse: see test_long_sums.py
        if dtype == torch.float16 and op.name == "masked.prod":
            # It multiplies one dimension at a time. Where the CPU overflowed, nothing is known.
            ours, theirs = ours.cpu()[theirs.isfinite()], theirs[theirs.isfinite()]
        if dtype.is_complex and op.name == "stft":  # with a gradient, its two parts go apart
            torch.testing.assert_close(ours.cpu(), theirs, rtol=1e-4, atol=1e-4)
        elif is_16_bit and WIDENED.fullmatch(op.name):
            largest = theirs.nan_to_num(0, 0, 0).abs().max().item() if theirs.numel() else 0
            bound = 16 * torch.finfo(dtype).eps * max(largest, 1)
            torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=bound, equal_nan=True)
        else:
            torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=0, equal_nan=True)


def on_the_cpu(way, op, dtype, sample):
    call = call_on("cpu", op, sample)
    if dtype not in (torch.float16, torch.bfloat16) or not NEEDS_FLOAT32_ORACLE.fullmatch(op.name):
        return way(op, *call)

    def cast(values, source, target):
        def one(x):
            is_cast = isinstance(x, torch.Tensor) and x.dtype == source
            return x.detach().to(target).requires_grad_(x.requires_grad) if is_cast else x

        return tree_map(one, values)

    return cast(way(op, *cast(call, dtype, torch.float32)), torch.float32, dtype)


def is_by_the_table(error, dtype):
    """A refusal must name a rank, or a dtype that the table lacks for that call of the device."""
    if "cannot be larger than" in str(error):
        return True
    found = re.match(r"call (\w+) failed.*Tensor (\w+) not implemented for DT_(\w+)", str(error))
    if not found or (dtype == torch.float32 and found[3] != "DOUBLE"):
        return False
    if found[1] == "aclnnDropoutDoMask":  # the rule of our own operator, which is not in the table
        return dtype not in npu_emu.supported_dtypes("dropout_do_mask", "self")
    words = WORDS_FOR[found[3]]
    rows = rows_by_call()[found[1], found[2]]
    return any(not words.intersection(row["a2"].split()) and row["a2"] != "?" for row in rows)


@cache
def rows_by_call():
    rows = defaultdict(list)
    for name in torch._C._dispatch_get_all_op_names():
        for row in _C.aten_rows(name):
            rows[row["aclnn"], row["printed_as"] or row["argument"].partition("+")[0]].append(row)
    return rows


def check_entry(op, dtype):
    """Returns the results that the device gave, each of which equals the CPU's."""
    compared = []
    ways = [values_and_gradients]
    ways += [in_place] * bool(op.inplace_variant) + [into_out] * bool(op.supports_out)
    for sample in samples_of(op, dtype):
        if any(x.layout != torch.strided for x in tensors_in([sample.input, sample.args])):
            continue
        for way in ways:
            expected = None
            with suppress(Exception):
                expected = [on_the_cpu(way, op, dtype, sample)]
            if expected is None:
                continue
            try:
                actual = [way(op, *call_on("npu", op, sample))]
            except RuntimeError as error:
                if not (DOCUMENTED.search(str(error)) or is_by_the_table(error, dtype)):
                    raise
            else:
                compare(op, dtype, actual, expected)
                compared += actual
    return compared


@pytest.mark.parametrize("op", ENTRIES, ids=lambda op: op.formatted_name)
def test_entry(op):
    others = [dtype for dtype in OTHER_DTYPES if op.supports_dtype(dtype, "cpu")]
    chosen = others if IS_WHOLE else random.Random(op.name).sample(others, min(len(others), 1))
    for dtype in chosen:
        check_entry(op, dtype)
    if op.supports_dtype(torch.float32, "cpu"):
        results = check_entry(op, torch.float32)
        assert results or op.formatted_name in ALWAYS_REFUSED
        assert all(result.is_npu for result in tensors_in(results))
