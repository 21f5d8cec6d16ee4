"""Capturing calls into an `NPUGraph`, and replaying them."""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
import torch_npu
from torch import nn
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import output_of, run_python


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


def test_another_threads_call_on_the_capturing_stream_is_not_emulated():
    x, stream = torch.ones(1).npu(), torch.npu.Stream()

    def double():
        with torch.npu.stream(stream):
            return x * 2

    with ThreadPoolExecutor(1) as thread:
        with pytest.raises(NotImplementedError, match="another thread is capturing"):
            captured(lambda: thread.submit(double).result(), stream=stream)
        assert thread.submit(double).result().item() == 2


def test_a_replay_keeps_the_default_dtype_of_its_capture():
    x = torch.tensor([2]).npu()
    graph, third = captured(lambda: x / 3)
    torch.set_default_dtype(torch.float16)
    try:
        graph.replay()
        assert torch.get_default_dtype() == torch.float16
    finally:
        torch.set_default_dtype(torch.float32)
    assert torch.equal(third.cpu(), torch.tensor([2]) / 3)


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


def seeded(function):
    torch.manual_seed(1)
    return function()


def test_a_capture_uses_up_no_random_numbers():
    generator = torch.Generator("npu")

    def draw():
        state = torch.npu.get_rng_state()
        first = torch.rand(2, 8, device="npu") + torch.rand(2, 8, device="npu")
        torch.npu.set_rng_state(state)  # so the net advance is that of one call
        again = torch.rand(2, 8, device="npu")
        return torch.cat([first, again, torch.rand(2, 8, device="npu", generator=generator)])

    def three_times(step):
        generator.manual_seed(2)
        return [step().tolist() for _ in range(3)], torch.rand(4, device="npu").tolist()

    expected = seeded(lambda: three_times(draw))
    graph, y = seeded(lambda: captured(draw))
    assert three_times(lambda: graph.replay() or y) == expected


def test_a_replay_reads_only_pinned_memory_on_the_host():
    x, y, z = (torch.zeros(2).npu() for _ in range(3))
    number, pageable, lengths = torch.tensor(1.0), torch.ones(2), torch.tensor([0, 1])
    source, target = torch.ones(2).pin_memory(), torch.zeros(2).pin_memory()

    def step():
        y.copy_(pageable, non_blocking=True)
        z.copy_(source, non_blocking=True)
        target.copy_((x + number + y + z)[lengths], non_blocking=True)

    graph, _ = captured(step)
    assert target.tolist() == [0, 0]
    for changed in number, pageable, lengths:
        changed.zero_()
    source.copy_(torch.tensor([10, 20]))
    graph.replay()
    assert target.tolist() == [12, 22]


@pytest.mark.parametrize("stacked", [False, True])
def test_a_group_list_is_read_again(stacked):
    x, totals = torch.randn(6, 16).half().npu(), torch.tensor([1, 6]).npu()
    weights, biases = torch.randn(2, 16, 16).half().npu(), torch.randn(2, 16).half().npu()
    weights, biases = ([weights], [biases]) if stacked else (list(weights), list(biases))

    def experts(groups=totals, split_item=2):
        return torch_npu.npu_grouped_matmul(
            [x], weights, bias=biases, group_list=groups, group_type=0, split_item=split_item
        )[0]

    graph, y = captured(experts)
    totals[0] = 4
    graph.replay()
    assert torch.equal(y, experts())
    if not stacked:
        with pytest.raises(RuntimeError, match="reads group_list to shape the results"):
            captured(lambda: experts(split_item=0))
        graph, y = captured(lambda: experts([2, 6], split_item=0))
        graph.replay()
        assert torch.equal(y, experts([2, 6], split_item=0))


def peak_of(function):
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    result = function()
    return torch.npu.max_memory_allocated() - before, result


def test_temporaries_last_no_longer_than_in_an_eager_run():
    x = torch.ones(2**16).npu()

    def layers():
        y = x
        for _ in range(30):
            y = torch.cat((y + 1).chunk(2)[::-1]).clone()
        return y

    eager, expected = peak_of(layers)
    in_capture, (graph, y) = peak_of(lambda: captured(layers))
    assert in_capture == eager
    assert peak_of(graph.replay)[0] <= eager
    assert torch.equal(y, expected)


def test_a_capture_does_not_copy_a_large_cache():
    source = """if True:
        import torch, torch_npu
        from helpers import peak_of_host_memory
        peak = lambda: peak_of_host_memory() >> 20
        cache = torch.ones(2, 2048, 128, 2, 64, dtype=torch.half, device="npu")
        token, slot = torch.full((1, 2, 64), 3).half().npu(), torch.tensor([5]).int().npu()
        graph, before = torch.npu.NPUGraph(), peak()
        with torch.npu.graph(graph):
            torch_npu._npu_reshape_and_cache(token, token, *cache, slot)
            cache[1].index_fill_(0, slot, 2)
            cache[0, 9].fill_(7)
        values = lambda: [cache[at].flatten()[0].item() for at in [(0, 0, 5), (1, 5), (0, 9)]]
        print(values())
        graph.replay()
        print(values(), peak() - before < 32)
    """
    assert output_of(run_python("-c", source)) == "[1.0, 1.0, 1.0]\n[3.0, 2.0, 7.0] True\n"


def test_a_capture_sees_its_own_write_to_a_large_tensor():
    weights = torch.zeros(400_000).npu()
    graph, choice = captured(lambda: torch.multinomial(weights.add_(1), 1))
    graph.replay()
    assert (weights.sum().item(), choice.shape) == (400_000, (1,))


