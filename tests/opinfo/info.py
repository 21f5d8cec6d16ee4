from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from helpers import assert_same, random_values, reseed

BEFORE_A5, A5 = ("atlas_a2", "atlas_a3"), ("atlas_a5",)
A2 = BEFORE_A5 + A5  # those with its rules
INFERENCE = ("atlas_inference",)
TRAINING = ("atlas_training",)
ALL, SERVING, NONE = A2 + INFERENCE + TRAINING, A2 + INFERENCE, ()


@dataclass(frozen=True)
class OpInfo:
    """A call is a dictionary: the schema's argument names, in the order that `reference` takes."""

    name: str
    sample: Callable
    """A call that its first product accepts, of (rows, columns). The columns divide by 8."""
    draw: Callable
    """A random call, of a Chance. Unless that spoils it, its product accepts it."""
    reference: Callable
    bad_calls: dict
    """For each pattern of a message, the arguments that earn it when they replace the sample's."""
    products: Sequence[str] = A2 + INFERENCE + TRAINING
    compare: Callable = assert_same
    differentiable: bool = False
    through: Sequence[str] = ()
    """The private operators that are tested as parts of this one."""
    checks_values: bool = False
    """It refuses some values, which meta tensors do not have."""
    needs_contiguous: bool = False
    made_of_aten: bool = False
    """It has torch's own temporaries, errors and layouts."""
    costly: bool = False
    """A call is many of torch's, so the slow tests make fewer and leave Inductor out."""

    @property
    def op(self):
        packet, _, overload = self.name.partition(".")
        return getattr(getattr(torch.ops.npu_emu, packet), overload or "default")

    @property
    def written(self):
        """The names of the arguments that it overwrites."""
        return [a.name for a in self.op._schema.arguments if a.alias_info and a.alias_info.is_write]

    def make(self, rows=5, columns=24):
        """The same values every time."""
        reseed(0)
        return self.sample(rows, columns)

    def split(self, call):
        """As positional and keyword arguments."""
        arguments = self.op._schema.arguments
        leading = takewhile(lambda a: a.name in call and not a.kwarg_only, arguments)
        keywords = dict(call)
        return tuple(keywords.pop(argument.name) for argument in list(leading)), keywords

    def run(self, call):
        """The results, or for an operator that returns none, what it wrote."""
        return tensors_in(self.op(**call)) or [call[name] for name in self.written]

    def expect(self, call):
        return tensors_in(self.reference(*call.values()))


class Calls(torch.nn.Module):
    """Calls an operator on a list of new tensors, with its sample's other arguments."""

    def __init__(self, info):
        super().__init__()
        self.op = info.op
        self.arguments, self.keywords = tree_map_only(
            torch.Tensor, lambda _: ..., info.split(info.make())
        )

    def forward(self, tensors):
        remaining = list(tensors)
        arguments, keywords = tree_map(
            lambda value: remaining.pop(0) if value is ... else value,
            (self.arguments, self.keywords),
        )
        return self.op(*arguments, **keywords)


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def matrix(rows, columns, dtype=torch.float32):
    return random_values((rows, columns), dtype)
