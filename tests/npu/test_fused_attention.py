"""The attentions and their caches, where the obvious reading is wrong."""

import math
from itertools import accumulate

import pytest
import torch
from torch import bfloat16, float16, float32, int8, uint8
from torch.nn.functional import scaled_dot_product_attention

from helpers import INF, NAN, assert_all_same, assert_same, output_of, refused, run_python
from npu.fused_calls import checked, run, sample
from npu_emu import torch_npu
from opinfo.attention import CACHE_FORMS, COMPRESSED
from opinfo.fused import assert_close, integers, normal, tiled

FUSION, INFER = "npu_fusion_attention", "npu_fused_infer_attention_score"
PROMPT, INCRE = "npu_prompt_flash_attention", "npu_incre_flash_attention"


def probe(rows, columns, dtype=float16):
    """One head in TND, with equal keys and one-hot values: the result shows who is seen."""
    query, key = (torch.zeros(count, 1, 16, dtype=dtype) for count in (rows, columns))
    return {"query": query, "key": key, "value": torch.eye(columns, 16, dtype=dtype)[:, None]}


def seen(out):
    return [row.nonzero().flatten().tolist() for row in out.reshape(-1, 16)]


def seen_by(name, rows, columns, layout="BSND", **options):
    call = {n: x if layout == "TND" else x[None] for n, x in probe(rows, columns).items()}
    call["head_num" if name == FUSION else "num_heads"] = 1
    return seen(checked(name, **call, input_layout=layout, **options)[0])


@pytest.mark.parametrize("name", [FUSION, INFER, PROMPT, INCRE])
def test_the_scale_is_1_and_a_true_entry_hides(name):
    call = sample(name)
    mask = call["atten_mask"]
    q, k, v = (call[n].double().transpose(1, 2) for n in ("query", "key", "value"))
    visible = ~mask.view(-1, 1, *mask.shape[-2:])
    expected = scaled_dot_product_attention(q, k, v, visible, scale=1, enable_gqa=True)
    for form in mask, mask.to(uint8) * 7:
        assert_close(run(name, call | {"atten_mask": form})[0], expected.transpose(1, 2).half())


@pytest.mark.parametrize("name", [FUSION, INFER, PROMPT])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [(2, [[0], [0, 1]]), (3, [[0, 1, 2, 3], [0, 1, 2, 3, 4]]), (4, [[1, 2, 3], [2, 3, 4]])],
)
def test_what_the_sparse_modes_show(name, mode, expected):
    word = "tockens" if name == FUSION else "tokens"
    window = {f"pre_{word}": 2, f"next_{word}": 0}
    assert seen_by(name, 2, 5, atten_mask=COMPRESSED, sparse_mode=mode, **window) == expected


@pytest.mark.parametrize("name", [FUSION, INFER, PROMPT])
def test_the_compressed_mask_has_one_size_and_one_polarity(name):
    with refused("2048") as caught:
        run(name, sample(name, atten_mask=COMPRESSED[:5, :24], sparse_mode=3))
    assert "aclnn" in str(caught.value)
    with refused("atten_mask") as caught:
        run(name, sample(name, atten_mask=~COMPRESSED, sparse_mode=3))
    assert "61002" not in str(caught.value)


@pytest.mark.parametrize(
    ("mode", "rows", "columns"), [(2, 2100, 700), (3, 700, 2100), (3, 1300, 600), (4, 1100, 1300)]
)
def test_long_sequences(mode, rows, columns):
    """They span many blocks, and are longer than the compressed mask."""
    checked(
        FUSION,
        query=torch.randn(1, rows, 8),
        key=torch.randn(1, columns, 8),
        value=torch.randn(1, columns, 8),
        head_num=1,
        input_layout="BSH",
        atten_mask=COMPRESSED,
        pre_tockens=300,
        next_tockens=5,
        sparse_mode=mode,
    )


