"""What the OpInfos of the fused operators share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import bfloat16, float16, float32

from helpers import assert_same, scrambled
from reference import attention, layers, mla, sparse_attention, transformer

from .info import OpInfo, tensors_in


def assert_close(actual, expected, factor=1):
    """The promised tolerance. Infinities and float32's lowest are marks, and must be exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if not actual.numel():
        return
    dtype, actual, expected = actual.dtype, actual.detach().double(), expected.detach().double()
    bound = 1
    if dtype.is_floating_point:
        relative = 2e-5 if dtype == float32 else 2 * torch.finfo(dtype).eps
        bound = factor * relative * expected.where(expected.abs() < 1e38, 0).abs().max()
    same = (actual == expected) | (actual.isnan() & expected.isnan())
    error = (actual - expected).abs().where(~same, 0).max()
    assert error <= bound, f"wrong by {error:.3g}, and {bound:.3g} is allowed"


assert_gradient_close = partial(assert_close, factor=2)


@dataclass(frozen=True)
class Fused(OpInfo):
    """Its reference takes the arguments by name."""

    compare: Callable = assert_close
    made_of_aten: bool = True
    costly: bool = True

    def make(self, rows=5, columns=24):
        """In the order of the schema."""
        call, arguments = super().make(rows, columns), self.op._schema.arguments
        return {one.name: call[one.name] for one in arguments if one.name in call} | call

    def expect(self, call):
        return tensors_in(self.reference(**call))


def fused(name, sample, draw, bad_calls, exact=False, **options):
    modules = transformer, attention, sparse_attention, mla, layers
    reference = next(getattr(module, name) for module in modules if hasattr(module, name))
    options |= {"compare": assert_same} if exact else {}
    return Fused(name, sample, draw, reference, bad_calls, **options)


def normal(*shape, dtype=float16):
    return torch.randn(shape).to(dtype)


def integers(values):
    return torch.tensor(values, dtype=torch.int32)


def draw_half(chance):
    return chance.choice([float16, *chance.only_a2(bfloat16)])


def draw_float(chance):
    return chance.choice([float32, float16, *chance.only_a2(bfloat16)])


def draw_values(chance, shape, dtype, written=False):
    """Finite and near 1, so that a tolerance from the largest result means something."""
    return chance.tensor(shape, dtype, spread=1, extremes=False, written=written)


def draw_exactly(chance, tensor):
    """These values, behind any strides."""
    tensor = tensor.to(chance.dtype(tensor.dtype))
    return scrambled(tensor, chance.random()) if chance.random() < 0.3 else tensor


def sometimes(chance, odds=0.5, **arguments):
    return arguments if chance.random() < odds else {}


def tiled(cache):
    """A plain cache in tiles of 32 bytes."""
    return cache.flatten(2).unflatten(2, (-1, 32 // cache.element_size())).transpose(1, 2)


def draw_atb_form(chance, is_tiled):
    """What turns a plain cache into one of the forms that the ATB functions take."""
    if not is_tiled:
        return lambda cache: cache
    if chance.random() < 0.3:
        return lambda cache: tiled(cache).unflatten(1, (cache.size(2), -1))
    return tiled
