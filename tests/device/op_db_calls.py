"""torch's own samples, as calls on a device. `make op-db` takes them all, and CI a seeded few."""

import os
import random
import re
from itertools import islice

import numpy
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map

from helpers import reseed

IS_WHOLE = bool(os.environ.get("WHOLE_OP_DB"))
# These need sparse tensors, memory beyond their arguments, a CPU-only library or CUDA.
LEFT_OUT = re.compile(
    r"sparse\..*|to_sparse|as_strided.*|jiterator.*|.*(flash|efficient)_attention.*"
)
HOST_ARGUMENTS = {"tensor_split": 1}

DENSE_ENTRIES = [op for op in op_db if not LEFT_OUT.fullmatch(op.name)]


def all_samples(op, dtype, needs_gradient):
    """`op.sample_inputs` would inspect the whole stack at each call, which is slow."""
    random.seed(0)
    numpy.random.seed(0)
    reseed(0)
    return op.sample_inputs_func(op, "cpu", dtype, needs_gradient)


def samples_of(op, dtype):
    needs_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    is_real = dtype.is_floating_point or dtype.is_complex
    samples = all_samples(op, dtype, needs_gradient and is_real)
    if IS_WHOLE:
        return list(samples)
    first = list(islice(samples, 20))
    return random.Random(op.name).sample(first, min(len(first), 3))


def call_on(device, op, sample):
    """Fresh copies, with the same strides on both sides."""

    def moved(value):
        if isinstance(value, torch.Tensor):
            return value.detach().clone().to(device).requires_grad_(value.requires_grad)
        return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value

    arguments = [sample.input, *sample.args]
    keywords = sample.kwargs | {"device": "cpu"} if op.is_factory_function else sample.kwargs
    on_host = HOST_ARGUMENTS.get(op.name)
    return (
        [value if i == on_host else tree_map(moved, value) for i, value in enumerate(arguments)],
        tree_map(moved, keywords),
    )
