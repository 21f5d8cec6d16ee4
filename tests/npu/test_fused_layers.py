"""Norms, activations, rotaries, sampling and scatter, where the obvious reading is wrong."""

import pytest
import torch
from torch import bfloat16, float16, float32, int8

from helpers import FLOATS, INF, assert_all_same, assert_same, refused
from npu.fused_calls import checked, sample
from npu_emu import torch_npu
from opinfo.fused import assert_close, integers, normal
from reference import transformer


def share_that_differs(actual, expected):
    return (actual != expected).float().mean()


def test_every_axis_of_gamma_is_normalized():
    x = torch.tensor([[[1.0, 1], [7, 7]]])
    y, rstd = checked("npu_rms_norm", self=x, gamma=torch.ones(2, 2))
    assert_close(y, x / 5)
    assert_close(rstd, torch.full((1, 1, 1), 0.2))


@pytest.mark.parametrize("shape", [(0, 16), (2, 0, 16)])
def test_an_empty_input_is_normalized(shape):
    checked("npu_rms_norm", self=normal(*shape), gamma=normal(16))
    checked("npu_add_rms_norm", x1=normal(*shape), x2=normal(*shape), gamma=normal(16))


@pytest.mark.parametrize("dtype", [float16, bfloat16])
def test_how_often_the_norms_round(dtype):
    """The tolerance hides a rounding, but a wrong count of them changes a fifth of the results."""
    (x1, x2), gamma = normal(2, 64, 64, dtype=dtype), normal(64, dtype=dtype)
    once, twice = (
        transformer.npu_rms_norm(x1, gamma)[0],
        transformer.npu_add_rms_norm(x1, 0 * x1, gamma)[0],
    )
    assert share_that_differs(once, twice) > 0.1
    assert share_that_differs(torch_npu.npu_rms_norm(x1, gamma)[0], once) < 0.01
    assert share_that_differs(torch_npu.npu_add_rms_norm(x1, 0 * x1, gamma)[0], twice) < 0.01

    # Only float16 normalizes the rounded sum.
    y, _, x = torch_npu.npu_add_rms_norm(x1, x2, gamma)
    assert share_that_differs(y, transformer.npu_add_rms_norm(x1, x2, gamma)[0]) < 0.01
    assert_same(x, x1 + x2)


@pytest.mark.parametrize("name", ["npu_swiglu", "npu_gelu", "npu_fast_gelu", "npu_rotary_mul"])
@pytest.mark.parametrize("dtype", [float16, bfloat16])
def test_the_others_round_once(name, dtype):
    call = sample(name, dtype)
    expected = getattr(transformer, name)(**call)
    assert share_that_differs(getattr(torch_npu, name)(**call), expected) < 0.03


@pytest.mark.parametrize("suffix", ["", "_quant", "_dynamic_quant"])
def test_the_sum_changes_no_input(suffix):
    name = f"npu_add_rms_norm{suffix}"
    call = sample(name)
    assert_same(checked(name, **call)[2], call["x1"] + call["x2"])
    assert_all_same([call["x1"], call["x2"]], [sample(name)["x1"], sample(name)["x2"]])


def test_static_scales_divide_by_default():
    x, gamma, scales = torch.ones(1, 16).half(), torch.full((16,), 20.0).half(), torch.ones(16) * 4
    y1, y2, _ = torch_npu.npu_add_rms_norm_quant(x, x, gamma, scales, None)
    assert (y1.unique().tolist(), y2.unique().tolist()) == ([5], [0])
    y1, _, _ = torch_npu.npu_add_rms_norm_quant(x, x, gamma, scales, None, div_mode=False)
    assert y1.unique().tolist() == [80]


@pytest.mark.parametrize(
    ("smoothed", "output_mask", "computed"),
    [("", None, "1"), ("1", None, "1"), ("12", None, "12"), ("12", [False, True], "2")],
)
def test_a_pair_left_out_is_0_d(smoothed, output_mask, computed):
    name = "npu_add_rms_norm_dynamic_quant"
    smooth = {f"smooth_scale{pair}": normal(24) for pair in smoothed}
    y1, y2, _, scale1, scale2 = checked(name, **sample(name, **smooth), output_mask=output_mask)
    for pair, y, scale in ("1", y1, scale1), ("2", y2, scale2):
        assert (y.dtype, scale.dtype) == (int8, float32)
        assert (y.shape, scale.shape) == (((5, 24), (5,)) if pair in computed else ((), ()))


def test_the_first_half_is_the_gate():
    assert torch_npu.npu_swiglu(torch.tensor([50.0, -50, -2, 0])).tolist() == [-100, 0]