def test_without_a_mask_nothing_is_causal():
    everything = [[0, 1, 2]] * 3
    assert seen_by(FUSION, 3, 3, sparse_mode=3) == everything
    assert seen_by(PROMPT, 3, 3, next_tokens=0) == everything
    assert seen_by(INFER, 1, 3, sparse_mode=2) == everything[:1]


def test_a_broken_promise_warns_once_and_the_mask_rules():
    program = """
import warnings, torch
from npu_emu import torch_npu
x, causal = torch.randn(1, 4, 8), torch.ones(4, 4).bool().triu(1)
def attend(mask, **promise):
    return torch_npu.npu_fusion_attention(x, x, x, 1, "BSH", atten_mask=mask, **promise)[0]
for mask in causal, causal.t(), causal.t():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert torch.equal(attend(mask, next_tockens=0), attend(mask))
    print(len(caught))
"""
    assert output_of(run_python("-c", program)).split() == ["0", "1", "0"]


def test_a_row_that_sees_nothing():
    mask = torch.zeros(5, 24, dtype=torch.bool).index_fill(0, torch.tensor(2), True)
    out, largest, total, _ = checked(FUSION, **sample(FUSION, atten_mask=mask))
    assert not out[:, 2].any()
    assert largest[:, :, 2].unique().tolist() == [torch.finfo(float32).min]
    assert not total[:, :, 2].any()
    out, lse = checked(INFER, **sample(INFER, atten_mask=mask))
    assert not out[:, 2].any()
    assert lse[:, :, 2].unique().tolist() == [INF]


def test_packed_lengths_are_running_totals():
    expected = [[0, 1], [2, 3, 4], [2, 3, 4]]
    totals = {"actual_seq_qlen": (1, 1, 3, 0), "actual_seq_kvlen": (2, 2, 5, 0)}
    assert seen_by(FUSION, 4, 6, "TND", **totals) == [*expected, []]
    for name in INFER, PROMPT:
        totals = {"actual_seq_lengths": [1, 3], "actual_seq_lengths_kv": [2, 5]}
        assert seen_by(name, 3, 5, "TND", **totals) == expected


def test_a_total_of_zero_on_one_side_is_no_padding():
    totals = {"actual_seq_qlen": (1, 3), "actual_seq_kvlen": (2, 0)}
    with pytest.raises(RuntimeError, match="actual_seq_kvlen"):
        seen_by(FUSION, 3, 2, "TND", **totals)


def test_key_lengths_are_plain_beside_a_block_table():
    call = probe(2, 16) | {"input_layout": "TND", "block_size": 16}
    call |= {name: call[name].view(1, 16, 16) for name in ("key", "value")}
    lengths = {"actual_seq_lengths": [1, 2], "actual_seq_lengths_kv": [3, 2]}
    out, _ = checked(INFER, **call, **lengths, block_table=integers([[0], [0]]))
    assert seen(out) == [[0, 1, 2], [0, 1]]


def test_the_lengths_of_incre_are_the_keys():
    assert seen_by(INCRE, 1, 5, actual_seq_lengths=[2]) == [[0, 1]]


def test_lengths_may_be_tensors():
    lengths = {"actual_seq_lengths": [3, 5], "actual_seq_lengths_kv": [9, 2]}
    as_tensors = {name: torch.tensor(values) for name, values in lengths.items()}
    assert_all_same(
        run(INFER, sample(INFER, **as_tensors)), checked(INFER, **sample(INFER, **lengths))
    )


def test_pse_is_scaled_and_pse_shift_is_not():
    call = {name: x[None] for name, x in probe(1, 2).items()} | {"input_layout": "BSND"}
    bias = torch.tensor([[[[2.0, 0]]]]).half()
    before = checked(FUSION, **call, head_num=1, pse=bias, scale=0.5)[0]
    after = checked(INFER, **call, pse_shift=bias, scale=0.5)[0]
    for out, gap in (before, 1), (after, 2):
        assert out.max().item() == pytest.approx(1 / (1 + math.exp(-gap)), abs=1e-3)