def test_a_checkpoint_may_span_two_graphs():
    x = torch.ones(64, device="npu", requires_grad=True)
    forward, y = captured(lambda: checkpoint(nn.functional.dropout, x, use_reentrant=False))
    backward, (gradient,) = captured(lambda: torch.autograd.grad(y.sum(), x))
    masks = []
    for _ in range(2):
        forward.replay()
        backward.replay()
        assert torch.equal(gradient, y)
        masks.append(y.tolist())
    assert masks[0] != masks[1]


def test_a_storage_that_is_freed_as_fsdp2_does_it():
    x, gathered = torch.ones(4).npu(), torch.ones(4).npu()
    gathered.untyped_storage().resize_(0)

    def step():
        gathered.untyped_storage().resize_(16)
        y = gathered.copy_(x) * 2
        gathered.untyped_storage().resize_(0)
        return y

    graph, y = captured(step)
    x.fill_(3)
    graph.replay()
    assert y.tolist() == [6] * 4


def test_a_graph_in_a_graph():
    x = torch.ones(2).npu()
    inner, y = captured(lambda: (x + 1) * 2)
    outer, z = captured(lambda: inner.replay() or y + 1)
    x.fill_(5)
    outer.replay()
    assert z.tolist() == [13, 13]


def in_internal_format(x):
    return torch_npu.npu_format_cast(x, 29)


def replay_of_random_graph(x):
    return captured(lambda: torch.rand_like(x))[0].replay


EVERY, OLD = list(npu_emu.PRODUCTS), ["atlas_inference", "atlas_training"]
# Each takes a matrix, and returns what to capture.
REFUSED = {
    "upload": (lambda x: lambda: torch.tensor([1.0], device="npu"), "blocking copy", EVERY),
    "device": (lambda x: torch.npu.synchronize, "host wait", EVERY),
    "stream": (lambda x: lambda: torch.npu.current_stream().synchronize(), "host wait", EVERY),
    "event": (
        lambda x: lambda: torch.npu.current_stream().record_event().synchronize(),
        "host wait",
        EVERY,
    ),
    "mask": (lambda x: partial(x.index_put_, [x > 0], x.flatten().clone()), "host wait", EVERY),
    "one_hot": (lambda x: partial(nn.functional.one_hot, x.long()), "host wait", EVERY),
    "repeats": (lambda x: partial(x.repeat_interleave, x[0].long(), 0), "host wait", EVERY),
    "fallback": (lambda x: x.lgamma, "runs on the host", EVERY),
    "seed": (lambda x: partial(torch.npu.manual_seed, 77), "another seed", EVERY),
    "random graph": (replay_of_random_graph, "draws random numbers", EVERY),
    "jit_compile": (lambda x: x.exp, "jit_compile=True", OLD),
    "internal format": (lambda x: in_internal_format(x).clone, "internal format", OLD),
}


@pytest.mark.filterwarnings("ignore:CAUTION")
@pytest.mark.parametrize("name", REFUSED)
def test_what_a_capture_refuses(name):
    prepare, cause, products = REFUSED[name]
    call = prepare(torch.ones(16, 16).half().npu())
    report = npu_emu.check(captured, call)
    finding = next(one for one in report.findings if cause in one.message)
    assert (finding.kind, finding.products) == ("refused", products)
    assert finding.location.startswith("tests/device/test_graphs.py:")
    assert finding.reason.advice

    # The program may catch the error, but the capture has failed.
    graph = torch.npu.NPUGraph()
    with (
        npu_emu.product(products[0]),
        torch.npu.graph(graph),
        pytest.raises(RuntimeError, match=cause),
    ):
        call()
    with pytest.raises(RuntimeError, match="only after a capture that succeeded"):
        graph.replay()


def test_what_a_capture_takes():
    x, other = torch.ones(2, dtype=torch.long).npu(), torch.npu.Stream()

    def step():
        other.synchronize()
        torch.npu.manual_seed(torch.npu.initial_seed())
        x[0] = 0
        x[x > 5] = 5
        return nn.functional.one_hot(x, 3).repeat_interleave(2, 0)

    graph, y = captured(step, auto_dispatch_capture=True)
    x.fill_(2)
    graph.replay()
    assert y.tolist() == [[1, 0, 0]] * 2 + [[0, 0, 1]] * 2


def test_where_a_capture_cannot_start(monkeypatch):
    with pytest.raises(RuntimeError, match="default stream"):
        torch.npu.NPUGraph().capture_begin()
    graph, _ = captured(lambda: None)
    with pytest.raises(RuntimeError, match="captured already"), torch.npu.graph(graph):
        pass
    graph.reset()
    with pytest.raises(ZeroDivisionError), torch.npu.graph(graph):
        _ = 1 / 0
    with pytest.raises(RuntimeError, match="only after a capture that succeeded"):
        graph.replay()
    monkeypatch.setenv("TASK_QUEUE_ENABLE", "2")
    with pytest.raises(RuntimeError, match="TASK_QUEUE_ENABLE=2"):
        captured(lambda: None)
    assert torch.npu.current_stream() == torch.npu.default_stream()


def test_a_seed_that_a_replay_would_keep_is_not_emulated():
    x = torch.ones(1, 1, 16, 16).half().npu()
    with pytest.raises(NotImplementedError, match="keep the seed"):
        captured(lambda: torch_npu.npu_fusion_attention_grad(x, x, x, x, 1, "BNSD", keep_prob=0.5))
