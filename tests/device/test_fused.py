"""The fused functions under the names that real programs use."""

import pytest
import torch
import torch_npu
from torch.utils._pytree import tree_map_only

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
    namespace = torch.ops.atb if name.startswith("_") else torch.ops.npu
    for function in getattr(torch_npu, name), getattr(namespace, name):
        call = on_device(sample(name))
        results = tensors_in(function(**call)) or [call[n] for n in INFOS[name].written]
        assert all(result.is_npu for result in results)
        assert_all_same([result.cpu() for result in results], run(name, sample(name)))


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
