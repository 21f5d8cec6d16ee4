"""Gates, routers and quantizing activations: their conventions, gradients and rules."""

import pytest
import torch
from torch import bfloat16, float16, float32, int8, int32, int64
from torch.utils._pytree import tree_map_only

import npu_emu
from helpers import FLOATS, NAN, assert_same, products_that_take, random_values, refused
from npu.moe_calls import INFOS, sample
from npu.moe_layers import LAYERS, layer_inputs, plain_loop
from npu_emu import torch_npu
from opinfo.fused import assert_close, assert_gradient_close, integers, normal
from opinfo.info import A2, A5, BEFORE_A5, NONE, SERVING, tensors_in
from opinfo.moe import by_column, choices

SOFTMAX, GATE = "npu_moe_gating_top_k_softmax", "npu_moe_gating_top_k"
ROUTING, V2 = "npu_moe_init_routing", "npu_moe_init_routing_v2"
COUNTING, FINALIZE = "npu_moe_compute_expert_tokens", "npu_moe_finalize_routing"
PERMUTE, UNPERMUTE = "npu_moe_token_permute", "npu_moe_token_unpermute"
SWIGLU, GROUPED_SWIGLU = "npu_dequant_swiglu_quant", "npu_grouped_matmul_swiglu_quant"

# Each token's one value is its number.
TOKENS, CHOSEN = torch.arange(3.0).half()[:, None], integers([[2, 0], [1, 2], [0, 1]])
SORTED, BY_ROW, BY_COLUMN = [0, 2, 1, 2, 0, 1], [4, 0, 2, 5, 1, 3], [4, 2, 1, 0, 5, 3]
# With these, each decimal digit of a token's result is the position of one of its choices.
POSITIONS, DIGITS = torch.arange(6.0)[:, None], torch.tensor([[10.0, 1.0]] * 3)


def flat(results):
    return [result.flatten().tolist() for result in tensors_in(results)]


def route(**options):
    return torch_npu.npu_moe_init_routing_v2(TOKENS, CHOSEN, expert_num=3, **options)


def finalize(index, *mode, rows=POSITIONS, bias=None):
    return torch_npu.npu_moe_finalize_routing(
        rows, None, None, bias, DIGITS, integers(index), CHOSEN, *mode
    )


def test_the_first_router_numbers_by_column():
    _, _, numbers = torch_npu.npu_moe_gating_top_k_softmax(normal(3, 3), k=2)
    assert numbers.tolist() == [[0, 3], [1, 4], [2, 5]]
    results = torch_npu.npu_moe_init_routing(TOKENS, numbers, CHOSEN, 3)
    assert flat(results) == [SORTED, BY_COLUMN, [0, 0, 1, 1, 2, 2]]
    assert torch_npu.npu_moe_compute_expert_tokens(results[2], 4).tolist() == [2, 4, 6, 6]


def test_the_others_number_by_row():
    assert flat(route()[:2]) == [SORTED, BY_ROW]
    assert flat(torch_npu.npu_moe_token_permute(TOKENS, CHOSEN)) == [SORTED, BY_ROW]
    assert route(row_idx_type=1)[1].tolist() == [1, 4, 2, 5, 0, 3]


def test_each_reader_takes_its_numbering():
    padded = POSITIONS.view(3, 2, 1)
    results = [
        finalize(BY_COLUMN),
        finalize(BY_COLUMN, 1, rows=padded),
        finalize(BY_ROW, 2),
        finalize(BY_ROW, 3, rows=padded),
        torch_npu.npu_moe_token_unpermute(POSITIONS, integers(BY_ROW), DIGITS),
    ]
    assert flat(results) == [[40, 25, 13]] * 5


def test_active_num_counts_tokens_in_one_router_and_rows_in_the_other():
    rows, index, _ = torch_npu.npu_moe_init_routing(TOKENS, by_column(3), CHOSEN, 2)
    assert flat([rows, index]) == [SORTED[:4], BY_COLUMN]
    assert flat(route(active_num=2)[:2]) == [SORTED[:2], BY_ROW]


@pytest.mark.parametrize(("kind", "counts"), [(0, [2, 4]), (1, [2, 2]), (2, [1, 2, 2, 2, 0, 0])])
def test_choices_outside_the_range_have_no_row(kind, counts):
    results = route(active_expert_range=[1, 3], expert_tokens_num_type=kind)
    assert flat(results[:3]) == [[1, 2, 0, 1, 0, 0], [2, -1, 0, 3, -1, 1], counts]
    assert results[2].dtype == int64