def test_padding_mask_and_inner_precise_change_nothing():
    ignored = {"padding_mask": normal(3), "inner_precise": 2}
    assert_all_same(run(FUSION, sample(FUSION, **ignored)), run(FUSION, sample(FUSION)))


def test_keep_prob_is_the_chance_to_keep():
    call = {name: x[None] for name, x in probe(500, 16, float32).items()}
    out, _, total, *_ = torch_npu.npu_fusion_attention(*call.values(), 1, "BSND", keep_prob=0.8)
    assert out.unique().tolist() == pytest.approx([0, 1 / 16 / 0.8])
    assert (out != 0).float().mean().item() == pytest.approx(0.8, abs=0.02)
    assert total.unique().tolist() == [16]


def test_the_statistics_of_packed_sequences():
    # With one key of ones, a row's largest score is its query.
    query, ones = torch.arange(6.0).view(3, 2, 1), torch.ones(2, 1, 1)
    totals = {"actual_seq_qlen": [2, 3], "actual_seq_kvlen": [1, 2]}
    for layout, order in ("", [0, 2, 1, 3, 4, 5]), ("TND", [0, 1, 2, 3, 4, 5]):
        _, largest, _, empty, _, _, numels = torch_npu.npu_fusion_attention(
            query, ones, ones, 2, "TND", softmax_layout=layout, **totals
        )
        assert_same(largest, torch.tensor(order).float().view(3, 2, 1).expand(3, 2, 8))
        assert (empty.shape, numels) == ((0,), 6)


def test_nbsd_has_the_heads_first():
    out, lse = checked(INFER, **sample(INFER, input_layout="BSND_NBSD"))
    assert_same(out, run(INFER, sample(INFER))[0].permute(2, 0, 1, 3))
    assert lse.shape == (2, 4, 5, 1)


@pytest.mark.parametrize("wants_lse", [True, False])
def test_out_is_a_list_of_both_results(wants_lse):
    call = sample(INFER, softmax_lse_flag=wants_lse)
    expected = run(INFER, call)
    workspace = torch_npu._npu_fused_infer_attention_score_get_max_workspace(**call)
    assert workspace.dtype == uint8
    out = [torch.ones_like(expected[0]), torch.ones_like(expected[1]) if wants_lse else normal(1)]
    expected[1] = expected[1] if wants_lse else out[1].clone()
    returned = torch_npu.npu_fused_infer_attention_score.out(**call, workspace=workspace, out=out)
    assert_all_same(out, expected)
    assert [x.data_ptr() for x in returned] == [x.data_ptr() for x in out]


def test_the_workspace_of_paged_attention():
    call = sample("_npu_paged_attention")
    workspace = torch_npu._npu_paged_attention_get_workspace(**call)
    assert workspace.dtype == uint8
    assert_same(call["out"], sample("_npu_paged_attention")["out"])
    (out,) = run("_npu_paged_attention", call | {"workspace": workspace})
    assert_same(out, checked("_npu_paged_attention", **sample("_npu_paged_attention"))[0])


def test_the_default_cache_is_tiled_and_a_negative_slot_is_skipped():
    key, slots = torch.arange(1.0, 65).view(2, 2, 16).half(), integers([18, -1])
    caches = torch.zeros(2, 2, 2, 16, 16).half()
    torch_npu.npu_scatter_pa_kv_cache(key, -key, *caches, slots)
    expected = torch.zeros_like(caches[0])
    expected[1, :, 2] = key[0]
    assert torch.equal(caches, torch.stack([expected, -expected]))


def test_a_cache_stays_out_of_its_tokens_graph():
    key, caches = torch.ones(1, 2, 16).half().requires_grad_(), torch.zeros(2, 2, 2, 16, 16).half()
    torch_npu.npu_scatter_pa_kv_cache(key, key, caches[0], caches[1], integers([3]))
    assert (caches.sum(), caches.requires_grad) == (64, False)


