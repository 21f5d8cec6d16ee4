"""Sinks, ropes, sparse attention and MLA's helpers, where the obvious reading is wrong."""

import math

import pytest
import torch
from torch import float32

from helpers import FLOATS, INF, assert_same, refused
from npu.fused_calls import checked, difference_quotient, run, sample
from npu_emu import torch_npu
from opinfo.attention import COMPRESSED
from opinfo.fused import assert_gradient_close, integers, normal

INFER, INFER_V2 = "npu_fused_infer_attention_score", "npu_fused_infer_attention_score_v2"
FUSION_V2, INDEXER = "npu_fusion_attention_v2", "npu_lightning_indexer"


def averaging(values, dtype=torch.float16):
    """One query in BSND whose scores are all 0."""
    value = torch.tensor(values, dtype=dtype).view(1, -1, 1, 1)
    return {"query": 0 * value[:, :1], "key": 0 * value, "value": value, "input_layout": "BSND"}


@pytest.mark.parametrize("name", ["npu_fusion_attention", FUSION_V2])
def test_a_sink_is_one_more_score_and_is_not_scaled(name):
    call = averaging([3, 9]) | {"head_num": 1, "scale": 7.0}
    out, largest, total, _ = checked(name, **call, sink=torch.zeros(1))
    assert (out.item(), largest.unique().item(), total.unique().item()) == (4, 0, 3)
    assert checked(name, **call, sink=torch.tensor([math.log(2)]))[0].item() == 3


def test_a_learnable_sink():
    assert checked(INFER_V2, **averaging([3, 9]), learnable_sink=torch.zeros(1))[0].item() == 4


@pytest.mark.parametrize("name", [INFER, INFER_V2])
@pytest.mark.parametrize("mode", range(5))
def test_with_one_query_a_full_mask_decides_alone(name, mode):
    mask = torch.tensor([[[False, True, False]]])
    options = {"atten_mask": mask, "sparse_mode": mode, "pre_tokens": 0, "next_tokens": 0}
    assert checked(name, **averaging([2, 100, 4]), **options)[0].item() == 3


@pytest.mark.parametrize(("padding", "expected"), [(1, 6), (0, 12), (-4, 12)])
def test_kv_padding_aligns_the_keys_to_the_right(padding, expected):
    call = averaging([1, 2, 4, 8, 16]) | {"kv_padding_size": torch.tensor([padding])}
    assert checked(INFER, **call, actual_seq_lengths_kv=[2])[0].item() == expected
    assert checked(INFER, **call)[0].item() == pytest.approx(6.2, abs=0.01)
    with refused("at most the 0 keys"):
        run(INFER, call | {"actual_seq_lengths_kv": [5], "kv_padding_size": torch.tensor([1])})
    with refused("not emulated", error=NotImplementedError):
        run(INFER, call | {"actual_seq_lengths_kv": [2], "pse_shift": normal(1, 1, 1, 5)})


def test_the_second_version_fills_out():
    call = sample(INFER_V2)
    workspace = torch_npu._npu_fused_infer_attention_score_v2_get_max_workspace(**call)
    out = [torch.empty_like(call["query"]), torch.empty(1)]
    torch_npu.npu_fused_infer_attention_score_v2.out(**call, workspace=workspace, out=out)
    assert_same(out[0], run(INFER_V2, call)[0])


def test_an_update_skips_a_part_without_keys():
    lse = [torch.tensor([x]) for x in (0.0, math.log(3), INF)]
    parts = [torch.tensor([[x]]) for x in (4.0, 8.0, INF)]
    out, total = torch_npu.npu_attention_update(lse, parts, 1)
    assert (out.item(), total.item()) == pytest.approx((7, math.log(4)))
    assert torch_npu.npu_attention_update(lse, parts, 0)[1] is None


def test_the_indexer_lists_no_hidden_key():
    key = torch.tensor([2, -5, 3]).half().view(1, 3, 1, 1).expand(-1, -1, -1, 128)
    call = {"query": torch.ones_like(key), "key": key, "weights": torch.ones(1, 3, 1).half()}
    indices, values = checked(INDEXER, **call, sparse_count=2)
    assert (indices.flatten(0, 2).tolist(), values.shape) == ([[0, -1], [0, 1], [2, 0]], (0,))


