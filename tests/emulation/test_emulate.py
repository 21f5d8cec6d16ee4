import weakref
from contextlib import nullcontext
from functools import partial

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import npu_emu
from helpers import assert_same, output_of, refused, run_python

pytestmark = pytest.mark.filterwarnings("ignore:.*quantize_per_channel.*deprecated")

BF16 = torch.ones(300, dtype=torch.bfloat16)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_stock_transformer_layer_trains(compiled, fresh_compiler):
    layer = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    model = torch.compile(layer, fullgraph=True) if compiled else layer
    optimizer = torch.optim.Adam(layer.parameters(), lr=0.02)
    x, target = torch.randn(4, 6, 16), torch.randn(16)

    def step():
        optimizer.zero_grad()
        loss = (model(x) - target).square().mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    def masks_applied():
        with torch.profiler.profile() as profile:
            step()
        return sum(
            event.name in ("npu_emu::_apply_dropout", "npu_emu::dropout_do_mask")
            and getattr(event.cpu_parent, "name", "") != event.name
            for event in profile.events()
        )

    with npu_emu.emulate():
        losses = [step() for _ in range(40)]
        assert losses[-1] < losses[0] / 4
        assert masks_applied() == 6  # three nn.Dropout layers, forward and backward
    with npu_emu.emulate("310p"), refused("aclnnDropoutGenMask"):
        step()
    step()
    assert masks_applied() == 0


@pytest.mark.parametrize(
    "drop",
    [
        lambda x: functional.dropout(x, 0.1),
        lambda x: functional.dropout(input=x, p=0.1, inplace=True),
        lambda x: torch.dropout(x, 0.1, train=True),
        lambda x: torch.dropout_(x, 0.1, True),
        torch.nn.Dropout(0.1),
    ],
)
def test_every_spelling_of_dropout(drop):
    with torch.random.fork_rng():
        expected = npu_emu.dropout(BF16, 0.1)
    with npu_emu.emulate():
        assert_same(drop(BF16.clone()), expected)
    with npu_emu.emulate("910"), refused("DT_BFLOAT16"):
        drop(BF16.clone())


def test_fill(fresh_compiler):
    def fill(x):
        return x.fill_(2)

    for run in fill, torch.compile(fill, fullgraph=True):
        with npu_emu.emulate():
            assert_same(run(BF16.clone()), 2 * BF16)
        # A compiled graph moves version counters before it runs, so only values are compared.
        x = BF16.clone()
        with npu_emu.emulate("310p"), refused("aclnnInplaceFillScalar"):
            run(x)
        assert_same(x, BF16)


def test_quantize_per_channel_holds_our_codes_in_a_quantized_tensor():
    arguments = torch.tensor([[757.5], [4.0]]), torch.tensor([15.0, 2]), torch.tensor([0, 3])
    with npu_emu.emulate():
        q = torch.quantize_per_channel(*arguments, axis=0, dtype=torch.quint8)
    assert (q.dtype, q.qscheme(), q.q_per_channel_axis()) == (
        torch.quint8,
        torch.per_channel_affine,
        0,
    )
    assert (q.int_repr().tolist(), q.dequantize().tolist()) == ([[50], [5]], [[750], [4]])
    with npu_emu.emulate("310p"), refused("aclnnQuantize"):
        torch.quantize_per_channel(*arguments, 0, torch.qint8)


@pytest.mark.parametrize(
    ("reentrant", "backward"),
    [
        (True, lambda y, x: y.backward()),
        (False, lambda y, x: y.backward()),
        (True, lambda y, x: torch.autograd.backward([y])),
        (False, lambda y, x: setattr(x, "grad", torch.autograd.grad(y, x)[0])),
    ],
)
def test_a_checkpointed_block_is_rerun_under_emulation(reentrant, backward):
    x = torch.ones(999, requires_grad=True)
    with npu_emu.emulate():
        y = checkpoint(torch.nn.Dropout(), x, use_reentrant=reentrant)
        backward(y.sum(), x)
    assert_same(x.grad, y)


@pytest.mark.parametrize("reentrant", [True, False])
@pytest.mark.parametrize("inside", ["forward", "backward", "block"])
def test_a_rerun_has_the_dropout_of_its_forward(reentrant, inside):
    def where(place):
        return npu_emu.emulate() if place == inside else nullcontext()

    def block(x):
        first = functional.dropout(torch.ones(999))
        with where("block"):
            return x * first * functional.dropout(torch.ones(999))

    x = torch.ones(999, requires_grad=True)
    with where("forward"):
        y = checkpoint(block, x, use_reentrant=reentrant)
    with where("backward"):
        y.sum().backward()
    assert_same(x.grad, y)
    assert functional.dropout(BF16.double()).dtype == torch.float64  # ours would refuse it