def test_310p_ignores_the_types_and_the_range():
    with npu_emu.product("310p"):
        results = route(active_expert_range=[1, 3], expert_tokens_num_type=1, row_idx_type=1)
    assert flat(results) == [SORTED, BY_ROW, [2, 4], [0, 0, 0]]
    assert [result.dtype for result in results[1:]] == [int32] * 3


def test_a_dropped_choice_loses_its_bias():
    bias = torch.tensor([[100.0], [200.0], [300.0]])
    assert flat(finalize([-1, 0, 2, -1, -1, -1], 2, bias=bias)) == [[100, 2020, 0]]


def test_unpermute_skips_what_it_does_not_weigh():
    rows = torch.tensor([[1.0], [NAN], [4.0]], requires_grad=True)
    probs = torch.tensor([[2.0, 0.0], [NAN, 3.0], [1.0, NAN]])
    out = torch_npu.npu_moe_token_unpermute(rows, integers([0, 1, 3, 2, 2, -1]), probs)
    assert flat(out) == [[2, 12, 4]]
    assert flat(torch.autograd.grad(out.sum(), rows)) == [[2, 0, 4]]


def test_unpermute_without_probs_sums_nothing():
    assert flat(torch_npu.npu_moe_token_unpermute(POSITIONS, integers(BY_ROW))) == [BY_ROW]


def test_the_softmax_gate_does_not_renormalize_and_marks_finished_tokens():
    finished = torch.tensor([False, True])
    y, chosen, _ = torch_npu.npu_moe_gating_top_k_softmax(torch.zeros(2, 4), finished, 2)
    assert flat([y, chosen]) == [[0.25] * 4, [0, 1, 4, 4]]


@pytest.mark.parametrize(
    ("options", "y"), [({}, 0.125), ({"renorm": 1}, 0.5), ({"norm_type": 1}, 0.5)]
)
def test_a_gates_bias_only_selects(options, y):
    bias = torch.tensor([0.0, 1, 0, 0, 0, 2, 0, 0])
    results = torch_npu.npu_moe_gating_top_k(torch.zeros(1, 8), 2, bias=bias, **options)
    assert flat(results) == [[y, y], [5, 1], [0] * 8]


@pytest.mark.parametrize(("mode", "chosen"), [(0, [0, 1]), (1, [3, 2])])
def test_groups_are_rated_by_their_best_one_or_two(mode, chosen):
    x = torch.tensor([[2.0, -9.0, 1.5, 1.75]])
    results = torch_npu.npu_moe_gating_top_k(x, 2, group_count=2, group_select_mode=mode)
    assert flat(results)[1] == chosen


def test_swiglu_activates_the_second_half_and_divides_by_default():
    x, step = torch.tensor([[-1.0, 20.0]]).half(), torch.tensor([0.5])
    assert flat(torch_npu.npu_dequant_swiglu_quant(x, quant_scale=step)) == [[-40], [0]]
    codes, _ = torch_npu.npu_dequant_swiglu_quant(x, quant_scale=step, activate_left=True)
    assert codes.item() == -11


def test_the_fused_product_takes_totals_where_its_parts_take_sizes():
    call = sample(GROUPED_SWIGLU, group_list=torch.tensor([1, 4]))
    groups = {"group_list": call["group_list"], "split_item": 2, "group_type": 0}
    (acc,) = torch_npu.npu_grouped_matmul(
        [call["x"]], [call["weight"]], **groups, output_dtype=int32
    )
    expected = torch_npu.npu_dequant_swiglu_quant(
        acc.repeat_interleave(2, dim=1),  # its rows must be a multiple of 64 long
        weight_scale=call["weight_scale"].repeat_interleave(2, dim=1),
        activation_scale=call["x_scale"],
        group_index=torch.tensor([1, 3]),
        activate_left=True,
        quant_mode=1,
    )
    codes, scales, _ = torch_npu.npu_grouped_matmul_swiglu_quant(**call)
    assert_close(codes, expected[0][:, ::2])
    assert_close(scales, expected[1])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("layer", LAYERS)
def test_an_expert_layer_is_a_plain_loop(layer, dtype):
    inputs = layer_inputs(dtype)
    assert_close(layer(torch_npu, **inputs), plain_loop(**inputs), factor=2)


