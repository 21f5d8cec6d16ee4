"""A traced write to a view lands where the eager one does, and nowhere else."""

import pytest
import torch
from torch import int8

import npu_emu
from helpers import assert_all_same

MASK = torch.tensor([0b01101101] * 16, dtype=torch.uint8)

WRITES = {
    "fill_.Scalar": (torch.float32, lambda view, x: npu_emu.fill_(view, 7)),
    "fill_.Tensor": (torch.float32, lambda view, x: npu_emu.fill_(view, x[1])),
    "quantize": (int8, lambda view, x: npu_emu.quantize(x, x[:1], out=view)),
    "dropout_do_mask": (
        torch.float32,
        lambda view, x: npu_emu.dropout_do_mask(x, MASK, 0.5, out=view),
    ),
}


class Writes(torch.nn.Module):
    """To slices of an input, of a view of an input, and of a view of an intermediate."""

    def __init__(self, write):
        super().__init__()
        self.write = write

    def forward(self, given, other, x):
        self.write(given[2:6], x)
        self.write(other[3:].view(3, 4)[1], x)
        intermediate = (given + 1)[5:]
        self.write(intermediate[4:8], x)
        return given.clone(), other + 0, intermediate


def exported(module, arguments):
    return torch.export.export(module, arguments).module()


def decomposed(module, arguments):
    return torch.export.export(module, arguments).run_decompositions().module()


TRACERS = {
    "inductor": lambda module, _: torch.compile(module, fullgraph=True),
    "aot_eager": lambda module, _: torch.compile(module, fullgraph=True, backend="aot_eager"),
    "exported": exported,
    "decomposed": decomposed,
}


@pytest.mark.parametrize("trace", TRACERS.values(), ids=TRACERS)
@pytest.mark.parametrize(("dtype", "write"), WRITES.values(), ids=WRITES)
def test_views_of_inputs_and_intermediates(trace, dtype, write, fresh_compiler):
    def arguments():
        first, second = torch.arange(20).to(dtype), -torch.arange(20).to(dtype)
        return first[4:], second[5:], torch.tensor([0.5, 3, -2, 9])

    def outcome(function):
        given = arguments()
        return [*function(*given), given[0]._base, given[1]._base]

    module = Writes(write)
    assert_all_same(outcome(trace(module, arguments())), outcome(module))


def test_an_expanded_view(fresh_compiler):
    fill = torch.compile(lambda x: npu_emu.fill_(x.expand(3), 9).sum(), backend="aot_eager")
    x = torch.tensor([3.0, 4])
    assert (fill(x[:1]).item(), x.tolist()) == (27, [9, 4])
    torch.compiler.reset()
    with pytest.raises(RuntimeError, match="expanded view that has a storage offset"):
        fill(x[1:])
    assert x.tolist() == [9, 4]
