"""The makings of random calls: legal ones, in which any argument may then go wrong."""

import random

import torch

import npu_emu
from helpers import CODES, FLOATS, INF, NAN, scrambled

from .info import A2

DTYPES = [*FLOATS, *CODES, torch.int16, torch.int64, torch.float64, torch.bool, torch.complex64]
DTYPES += [torch.uint16]
EXTREME_INTEGERS = [-(2**63), -9, -3, -2, -1, 0, 1, 2, 8, 32, 300, 2**31, 2**63 - 1]
EXTREME_FLOATS = [NAN, INF, -INF, -1.0, -0.0, 0.0, 1e-50, 1e-40, 1 - 1e-9, 1.0, 1.5, 1e30, 1e300]


class Chance(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        # In turn, so that a short run also reaches the operators that only one product has.
        self.product = npu_emu.PRODUCTS[seed % len(npu_emu.PRODUCTS)]
        self.on_a2 = self.product in A2
        self.spoiled = False

    def spoils(self, odds=0.04):
        """Whether to put something arbitrary in the place of what is legal."""
        happens = self.random() < odds
        self.spoiled |= happens
        return happens

    def only_a2(self, *options):
        """Options that are legal only there. Elsewhere they come with a spoiled call."""
        return options if self.on_a2 or self.spoils() else ()

    def dtype(self, *legal):
        return self.choice(DTYPES if self.spoils() else legal)

    def integer(self, legal):
        return self.choice(EXTREME_INTEGERS) if self.spoils() else legal

    def real(self, legal):
        return self.choice(EXTREME_FLOATS) if self.spoils(0.15) else legal

    def shape(self, lowest_rank=1, last=None):
        highest = self.choice([4, 4, 4, 8])
        rank = self.randint(0, 9) if self.spoils() else self.randint(lowest_rank, highest)
        sizes = [0 if self.spoils() else self.randint(1, 4 if rank < 5 else 2) for _ in range(rank)]
        if sizes:
            sizes[-1 if last else self.randrange(rank)] = last or self.choice([1, 7, 33, 70, 260])
        return sizes

    def tensor(self, shape, *dtypes, spread=60, extremes=True, written=False):
        shape, dtype = self.shape(0) if self.spoils() else shape, self.dtype(*dtypes)
        values = (torch.randn(shape) * spread * 4).round() / 4
        if dtype.is_floating_point and extremes and values.numel() and self.random() < 0.3:
            extreme = torch.tensor(self.choice(EXTREME_FLOATS))
            values.view(-1)[self.randrange(values.numel())] = extreme
        values = values.to(dtype) if dtype.is_floating_point else values.long().to(dtype)
        return self.laid_out(values, written)

    def laid_out(self, tensor, written=False):
        kind = self.random()
        if kind < 0.25:
            return scrambled(tensor, self.random())
        if kind < 0.4:
            order = self.sample(range(tensor.dim()), tensor.dim())
            return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)
        if kind < 0.45 and tensor.dim() and (not written or self.spoils(0.5)):
            return tensor[:1].expand(tensor.shape)
        if kind < 0.5 and tensor.dtype not in (torch.bool, torch.uint16):
            return tensor.conj() if tensor.is_complex() else (-tensor)._neg_view()
        return tensor

    def optional(self, *description, **options):
        return self.tensor(*description, **options) if self.random() < 0.6 else None
