import pytest
import torch
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import NAN, assert_same, refused, saved_bytes


@pytest.fixture(params=["eager", "compiled"])
def prepare(request, fresh_compiler):
    if request.param == "eager":
        return lambda function: function
    return lambda function: torch.compile(function, fullgraph=True, dynamic=True)


def ones(size=4096):
    return torch.ones(size, requires_grad=True)


def test_the_generator_reproduces_a_run(prepare):
    run = prepare(lambda x: npu_emu.dropout(x, 0.25))
    torch.manual_seed(5)
    first, state, second = run(ones()), torch.get_rng_state(), run(ones())
    assert not torch.equal(first, second)
    assert first.unique().tolist() == [0, torch.tensor(4 / 3).item()]

    torch.set_rng_state(state)
    with torch.random.fork_rng():
        assert_same(run(ones()), second)
    assert_same(run(ones()), second)
    torch.manual_seed(5)
    assert_same(run(ones()), first)


def test_two_calls_in_a_training_graph_differ(prepare):
    run = prepare(lambda x: (npu_emu.dropout(x), npu_emu.dropout(x)))
    x = ones()
    first, second = run(x)
    assert 0.45 < (first != second).float().mean() < 0.55
    (first + 10 * second).sum().backward()
    assert_same(x.grad, first + 10 * second)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_backward_sees_the_forward_mask(prepare, reentrant):
    def block(x):
        return npu_emu.dropout(x) * npu_emu.dropout(x)

    x = ones()
    y = prepare(lambda x: checkpoint(block, x, use_reentrant=reentrant))(x)
    y.sum().backward()
    assert 0.2 < (y != 0).float().mean() < 0.3
    assert_same(x.grad, 2 * y)


def test_a_compiled_training_step_serves_every_size(fresh_compiler):
    run = torch.compile(npu_emu.nn.Dropout(0.5), fullgraph=True, dynamic=True)
    run(ones(50)).sum().backward()
    with torch.compiler.set_stance("fail_on_recompile"):
        x = ones(1000)
        y = run(x)
    y.sum().backward()
    assert_same(x.grad, y)


@pytest.mark.parametrize("inplace", [False, True])
def test_backward_keeps_one_bit_per_element(prepare, inplace):
    run = prepare(lambda x: npu_emu.dropout(x + 1, inplace=inplace))
    run(ones())
    assert saved_bytes(lambda: run(ones())) == 4096 // 8


def test_double_backward():
    x, incoming = ones(), ones()
    y = npu_emu.dropout(x)
    (gradient,) = torch.autograd.grad(y, x, incoming, create_graph=True)
    assert_same(torch.autograd.grad(gradient.sum(), incoming)[0], y)


def test_in_place():
    x = ones()
    with refused("leaf Variable", x):
        npu_emu.dropout(x, inplace=True)
    y = x * 1
    assert npu_emu.nn.Dropout(inplace=True)(y) is y
    y.sum().backward()
    assert y.unique().tolist() == [0, 2]
    assert_same(x.grad, y)


@pytest.mark.parametrize("product", npu_emu.PRODUCTS)
def test_nothing_to_drop_returns_the_input(product):
    x, empty = torch.ones(3, dtype=torch.bfloat16), torch.ones(0)
    with npu_emu.product(product):
        assert npu_emu.dropout(x, 0) is npu_emu.dropout(x, training=False) is x
        assert npu_emu.nn.Dropout().eval()(x) is x
        assert npu_emu.dropout(empty) is empty


@pytest.mark.parametrize("p", [-0.1, 1.1, NAN])
def test_bad_probability(p):
    with refused("161002.*expected 0 to 1"):
        npu_emu.dropout(ones(), p)
    with refused("expected 0 to 1", error=ValueError):
        npu_emu.dropout(ones(), p, training=False)
    with refused("expected 0 to 1", error=ValueError):
        npu_emu.nn.Dropout(p)


def test_a_meta_tensor_needs_no_memory():
    assert npu_emu.dropout(torch.empty(2**25, 2**25, device="meta")).shape == (2**25, 2**25)


def test_vmap_follows_its_randomness_setting():
    same = torch.vmap(npu_emu.dropout, randomness="same")(torch.ones(2, 500))
    different = torch.vmap(npu_emu.dropout, randomness="different")(torch.ones(2, 500))
    assert torch.equal(*same)
    assert not torch.equal(*different)