@pytest.mark.parametrize("inner", [True, False])
@pytest.mark.parametrize("outer", [True, False])
@pytest.mark.parametrize("inside", ["forward", "backward"])
def test_nested_reruns_have_the_dropout_of_their_forward(inside, outer, inner):
    def masked(x):
        with torch.no_grad():
            first = functional.dropout(torch.ones(999), 0.25)
        return x * first * functional.dropout(torch.ones(999), 0.25)

    def block(x):
        return masked(checkpoint(masked, x, use_reentrant=inner))

    x = torch.ones(999, requires_grad=True)
    with npu_emu.emulate() if inside == "forward" else nullcontext():
        y = checkpoint(block, x, use_reentrant=outer)
    with npu_emu.emulate() if inside == "backward" else nullcontext():
        y.sum().backward()
    assert_same(x.grad, y)


class OwnCheckpoint(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(context, block, x):
        return run_and_remember(context, block, x)

    @staticmethod
    def backward(context, dy):
        block, x, state = context.saved
        with torch.random.fork_rng(), torch.enable_grad():
            torch.set_rng_state(state)
            return None, *torch.autograd.grad(block(x), x, dy)


def run_and_remember(context, block, x):
    context.saved = block, x.detach().requires_grad_(), torch.get_rng_state()
    return block(x)


class CheckpointWithOtherName(OwnCheckpoint):
    forward = staticmethod(partial(run_and_remember))


@pytest.mark.parametrize(
    ("rerunning", "compiled"),
    [
        (OwnCheckpoint.apply, False),
        (CheckpointWithOtherName.apply, False),
        (partial(checkpoint, use_reentrant=True), True),
        (partial(checkpoint, use_reentrant=False), True),
    ],
)
def test_other_blocks_are_rerun_under_emulation(rerunning, compiled, fresh_compiler):
    def block(x):
        return x * functional.dropout(torch.ones(999))

    x = torch.ones(999, requires_grad=True)
    with npu_emu.emulate():
        y = rerunning(torch.compile(block, backend="aot_eager") if compiled else block, x)
    y.sum().backward()
    assert_same(x.grad, y)


def test_a_modules_deleted_tensor_is_freed():
    class Model(torch.nn.Module):
        def forward(self, x):
            hidden = x + 1
            alive = weakref.ref(hidden)
            functional.dropout(x)
            del hidden
            return alive()

    with npu_emu.emulate():
        assert Model()(torch.ones(8)) is None


def test_a_compiled_block_from_before_keeps_torchs_dropout(fresh_compiler):
    x, block = (
        torch.ones(999, requires_grad=True),
        torch.compile(torch.nn.Dropout(), backend="eager"),
    )
    y = checkpoint(block, x, use_reentrant=True)
    with npu_emu.emulate():
        y.sum().backward()
        with pytest.raises(RuntimeError, match="aclnnDropoutDoMask"):
            block(x.double())
    assert_same(x.grad, y)


def test_a_block_that_starts_in_compiled_code(fresh_compiler):
    def drop(x):
        with npu_emu.emulate():
            return torch.compiler.disable(functional.dropout)(x, 0.1)

    assert torch.compile(drop, backend="eager")(BF16).max() == 1.109375


def test_the_dropout_of_a_hook_is_emulated():
    x = BF16.clone().requires_grad_()
    x.register_hook(functional.dropout)
    loss = x.sum()
    with npu_emu.emulate("910"), pytest.raises(RuntimeError, match="aclnnDropoutDoMask"):
        loss.backward()


def test_nothing_is_left_behind():
    def native_run():
        torch.manual_seed(1)
        return functional.dropout(BF16.double().fill_(3))

    before = native_run()
    with pytest.raises(RuntimeError, match="aclnn"), npu_emu.emulate("310p"), npu_emu.emulate():
        native_run()
    assert npu_emu.get_product() == "atlas_a2"
    assert_same(native_run(), before)


def test_importing_changes_nothing():
    program = """
import sys, torch
def state():
    owners = torch, torch.Tensor, torch.nn.Module, torch.nn.functional
    modes = torch._C._len_torch_function_stack(), torch._C._len_torch_dispatch_stack()
    settings = torch.get_num_threads(), torch.get_rng_state().tolist()
    return [{name: id(value) for name, value in vars(o).items()} for o in owners], modes, settings
before = state()
import npu_emu
assert state() == before
assert "torch_npu" not in sys.modules and not hasattr(torch.ops.npu, "npu_quantize")
print("unchanged")
"""
    assert output_of(run_python("-c", program)) == "unchanged\n"
