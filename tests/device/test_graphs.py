"""Capturing calls into an `NPUGraph`, and replaying them."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch_npu
from torch import nn
from torch.utils.checkpoint import checkpoint


def captured(function, **options):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph, **options):
        result = function()
    return graph, result


def test_replay_uses_the_same_memory_and_runs_no_python():
    x, calls = torch.zeros(2, 2).npu(), []

    def step():
        calls.append(torch.npu.is_current_stream_capturing())
        return (x.t() @ x + torch.ones(2, device="npu"))[0]

    graph, y = captured(step, pool=torch.npu.graph_pool_handle(), stream=torch.npu.Stream())
    address = y.data_ptr()
    for value in 1, 2:
        x.fill_(value)
        graph.replay()
        assert y.tolist() == [2 * value**2 + 1] * 2
    assert (calls, y.data_ptr()) == ([True], address)
    assert not torch.npu.is_current_stream_capturing()
    assert torch.npu.current_stream() == torch.npu.default_stream()


def test_capture_undoes_its_writes():
    x, y, z = (torch.ones(4).npu() for _ in range(3))

    def step():
        x[1:3].add_(1).mul_(2)
        torch.add(x, y, out=y)
        z.copy_(y)
        torch._foreach_add_([z], 1)

    graph, _ = captured(step)
    assert x.tolist() == y.tolist() == z.tolist() == [1] * 4
    graph.replay()
    assert (x.tolist(), y.tolist(), z.tolist()) == ([1, 4, 4, 1], [2, 5, 5, 2], [3, 6, 6, 3])


@pytest.mark.parametrize("draw", [torch.rand_like, nn.functional.dropout])
def test_each_replay_draws_new_numbers(draw):
    x = torch.ones(256).npu()
    graph, y = captured(lambda: draw(x))

    def replayed():
        graph.replay()
        return y.tolist()

    torch.manual_seed(1)
    first = replayed()
    assert replayed() != first
    torch.manual_seed(1)
    assert replayed() == first


def test_our_own_operators_are_replayed():
    x = torch.zeros(2, 32).half().npu()
    graph, (codes, _) = captured(lambda: torch_npu.npu_dynamic_quant(x))
    x.normal_()
    graph.replay()
    assert torch.equal(codes, torch_npu.npu_dynamic_quant(x)[0])


@pytest.mark.parametrize("name", ["item", "tolist", "cpu", "nonzero", "__bool__"])
def test_reading_on_the_host_is_an_error_that_ends_the_capture(name):
    x = torch.ones(1).npu()
    with pytest.raises(RuntimeError, match="captur"):
        captured(lambda: getattr(x.add_(1), name)())
    assert not torch.npu.is_current_stream_capturing()
    assert x.item() == 1


def test_other_threads_are_not_captured():
    x = torch.ones(1).npu()
    with ThreadPoolExecutor(1) as thread:
        graph, seen = captured(lambda: thread.submit(lambda: x.add_(1).item()).result())
    graph.replay()
    assert seen == x.item() == 2


def test_misuse():
    graph, _ = captured(lambda: torch.ones(1, device="npu"))
    with pytest.raises(RuntimeError, match="captur"):
        captured(lambda: captured(lambda: None))
    graph.reset()
    for call in graph.replay, graph.capture_end:
        with pytest.raises(RuntimeError, match="captur"):
            call()


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9),
        lambda weights: torch.optim.AdamW(weights, 0.1, capturable=True),
    ],
    ids=["SGD", "AdamW"],
)
def test_a_training_step(make_optimizer):
    x, target = torch.randn(4, 8).npu(), torch.randint(3, (4,)).npu()

    def warm_step_of(model):
        optimizer = make_optimizer(model.parameters())

        def step():
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x), target)
            loss.backward()
            optimizer.step()
            return loss.detach()

        step()  # makes the optimizer's state
        return step

    model = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 3)).npu()
    twin = copy.deepcopy(model)
    # Both warm up on this thread: LayerNorm's gradient depends on a thread's number of workers.
    step, eager_step = warm_step_of(model), warm_step_of(twin)
    with torch.autograd.set_multithreading_enabled(True):  # as on any thread but the first
        graph, loss = captured(step)
        assert torch.autograd.is_multithreading_enabled()
    for _ in range(3):
        x.normal_()
        graph.replay()
        assert torch.equal(loss, eager_step())
    assert all(map(torch.equal, model.parameters(), twin.parameters()))


def test_a_checkpoint_with_dropout_is_not_emulated():
    x = torch.ones(99, device="npu", requires_grad=True)
    with (
        pytest.raises(NotImplementedError, match="random state"),
        torch.npu.graph(torch.npu.NPUGraph()),
    ):
        checkpoint(torch.nn.Dropout(), x, use_reentrant=True).sum().backward()
