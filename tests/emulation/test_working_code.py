"""Code that runs without emulate runs under it."""

import io
from functools import wraps

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import assert_same

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def emulated():
    with npu_emu.emulate():
        yield


class Model(torch.nn.Module):
    def forward(self, x):
        return functional.dropout(x, 0.5, self.training) + torch.empty_like(x).fill_(3)


def test_numpy_scalars():
    assert torch.zeros(2).fill_(np.float32(1.5)).tolist() == [1.5, 1.5]
    assert functional.dropout(torch.ones(99), np.float32(0.5)).unique().tolist() == [0, 2]


@pytest.mark.parametrize(
    "trace",
    [torch.fx.symbolic_trace, lambda m: torch.jit.trace(m, torch.ones(9), check_trace=False)],
)
def test_tracers(trace):
    assert trace(Model())(torch.ones(99)).unique().tolist() == [3, 5]


def test_onnx_tracing():
    import onnx

    file = io.BytesIO()
    training = {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    torch.onnx.export(Model(), (torch.ones(9),), file, dynamo=False, **training)
    assert "Dropout" in {node.op_type for node in onnx.load_from_string(file.getvalue()).graph.node}


def test_a_jagged_tensor():
    x = torch.nested.nested_tensor([torch.ones(30, 2), torch.ones(9, 2)], layout=torch.jagged)
    assert functional.dropout(x).values().unique().tolist() == [0, 2]


@pytest.mark.parametrize("kept", [0, 99])
@torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True)  # torch 2.9 needs it
def test_a_size_that_depends_on_data(kept, fresh_compiler):
    drop = torch.compile(
        lambda x: functional.dropout(x[x > 0]), fullgraph=True, backend="aot_eager"
    )
    y = drop(torch.cat([torch.ones(kept), -torch.ones(120 - kept)]))
    assert (len(y), y.unique().tolist()) == (kept, [0, 2] if kept else [])


def test_a_sparse_gradient():
    table = torch.ones(5, 64, requires_grad=True)
    dropped = functional.dropout(table)
    functional.embedding(torch.tensor([1, 3]), dropped, sparse=True).sum().backward()
    assert_same(table.grad.to_dense(), dropped * torch.tensor([[0], [1], [0], [1], [0]]))


def checkpointed_gradient_fits(kind=torch.Tensor):
    x = torch.ones(999, requires_grad=True)
    y = checkpoint(torch.nn.Dropout(), x, use_reentrant=False)
    y.sum().as_subclass(kind).backward()
    return torch.equal(x.grad, y)


@pytest.mark.parametrize("owner", [torch.Tensor, torch.autograd])
def test_a_wrapped_backward_runs_once(owner, monkeypatch):
    calls, original = [], owner.backward

    @wraps(original)
    def spy(*args, **kwargs):
        calls.append(args)
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, "backward", spy)
    assert checkpointed_gradient_fits()
    assert len(calls) == 1


def test_a_subclass_sees_its_backward():
    seen = []

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            seen.append(func.__name__)
            return super().__torch_function__(func, types, args, kwargs)

    assert checkpointed_gradient_fits(Watched)
    assert "backward" in seen


@pytest.mark.parametrize("reentrant", [False, True])
def test_backward_inside_a_compiled_function(reentrant, fresh_compiler):
    x = torch.ones(999, requires_grad=True)
    y = checkpoint(functional.dropout, x, use_reentrant=reentrant)
    torch.compile(lambda loss: loss.backward(), backend="eager")(y.sum())
    assert_same(x.grad, y)


def test_functional_gradients():
    x = torch.ones(99)
    assert_same(*torch.func.jvp(functional.dropout, (x,), (x,)))
    assert torch.func.grad(lambda x: Model()(x).sum())(x).unique().tolist() == [0, 2]
