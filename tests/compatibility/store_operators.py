"""Exported programs that between them name every operator, the private ones too."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from opinfo import OPINFOS
from opinfo.info import tensors_in

OURS = torch.ops.npu_emu


def copied(tree):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), tree)


class Replay(torch.nn.Module):
    """Makes these calls with the tensors of its input. It returns what they return or write."""

    def __init__(self, calls):
        super().__init__()
        self.inputs = (copied(tensors_in([call[1:] for call in calls])),)
        self.calls = calls

    def forward(self, tensors):
        remaining, results = iter(tensors), {}
        for op, *arguments in self.calls:
            args, kwargs = tree_map_only(torch.Tensor, lambda _: next(remaining).clone(), arguments)
            results[op.name()] = tensors_in(op(*args, **kwargs)) or tensors_in((args, kwargs))
        return results


class Recording(TorchDispatchMode):
    """Keeps the first call of each private operator."""

    def __init__(self):
        super().__init__()
        self.calls = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.name().startswith("npu_emu::_") and op not in self.calls:
            self.calls[op] = op, *copied((args, kwargs or {}))
        return op(*args, **(kwargs or {}))


def public_calls():
    return [(info.op, *info.split(info.make(3, 8))) for info in OPINFOS]


def calls_of_aliases():
    known = set(torch._C._dispatch_get_all_op_names())
    return [
        (getattr(getattr(getattr(torch.ops, space), name), overload), args, kwargs)
        for op, args, kwargs in public_calls()
        for space in ("npu", "atb")
        for name, overload in [op.__name__.split(".")]
        if op.name().replace("npu_emu", space) in known
    ]


def private_calls():
    with Recording() as recording:
        for op, args, kwargs in public_calls():
            op(*args, **kwargs)
        for info in filter(lambda info: info.differentiable, OPINFOS):
            call = info.make(3, 8)
            tensors_in(call)[0].requires_grad_()
            info.run(call)[0].sum().backward()
    return [*recording.calls.values()]


class Raising(torch.nn.Module):
    def forward(self, x):
        return OURS._no_gradient(x, "a stored operator")


def replays():
    return {
        "public": Replay(public_calls()),
        "aliases": Replay(calls_of_aliases()),
        "private": Replay(private_calls()),
    }
