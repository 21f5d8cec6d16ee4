"""Inputs that aim at ties, tails and strides, and exact comparisons."""

import contextlib
import ctypes
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize

import npu_emu

ROOT = Path(__file__).parents[1]
FLOATS = [torch.float32, torch.float16, torch.bfloat16]
CODES = [torch.int8, torch.uint8, torch.int32]
INF, NAN = float("inf"), float("nan")

# Every remainder of a 32-element block and of a 128-bit stretch of mask.
TAIL_LENGTHS = range(1, 162)

# Shapes and axes that reach each way of walking the channels, on both sides of its limits.
CHANNEL_LAYOUTS = [
    ((3, 70001), 0),
    ((301, 255), 0),
    ((301, 256), 0),
    ((301, 257), 1),
    ((301, 255), 1),
    ((33001, 3), 1),
    ((33001, 3), 0),
    ((5, 401, 7, 7), 1),
    ((41, 227, 9), 1),
    ((41, 228, 9), 1),
    ((70001,), 0),
]

# torch 2.9 breaks the graph at a subclass of its autocast.
TRACES_OUR_AUTOCAST = torch.__version__ >= "2.13"


def reseed(seed):
    """As torch.manual_seed, which would also format the whole stack for each absent device."""
    torch.default_generator.manual_seed(seed)
    if hasattr(torch, "npu"):
        torch.npu.manual_seed_all(seed)


def as_bytes(tensor):
    plain = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return plain.reshape(-1).view(torch.uint8).view(tensor.numel(), tensor.element_size())


def assert_same(actual, expected):
    """Same dtype, shape and bits, so that -0.0 is not 0.0 and NaN payloads count."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    wrong = (as_bytes(actual) != as_bytes(expected)).any(dim=1).nonzero().flatten()
    assert len(wrong) == 0, (
        f"{len(wrong)} elements differ; at {wrong[:5].tolist()} got "
        f"{actual.flatten()[wrong[:5]].tolist()}, not {expected.flatten()[wrong[:5]].tolist()}"
    )


def every_pattern(dtype):
    """All 65,536 values of a 16-bit dtype."""
    return torch.arange(-(2**15), 2**15, dtype=torch.int32).to(torch.int16).view(dtype)


def with_neighbours(values):
    """Each float32 value, and the two on either side of it."""
    bits = values.float().view(torch.int32)
    return torch.cat([bits + step for step in range(-2, 3)]).view(torch.float32)


def random_values(shape, dtype, spread=40):
    if dtype.is_floating_point:
        return (torch.randn(shape) * spread).to(dtype)
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape, dtype=dtype)


def random_scales(count, dtype=torch.float32):
    return (torch.rand(count) + 0.25).to(dtype)


def random_zero_points(count):
    return torch.randint(-20, 20, (count,), dtype=torch.int32)


def random_mask(elements):
    return random_values((-(-elements // 128) * 16,), torch.uint8)


def scrambled(tensor, seed=0):
    """The same values behind permuted strides, with gaps and an odd offset."""
    chance = random.Random(seed)
    strides, extent = [0] * tensor.dim(), chance.choice([1, 1, 2])
    for dim in chance.sample(range(tensor.dim()), tensor.dim()):
        strides[dim] = extent
        extent *= max(tensor.size(dim), 1) + chance.choice([0, 0, 1])
    storage = torch.zeros(extent + 3, dtype=tensor.dtype)
    return storage.as_strided(tensor.shape, strides, 3).copy_(tensor)


def shape_of_rank(rank):
    return (3, 2, 5, 1, 4, 2, 3, 7)[8 - rank :]


@contextlib.contextmanager
def refused(match, *untouched, error=RuntimeError):
    """The block raises a one-line message, and leaves these tensors and their versions alone."""
    before = [(tensor.detach().clone(), tensor._version) for tensor in untouched]
    with pytest.raises(error, match=match) as caught:
        yield caught
    assert "\n" not in str(caught.value)
    for tensor, (values, version) in zip(untouched, before, strict=True):
        assert tensor._version == version
        if not tensor.is_meta:
            assert_same(tensor, values)


def run_python(*arguments, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=cwd,
        capture_output=True,
        text=True,
    )


def output_of(process):
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def peak_of_host_memory():
    """In bytes. `getrusage` would start from the peak of the parent process."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def saved_bytes(function):
    """How much autograd keeps for the backward of `function()`."""
    sizes = []

    def record(tensor):
        sizes.append(tensor.nbytes)
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        function()
    return sum(sizes)


def run_two_processes(*arguments, cwd=None):
    """Under torchrun, on loopback."""
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"
    meeting = "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"
    return run_python(*launcher, *meeting, *arguments, cwd=cwd, GLOO_SOCKET_IFNAME="lo")


def assert_within_rounding(actual, exact, dtype):
    """One rounding to `dtype` of the largest value, and a little for a float32 sum's order."""
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    if exact.numel():
        bound = exact.abs().max() * (torch.finfo(dtype).eps / 2 + 1e-5)
        assert (actual.double() - exact).abs().max() <= bound


def accepts(product, function, *arguments, **keywords):
    """Whether the product takes the dtypes, or None if that is a named gap of ours."""
    try:
        with npu_emu.product(product):
            function(*arguments, **keywords)
    except NotImplementedError as error:
        return False if product == "atlas_a5" and "this card may take" in str(error) else None
    except RuntimeError as error:
        message = str(error)
    else:
        return True
    assert message.startswith(("call ", "npu_", "Interface "))
    assert f"Emulating {npu_emu._C.canonical_name(product)};" in message
    return False


def products_that_take(function, /, *arguments, **keywords):
    """The others must refuse the call as the device does, or on 950 not emulate its dtypes."""

    def takes(product):
        try:
            with npu_emu.product(product):
                function(*arguments, **keywords)
        except NotImplementedError as error:
            if product != "atlas_a5" or "this card may take" not in str(error):
                raise
            return False
        except RuntimeError as error:
            if not str(error).startswith(("call ", "Interface ")) and "support list" not in str(
                error
            ):
                raise
            return False
        return True

    return tuple(filter(takes, npu_emu.PRODUCTS))


def network():
    """It has both of our modules."""
    layers = nn.Linear(8, 32), nn.ReLU(), npu_emu.nn.Dropout(0.1), nn.Linear(32, 1)
    parametrize.register_parametrization(layers[0], "weight", npu_emu.nn.FakeQuantize())
    return nn.Sequential(*layers)


def assert_all_same(actual, expected):
    for pair in zip(actual, expected, strict=True):
        assert_same(*pair)


class HeapUse(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [
        ("_", ctypes.c_size_t * 7),
        ("allocated", ctypes.c_size_t),
        ("__", ctypes.c_size_t * 2),
    ]

    @classmethod
    def now(cls):
        mallinfo2 = ctypes.CDLL(None).mallinfo2
        mallinfo2.restype = cls
        return mallinfo2().allocated