def assert_same_gradients(function, formula, *inputs):
    wide = [x.double().requires_grad_() for x in inputs]
    out = function(*(x.requires_grad_() for x in inputs))
    dy = torch.randn_like(out)
    expected = torch.autograd.grad(formula(*wide), wide, dy.double())
    for x, actual, exact in zip(
        inputs, torch.autograd.grad(out, inputs, dy), expected, strict=True
    ):
        assert_gradient_close(actual, exact.to(x.dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("k", "kept"), [(1, None), (3, None), (3, 8), (3, -2), (256, None)])
def test_the_gradient_of_permute(dtype, k, kept):
    chosen = choices(5, k)
    sources = chosen.flatten().argsort(stable=True)[:kept] // k
    assert_same_gradients(
        lambda x: torch_npu.npu_moe_token_permute(x, chosen, kept)[0],
        lambda x: x[sources],
        normal(5, 24, dtype=dtype),
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("probs_dtype", [None, float16, float32])
def test_the_gradients_of_unpermute(dtype, probs_dtype):
    index = integers([3, 0, 8, 3, 9, 1, 7, 3, 2, 12, 5, 4])  # with repeats, and past the last row

    def formula(rows, probs=None):
        terms = torch.cat([rows, rows.new_zeros(4, 24)])[index]
        return terms if probs is None else (terms.view(4, 3, 24) * probs[..., None]).sum(1)

    assert_same_gradients(
        lambda rows, *probs: torch_npu.npu_moe_token_unpermute(rows, index, *probs),
        formula,
        normal(9, 24, dtype=dtype),
        *([normal(4, 3, dtype=probs_dtype)] if probs_dtype else []),
    )


@pytest.mark.parametrize("name", [SOFTMAX, GATE, ROUTING, V2, FINALIZE, SWIGLU])
def test_the_others_raise_in_backward(name):
    call = sample(name)
    next(x for x in tensors_in(call) if x.is_floating_point()).requires_grad_()
    y = next(y for y in INFOS[name].run(call) if y.is_floating_point())
    with pytest.raises(RuntimeError, match=name):
        y.sum().backward()


@pytest.mark.parametrize("name", [SOFTMAX, GATE, ROUTING, V2, FINALIZE, PERMUTE, UNPERMUTE])
def test_dtypes(name):
    def products(dtype):
        call = tree_map_only(
            torch.Tensor, lambda x: x.to(dtype) if x.dtype == float16 else x, sample(name)
        )
        return products_that_take(getattr(torch_npu, name), **call)

    assert products(float16) == INFOS[name].products
    assert products(float32) == (A2 if name == SOFTMAX else INFOS[name].products)
    assert products(bfloat16) == A2
    assert products(torch.float64) == NONE


def swiglu_of(width, dtype=int32, **changes):
    scale = torch.ones(2, width) if dtype == int32 else None
    call = {"x": torch.ones(5, width, dtype=dtype), "weight_scale": scale, "activation_scale": None}
    return call | changes


def grouped_swiglu_of(depth, width):
    weight = torch.ones(2, depth, width, dtype=int8)
    x = torch.ones(5, depth, dtype=int8)
    return {"x": x, "weight": weight, "weight_scale": torch.ones(2, width)}


def unpermute_of(k):
    return {"sorted_indices": torch.zeros(k, dtype=int32), "probs": normal(1, k)}


RULES = [
    (SOFTMAX, {"x": normal(1, 1025), "k": 1024}, SERVING),
    (SOFTMAX, {"x": normal(1, 1025), "k": 1025}, A5),
    (SOFTMAX, {"x": normal(24)}, NONE),
    (GATE, {"x": normal(1, 2048)}, A2),
    (GATE, {"x": normal(1, 2049)}, A5),
    (GATE, {"group_count": 8, "k_group": 2, "k": 6}, A2),
    (GATE, {"group_count": 8, "k_group": 2, "k": 7}, NONE),
    (ROUTING, {"row_idx": by_column(5).long()}, NONE),
    (ROUTING, {"x": random_values((5, 24), int8)}, NONE),
    (V2, {"expert_idx": choices(5).long()}, NONE),
    (V2, {"quant_mode": 1}, A2),
    (V2, {"quant_mode": 1, "x": random_values((5, 24), int8)}, NONE),
    (V2, {"quant_mode": 1, "scale": torch.ones(3, 24)}, NONE),
    (COUNTING, {"num_expert": 2048}, A2),
    (COUNTING, {"num_expert": 2049}, A5),
    (COUNTING, {"sorted_expert_for_source_row": torch.arange(3)}, NONE),
    (COUNTING, {"sorted_expert_for_source_row": choices(5)}, NONE),
    (FINALIZE, {"scales": torch.ones(5, 2)}, A2),
    (FINALIZE, {"expanded_src_to_dst_row": torch.arange(10)}, NONE),
    (FINALIZE, {"export_for_source_row": choices(5).long()}, NONE),
    (PERMUTE, {"indices": choices(5, 512)}, A2),
    (PERMUTE, {"indices": choices(5, 513)}, A5),
    (UNPERMUTE, unpermute_of(512), SERVING),
    (UNPERMUTE, unpermute_of(513), A5),
    (UNPERMUTE, {"sorted_indices": torch.arange(10)}, NONE),
    (UNPERMUTE, {"restore_shape": [1, 2]}, SERVING),
    (SWIGLU, {"dst_type": 1, "round_mode": 0, "activate_dim": -1}, A2),
    (SWIGLU, {"group_index": integers([1, 4])}, NONE),
    (SWIGLU, swiglu_of(96), NONE),
    (SWIGLU, swiglu_of(2 * 10496), A2),
    (SWIGLU, swiglu_of(2 * 10528), A5),
    (SWIGLU, swiglu_of(64, bfloat16), A2),
    (SWIGLU, swiglu_of(64, float32), NONE),
    (SWIGLU, swiglu_of(64, float16, activation_scale=torch.ones(5)), NONE),
    (SWIGLU, swiglu_of(64, float16, bias=normal(64)), NONE),
    (GROUPED_SWIGLU, grouped_swiglu_of(2, 10240), BEFORE_A5),
    (GROUPED_SWIGLU, grouped_swiglu_of(2, 10242), NONE),
    (GROUPED_SWIGLU, grouped_swiglu_of(65535, 2), BEFORE_A5),
    (GROUPED_SWIGLU, grouped_swiglu_of(65536, 2), NONE),
    (GROUPED_SWIGLU, {"group_list": integers([1, 4])}, NONE),
]


@pytest.mark.parametrize(("name", "changes", "products"), RULES)
def test_a_rule(name, changes, products):
    assert products_that_take(getattr(torch_npu, name), **sample(name) | changes) == products


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (ROUTING, {"row_idx": by_column(5) + 1}),
        (ROUTING, {"row_idx": by_column(5) - 1}),
        (FINALIZE, {"expanded_src_to_dst_row": integers([10] * 10)}),
        (FINALIZE, {"expanded_src_to_dst_row": integers([-2] * 10)}),
        (FINALIZE, {"export_for_source_row": choices(5) + 4}),
        (SWIGLU, {"group_index": torch.tensor([2, 4])}),
        (SWIGLU, {"group_index": torch.tensor([-1, 4])}),
        (GROUPED_SWIGLU, {"group_list": torch.tensor([2, 6])}),
    ],
)
def test_out_of_bounds_is_our_own_error(name, changes):
    with refused("expected") as caught:
        INFOS[name].run(sample(name) | changes)
    assert "161002" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (GATE, {"input_ids": torch.arange(5)}),
        (V2, {"quant_mode": 0}),
        (V2, {"drop_pad_mode": 1}),
        (GROUPED_SWIGLU, {"bias": torch.ones(2, 32)}),
    ],
)
def test_what_is_not_emulated_is_no_refusal(name, changes):
    with refused("not emulated", error=NotImplementedError):
        INFOS[name].run(sample(name) | changes)


@pytest.mark.parametrize(("traced_on", "run_on"), [("a2", "310p"), ("310p", "a2")])
def test_a_graph_of_the_second_router_keeps_its_product(traced_on, run_on, fresh_compiler):
    call = sample(V2)
    counts = torch.compile(
        lambda: torch_npu.npu_moe_init_routing_v2(**call)[2].long(), backend="aot_eager"
    )
    with npu_emu.product(traced_on):
        assert_same(counts(), INFOS[V2].expect(call)[2].long())
    with npu_emu.product(run_on), pytest.raises(RuntimeError, match="traced for another"):
        counts()


@pytest.mark.parametrize("dtype", [*FLOATS, int8])
def test_the_second_router_copies_exactly(dtype):
    x, scale = random_values((3, 9), dtype), torch.rand(3)
    rows, _, _, scales = torch_npu.npu_moe_init_routing_v2(x, CHOSEN, scale=scale, expert_num=3)
    assert_same(rows, x[SORTED])
    assert_same(scales, scale[SORTED])