def test_the_indexer_over_many_queries():
    checked(
        INDEXER,
        **sample(INDEXER)
        | {"query": sample(INDEXER)["query"].repeat(1, 14, 1, 1)}
        | {"weights": torch.ones(2, 70, 3)},
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("form", ["pse", "ropes"])
def test_the_gradients_of_the_second_version(form, dtype):
    shapes = {
        "query": (1, 2, 3, 3),
        "key": (1, 1, 4, 3),
        "value": (1, 1, 4, 3),
        "pse": (1, 2, 3, 4),
    }
    options = {"input_layout": "BNSD", "pse_type": 0}
    if form == "ropes":
        shapes = {
            "query": (5, 2, 3),
            "key": (6, 1, 3),
            "value": (6, 1, 2),
            "query_rope": (5, 2, 2),
            "key_rope": (6, 1, 2),
        }
        options = {"input_layout": "TND", "actual_seq_qlen": [2, 5], "actual_seq_kvlen": [1, 6]}
        options |= {"atten_mask": COMPRESSED, "sparse_mode": 3}
    tensors = {name: normal(*shape, dtype=dtype) for name, shape in shapes.items()}
    tensors = {name: x.requires_grad_() for name, x in (tensors | {"sink": torch.randn(2)}).items()}
    call = tensors | options | {"head_num": 2, "scale": 0.4}
    out = run(FUSION_V2, call)[0]
    dy = torch.randn_like(out)
    out.backward(dy)
    for name, x in tensors.items():
        expected = difference_quotient(FUSION_V2, call, name, dy).to(dtype)
        assert_gradient_close(x.grad.to(dtype), expected)


def assert_gradients_match(call, names, ours, plain):
    """`plain` is the formula in torch, which gets float64 copies of the named tensors."""
    exact = {name: call[name].detach().double().requires_grad_() for name in names}
    result = ours(**call | {name: call[name].requires_grad_() for name in names})
    dy = torch.randn_like(result)
    result.backward(dy)
    plain(**exact).backward(dy.double())
    for name in names:
        assert_gradient_close(call[name].grad, exact[name].grad.to(call[name].dtype))


def test_the_gradients_of_the_indexer():
    call = sample(INDEXER, key=normal(2, 6, 1, 128), weights=normal(2, 5, 3, dtype=float32))
    indices = run(INDEXER, call)[0].long()

    def plain(query, key, weights):
        scores = torch.einsum("bsn,bsnj->bsj", weights, (query @ key.transpose(1, 2).mT).relu())
        return scores[:, :, None].gather(3, indices.clamp(min=0)).masked_fill(indices < 0, 0)

    assert_gradients_match(call, ["query", "key", "weights"], lambda **x: run(INDEXER, x)[1], plain)


@pytest.mark.parametrize("is_paged", [False, True])
def test_the_gradients_of_sparse_attention(is_paged):
    name = "npu_sparse_flash_attention"
    call = sample(name, sparse_mode=0, return_softmax_lse=False)
    call |= {part: call[part][:, :16].clone() for part in ("key", "value", "key_rope")}
    call["sparse_indices"] = torch.rand(2, 5, 1, 16).argsort()[..., :7].int()
    blocks = [1, 1] if is_paged else [0, 1]  # both sequences add to one block
    if is_paged:
        call |= {
            "layout_kv": "PA_BSND",
            "block_table": integers(blocks)[:, None],
            "actual_seq_lengths_kv": integers([16, 16]),
        }
    hidden = torch.ones(2, 5, 1, 16, dtype=torch.bool).scatter(
        3, call["sparse_indices"].long(), False
    )

    def plain(query, key, value, query_rope, key_rope):
        k, v, rope = (x[blocks].transpose(1, 2) for x in (key, value, key_rope))
        return ((query @ k.mT + query_rope @ rope.mT) * 0.05).masked_fill(hidden, -INF).softmax(
            -1
        ) @ v

    names = ["query", "key", "value", "query_rope", "key_rope"]
    assert_gradients_match(call, names, lambda **x: run(name, x)[0], plain)


@pytest.mark.parametrize(("cos", "expected"), [(1, [1, 3, 2, 4]), (0, [-2, -4, 1, 3])])
def test_interleave_rope_leaves_the_halves_apart(cos, expected):
    x, ones = torch.arange(1, 65).half().view(1, 1, 1, 64), torch.ones(1, 1, 1, 64).half()
    (y,) = checked("npu_interleave_rope", x=x, cos=cos * ones, sin=(1 - cos) * ones)
    assert y.flatten()[[0, 1, 32, 33]].tolist() == expected


@pytest.mark.parametrize(("mode", "rows"), [("default", "00001122"), ("interleave", "01201200")])
def test_which_row_each_frequency_reads(mode, rows):
    table = torch.cat([torch.arange(3.0)[:, None].expand(3, 8), torch.zeros(3, 8)], 1)
    call = {
        "positions": torch.arange(3)[:, None],
        "query": torch.ones(1, 16),
        "key": torch.ones(1, 16),
    }
    options = {"head_size": 16, "mrope_section": [4, 2, 2], "cache_mode": mode}
    query, _ = checked("npu_mrope", **call, cos_sin_cache=table, **options)
    assert query.flatten().tolist() == list(map(int, rows * 2))


def test_an_offset_skips_whole_blocks():
    cache, (key, value) = torch.arange(8).half().view(2, 4, 1, 1), torch.zeros(2, 4, 1).half()
    table, lengths = integers([[0, 1]]), integers([3])
    torch_npu.npu_gather_pa_kv_cache(
        cache, cache, table, lengths, key, value, seq_offset=integers([6])
    )
    assert key.flatten().tolist() == [4, 5, 6, 0]


def test_the_latent_caches_are_returned_themselves():
    call = sample("npu_kv_rmsnorm_rope_cache")
    k_cache, ckv_cache, _, _ = torch_npu.npu_kv_rmsnorm_rope_cache(**call)
    assert k_cache is call["k_cache"]
    assert ckv_cache is call["ckv_cache"]


def test_the_ropes_do_not_count_towards_the_head_sizes():
    def attend(width, of_value):
        x, rope = torch.ones(2, 1, width), torch.ones(2, 1, 64)
        call = {
            "query_rope": rope,
            "key_rope": rope,
            "actual_seq_qlen": [2],
            "actual_seq_kvlen": [2],
        }
        return torch_npu.npu_fusion_attention_v2(x, x, torch.ones(2, 1, of_value), 1, "TND", **call)

    assert attend(768, 768)[0].unique().tolist() == [1]
    with refused("value has head size 160, expected at most 128"):
        attend(128, 160)