@pytest.mark.parametrize("form", CACHE_FORMS)
def test_a_prompt_and_a_step_over_a_written_cache(form):
    """As vllm-ascend serves on A2. Rows that were never written hold NaN."""
    query, key, value = normal(20, 4, 32), normal(20, 2, 32), normal(20, 2, 32)
    caches, table = torch.full((2, 4, 16, 2, 32), NAN).half(), integers([[3, 1, 99]])
    slots = integers([*range(48, 64), *range(16, 20)])
    torch_npu.npu_scatter_pa_kv_cache(key, value, *caches, slots, cache_mode="Norm")
    options = {"num_heads": 4, "num_key_value_heads": 2, "input_layout": "TND", "scale": 0.2}
    options |= {
        "atten_mask": COMPRESSED.view(int8),
        "sparse_mode": 3,
        "actual_seq_lengths_kv": [20],
    }
    whole, _ = checked(INFER, query=query, key=key, value=value, actual_seq_lengths=[20], **options)
    options |= {"block_table": table, "block_size": 16}
    for count in 20, 1:
        out, _ = torch_npu.npu_fused_infer_attention_score(
            query[-count:], *map(form, caches), actual_seq_lengths=[count], **options
        )
        assert_close(out, whole[-count:])
    with refused("561002"):
        torch_npu.npu_fused_infer_attention_score(
            query, *caches, actual_seq_lengths=[20], **options
        )


def test_the_atb_attentions_take_the_head_counts_in_opposite_orders():
    query, key, value = normal(3, 4, 32), normal(3, 2, 32), normal(3, 2, 32)
    caches = [tiled(torch.full((2, 16, 2, 32), NAN).half()).contiguous() for _ in range(2)]
    torch_npu._npu_reshape_and_cache(key, value, *caches, integers([16, 17, 18]))
    whole, last, length = torch.empty_like(query), torch.empty_like(query[2:]), integers([3])
    torch_npu._npu_flash_attention_unpad(query, key, value, length, 0.2, 4, 2, whole)
    torch_npu._npu_paged_attention(query[2:], *caches, 2, 4, 0.2, integers([[1]]), length, last)
    assert_close(last, whole[2:])


@pytest.mark.parametrize(("dtype", "second"), [(float16, 1 / (1 + math.exp(-1))), (bfloat16, 0)])
def test_an_atb_mask_adds_in_float16_and_hides_in_bfloat16(dtype, second):
    call = probe(4, 4, dtype) | {"mask": torch.tensor([[0, 1], [0, 0]], dtype=dtype)}
    call |= {"scale_value": 0.5, "num_heads": 1, "num_kv_heads": 1, "seq_len": integers([2, 2])}
    (out,) = checked("_npu_flash_attention", **call, out=torch.empty(4, 16, dtype=dtype))
    assert [out[0, 1].item(), out[2, 3].item()] == pytest.approx([second] * 2, abs=1e-3)
    assert seen(out)[1::2] == [[0, 1], [2, 3]]


def test_no_name_sends_vllm_ascend_down_a_missing_path():
    assert not hasattr(torch_npu, "_npu_flash_attention_v3")


def peak_bytes(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    events = sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))


def train(x, **options):
    out = torch_npu.npu_fusion_attention(x, x, x, 1, "BSH", atten_mask=COMPRESSED, **options)[0]
    out.sum().backward()


@pytest.mark.parametrize(
    "attend",
    [
        lambda x: train(x, sparse_mode=3),
        lambda x: train(x, sparse_mode=4, pre_tockens=99, next_tockens=0),
        lambda x: torch_npu.npu_fused_infer_attention_score(
            x[:, 9:].half(), x.half(), x.half(), atten_mask=COMPRESSED, sparse_mode=3
        ),
    ],
    ids=["causal", "window", "chunked prompt"],
)
def test_memory_is_linear_in_the_tokens(attend):
    def peak(tokens):
        return peak_bytes(lambda: attend(torch.randn(1, tokens, 16, requires_grad=True)))

    short, long = peak(2048), peak(8192)
    assert long < 4.5 * short
    assert long < 8192**2