def test_fast_gelu_is_a_sigmoid_under_two_names():
    x = torch.linspace(-4, 4, 33, requires_grad=True)
    for function in torch_npu.fast_gelu, torch_npu.npu_fast_gelu:
        assert_close(function(x), x * torch.sigmoid(1.702 * x))
        assert function(x).requires_grad


@pytest.mark.parametrize(
    ("mode", "turned"), [("half", [-3, -4, 1, 2]), ("interleave", [-2, 1, -4, 3])]
)
def test_r1_is_the_cosine(mode, turned):
    x, one = torch.tensor([[[[1.0, 2, 3, 4]]]]), torch.ones(1, 1, 1, 4)
    assert_same(torch_npu.npu_rotary_mul(x, one, 0 * one, mode), x)
    assert torch_npu.npu_rotary_mul(x, 0 * one, one, mode).flatten().tolist() == turned


def test_apply_rotary_overwrites_and_returns_its_arguments():
    call = sample("npu_apply_rotary_pos_emb")
    query, key = checked("npu_apply_rotary_pos_emb", **call)
    assert query is call["query"]
    assert key is call["key"]


def test_rotaries_write_through_slices_of_one_projection():
    qkv, (cos, sin) = normal(1, 3, 6, 64), normal(2, 1, 3, 1, 64)
    query, key, value = qkv.split([3, 2, 1], 2)
    before = value.clone()
    checked("npu_apply_rotary_pos_emb", query=query, key=key, cos=cos, sin=sin)
    checked(
        "_npu_rotary_embedding",
        positions=torch.tensor([2, 0, 1]),
        query=query[0].flatten(1),
        key=key[0].flatten(1),
        head_size=64,
        cos_sin_cache=normal(3, 64),
        is_neox_style=True,
    )
    assert_same(value, before)


@pytest.mark.parametrize(("is_neox", "expected"), [(True, [1, -4, 3, 2]), (False, [1, 2, -4, 3])])
def test_a_table_row_is_cosines_then_sines(is_neox, expected):
    # A second table must not be mistaken for the first.
    for sign in 1, -1:
        table = sign * torch.tensor([[9.0, 9, 9, 9], [1, 0, 0, 1]])
        query, key = torch.tensor([[[1.0, 2, 3, 4]]] * 2).half()
        torch_npu._npu_rotary_embedding(torch.tensor([1]), query, key, 4, table, is_neox)
        assert (sign * query).tolist() == (sign * key).tolist() == [expected]


@pytest.mark.parametrize("dtype", FLOATS)
def test_p_comes_before_k_and_applies_after_it(dtype):
    logits = torch.tensor([[0.3, 0.1, 0.4, 0.2]]).log().to(dtype)
    p, k = torch.tensor([0.75], dtype=dtype), integers([3])
    assert torch_npu.npu_top_k_top_p(logits, p).isfinite().tolist() == [[True, False, True, True]]
    assert torch_npu.npu_top_k_top_p(logits, p, k).isfinite().tolist() == [[True, False] * 2]


def test_ties_with_the_kth_stay_but_top_p_takes_them_in_order():
    logits = torch.tensor([[2.0, 1, 2, 3]])
    assert torch_npu.npu_top_k_top_p(logits, k=integers([2])).tolist() == [[2, -INF, 2, 3]]
    for p, kept in (0.5, [-INF, -INF, 0, 0]), (0.0, [-INF, -INF, -INF, 0]):
        assert torch_npu.npu_top_k_top_p(torch.zeros(1, 4), torch.tensor([p])).tolist() == [kept]


def test_k_may_exceed_1024():
    (y,) = checked("npu_top_k_top_p", logits=torch.randn(1, 2000), k=integers([1500]))
    assert y.isfinite().sum() == 1500


def test_negative_indices_are_skipped_and_the_last_duplicate_wins(threads):
    x, indices = torch.zeros(3), torch.tensor([[0], [-1]] * 40_000)
    updates = torch.arange(80_000.0)
    assert torch_npu.npu_scatter_nd_update(x, indices, updates).tolist() == [79_998, 0, 0]
    assert not x.any()
    assert torch_npu.npu_scatter_nd_update_(x, indices, updates) is x
    assert x.tolist() == [79_998, 0, 0]


def test_an_index_is_bounded_by_its_own_axis():
    x = torch.zeros(3, 2)
    with refused("indices", x):
        torch_npu.npu_scatter_nd_update_(x, torch.tensor([[0, 0], [0, 2]]), torch.ones(2))
