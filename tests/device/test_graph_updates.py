"""Task groups, their updates, and replays that pause at an `ExternalEvent`."""

import pytest
import torch
from torch import npu


class Layers:
    """Each layer adds `alpha * x`. It is captured as vLLM does it: wait, reset, group."""

    def __init__(self, count=2):
        self.x, self.graph, self.side = torch.ones(4).npu(), npu.NPUGraph(), npu.Stream()
        self.layers = []
        with npu.graph(self.graph):
            stream, y = npu.current_stream(), self.x * 100
            for _ in range(count):
                event, out = npu.ExternalEvent(), torch.empty_like(y)
                event.wait(stream)
                event.reset(stream)
                npu.graph_task_group_begin(stream)
                torch.add(y, self.x, alpha=0, out=out)
                self.layers.append((npu.graph_task_group_end(stream), event, y, out))
                y = (out + 1).neg().neg()
            self.result = y

    def update(self, alpha, layers=slice(None)):
        with npu.stream(self.side):
            for handle, event, y, out in self.layers[layers]:
                npu.graph_task_update_begin(self.side, handle)
                torch.add(y, self.x * alpha, out=out)
                npu.graph_task_update_end(self.side)
                event.record(self.side)


@pytest.fixture
def model():
    layers = Layers()
    yield layers
    layers.graph.reset()
    npu.synchronize()


def test_an_update_may_come_after_the_replay_or_before(model):
    for alpha in 3, 5:
        model.graph.replay()
        model.update(alpha, slice(1))
        assert not npu.current_stream().query()
        model.update(alpha, slice(1, 2))
        assert model.result.tolist() == [102 + 2 * alpha] * 4
    model.update(7)
    assert model.layers[0][3].tolist() == [105] * 4  # an update writes nothing
    model.graph.replay()
    assert model.result.tolist() == [116] * 4


def test_an_update_holds_for_every_later_replay(model):
    model.update(3)
    model.graph.replay()
    model.x.fill_(2)
    model.graph.replay()
    for _, event, *_ in model.layers:
        event.record()
    assert model.result.tolist() == [214] * 4


def test_a_second_replay_waits_for_the_first(model):
    model.graph.replay()
    model.graph.replay()
    model.update(3)
    assert not npu.current_stream().query()
    model.update(5)
    assert model.result.tolist() == [112] * 4


def on_another_stream(model):
    with npu.stream(npu.Stream()):
        model.result.cpu()


def behind_the_paused_stream(model):
    (later := npu.Stream()).wait_stream(npu.current_stream())
    later.synchronize()


WAITS = {
    "waiting stream": behind_the_paused_stream,
    "result": lambda model: model.result.tolist(),
    "result on another stream": on_another_stream,
    "other value": lambda model: model.x[0].item(),
    "device": lambda model: npu.synchronize(),
    "stream": lambda model: npu.current_stream().synchronize(),
    "event": lambda model: npu.current_stream().record_event().synchronize(),
}


@pytest.mark.parametrize("name", WAITS)
def test_what_would_hang_a_card_raises(name, model):
    model.graph.replay()
    with pytest.raises(RuntimeError, match="would hang a card"):
        WAITS[name](model)
    model.side.synchronize()
    model.update(1)
    WAITS[name](model)
    assert model.result.tolist() == [104] * 4


def test_no_call_gets_a_stale_result(model):
    model.graph.replay()
    assert (model.x + 1).shape == (4,)
    with pytest.raises(NotImplementedError, match="must come after a replay that is paused"):
        model.result + 1
    model.x.fill_(2)  # a card would do this after the replay
    with pytest.warns(UserWarning, match="changed an input of a paused replay"):
        model.update(1)


def test_a_graph_on_another_stream_waits_or_raises(model):
    second, other = npu.NPUGraph(), npu.Stream()
    with npu.graph(second):
        doubled = model.result * 2
    model.graph.replay()
    reached = npu.current_stream().record_event()
    with npu.stream(other), pytest.raises(NotImplementedError, match="must come after"):
        second.replay()
    other.wait_event(reached)
    with npu.stream(other):
        second.replay()
    model.update(1)
    assert doubled.tolist() == [208] * 4
    model.graph.replay()
    reached.synchronize()  # it belongs to the replay before


def test_an_update_that_raises_changes_nothing(model):
    model.update(3)
    npu.graph_task_update_begin(model.side, model.layers[0][0])
    with pytest.raises(RuntimeError, match="size"):
        model.x + model.x[:3]
    npu.graph_task_update_end(model.side)
    model.graph.replay()
    assert model.result.tolist() == [108] * 4


def test_reset_lets_the_next_replay_run(model):
    second = npu.NPUGraph()
    with npu.graph(second):
        y = model.x + 1
    model.x.fill_(4)
    model.graph.replay()
    second.replay()
    model.graph.reset()
    assert y.tolist() == [5] * 4


def test_one_graph_may_resume_another():
    x, event, first, second = (
        torch.ones(1).npu(),
        npu.ExternalEvent(),
        npu.NPUGraph(),
        npu.NPUGraph(),
    )
    with npu.graph(first):
        event.wait()
        x.mul_(10)
    with npu.graph(second):
        event.record()
    first.replay()
    with npu.stream(npu.Stream()):
        second.replay()
    assert x.item() == 10
    event.reset()
    event.wait()
    assert not npu.current_stream().query()
    event.record(npu.Stream())
    npu.synchronize()


def test_a_paused_replay_keeps_its_random_numbers():
    event, graph = npu.ExternalEvent(), npu.NPUGraph()
    with npu.graph(graph):
        event.wait()
        y = torch.rand(8, device="npu")
    torch.manual_seed(1)
    expected = [torch.rand(8, device="npu").tolist() for _ in range(2)]
    torch.manual_seed(1)
    graph.replay()
    later = torch.rand(8, device="npu")
    event.record(npu.Stream())
    assert [y.tolist(), later.tolist()] == expected


def test_misuse(model):
    stream, handle = npu.current_stream(), model.layers[0][0]
    for call in npu.graph_task_group_begin, npu.graph_task_group_end, npu.graph_task_update_end:
        with pytest.raises(RuntimeError, match=call.__name__):
            call(stream)
    with pytest.raises(RuntimeError, match="already capturing"), npu.graph(npu.NPUGraph()):
        npu.graph_task_update_begin(stream, handle)
    with pytest.raises(RuntimeError, match="did not end"), npu.graph(npu.NPUGraph()):
        npu.graph_task_group_begin(stream)
    with pytest.raises(NotImplementedError, match="update is not emulated"):
        model.graph.update([])
