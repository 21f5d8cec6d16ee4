"""The fused functions under the names that real programs use."""

from contextlib import nullcontext
from functools import partial

import pytest
import torch
import torch_npu
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import npu_emu
from helpers import assert_all_same, assert_same, refused
from npu.fused_calls import INFOS, run, sample
from npu.fused_llama import assert_fusing_changes_nothing
from opinfo.fused import integers, normal
from opinfo.info import tensors_in


def on_device(call):
    """But for the lengths, which serving engines keep on the CPU."""
    lengths = {name: call[name] for name in ("context_lens", "seq_len") if name in call}
    return tree_map_only(torch.Tensor, torch.Tensor.npu, call) | lengths


@pytest.mark.parametrize("name", INFOS)
def test_both_names_give_the_cpus_results(name):
    npu_emu.set_product(INFOS[name].products[0])
    namespace = torch.ops.atb if name.startswith("_") else torch.ops.npu
    for function in getattr(torch_npu, name), getattr(namespace, name):
        call = on_device(sample(name))
        results = tensors_in(function(**call)) or [call[n] for n in INFOS[name].written]
        assert all(result.is_npu for result in results)
        assert_all_same([result.cpu() for result in results], run(name, sample(name)))


@pytest.mark.parametrize("name", INFOS)
def test_a_replay_reads_its_tensors_again(name):
    npu_emu.set_product(INFOS[name].products[0])
    wanted, graph = on_device(sample(name)), torch.npu.NPUGraph()
    call = tree_map_only(torch.Tensor, lambda x: x * 0 if x.is_floating_point() else x, wanted)
    with torch.npu.graph(graph):
        results = tensors_in(getattr(torch_npu, name)(**call))
    for tensor, values in zip(tensors_in(call), tensors_in(wanted), strict=True):
        tensor.copy_(values)
    graph.replay()
    results = results or [call[argument] for argument in INFOS[name].written]
    assert_all_same([result.cpu() for result in results], run(name, sample(name)))


class Watching(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        # Autograd detaches each result that it saves.
        self.seen += [] if func is torch.ops.aten.detach.default else [func]
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", INFOS)
def test_a_dispatch_mode_sees_the_real_name_and_changes_no_gradient(name):
    npu_emu.set_product(INFOS[name].products[0])

    def outcome(mode):
        call = on_device(sample(name))
        call |= {"keep_prob": 0.5} if name == "npu_fusion_attention" else {}
        first = tensors_in(call)[0].requires_grad_(INFOS[name].differentiable)
        with mode:
            results = tensors_in(getattr(torch_npu, name)(**call))
        tracked = torch.tensor([result.requires_grad for result in results])
        written = torch.tensor([tensor._version > 0 for tensor in tensors_in(call)])
        if first.requires_grad:
            results += torch.autograd.grad(results[0], first, results[0].detach())
        later = torch.rand(2, device="npu")
        return [x.cpu() for x in (*results, *tensors_in(call), later, tracked, written)]

    watching = Watching()
    assert_all_same(outcome(watching), outcome(nullcontext()))
    assert watching.seen == [getattr(torch.ops.npu, name).default]


def test_a_dispatch_mode_keeps_the_mask_of_dropout():
    x = torch.ones(256).npu().requires_grad_()
    with Watching():
        y, _ = torch_npu._npu_dropout(x, 0.5)
    state = torch.npu.get_rng_state()
    assert_same(torch.autograd.grad(y.sum(), x)[0].cpu(), y.detach().cpu())
    assert_same(torch.npu.get_rng_state(), state)


def test_a_dispatch_mode_leaves_a_cast_to_the_same_format_writable():
    x = torch.ones(2, 2).npu().requires_grad_()
    with Watching():
        y = torch_npu.npu_format_cast(x * 3, 2)
    assert torch.autograd.grad(y.mul_(2).sum(), x)[0].tolist() == [[6, 6], [6, 6]]


def test_a_checkpointing_policy_can_save_attention():
    saved = torch.ops.npu.npu_fusion_attention.default
    policy = partial(create_selective_checkpoint_contexts, [saved])
    x = torch.randn(1, 2, 5, 8).npu().requires_grad_()

    def block(x):
        return torch_npu.npu_fusion_attention(x * 2, x, x, 2, "BNSD")[0].sin()

    results = block(x), checkpoint(block, x, use_reentrant=False, context_fn=policy)
    assert_same(*(torch.autograd.grad(y.sum(), x)[0].cpu() for y in results))


def test_torchscript_calls_a_function():
    def gated(x):
        return torch_npu.npu_swiglu(x)

    x = torch.randn(2, 8).npu()
    assert_same(torch.jit.script(gated)(x).cpu(), gated(x).cpu())


def test_lengths_may_be_cpu_tensors():
    name = "npu_fused_infer_attention_score"
    out, _ = torch_npu.npu_fused_infer_attention_score(
        **on_device(sample(name)), actual_seq_lengths_kv=torch.tensor([9, 2])
    )
    assert_same(out.cpu(), run(name, sample(name, actual_seq_lengths_kv=[9, 2]))[0])


def test_other_tensors_may_not_stay_on_the_cpu():
    with refused("device"):
        torch_npu.npu_rms_norm(normal(2, 16).npu(), normal(16))


@pytest.mark.parametrize(("acl_format", "row"), [(2, (0, 1)), (29, (0, slice(None), 1))])
def test_the_format_decides_where_a_cache_fits_both_forms(acl_format, row):
    key, expected = normal(1, 16, 16), torch.zeros(1, 16, 16, 16).half()
    caches = [torch_npu.npu_format_cast(expected.npu(), acl_format) for _ in range(2)]
    torch_npu._npu_reshape_and_cache(key.npu(), key.npu(), *caches, integers([1]).npu())
    expected[row] = key[0]
    assert_same(caches[0].cpu(), expected)

    out, table = torch.empty_like(key).npu(), integers([[0]]).npu()
    torch_npu._npu_paged_attention(0 * key.npu(), *caches, 16, 16, 1.0, table, integers([2]), out)
    assert_same(out.cpu(), key / 2)


def test_a_fused_llama_is_the_plain_one(monkeypatch):
    assert_fusing_changes_nothing(torch_npu, "npu", monkeypatch)
