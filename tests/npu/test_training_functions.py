"""Gates, losses, optimizers and sign bits, where the obvious reading is wrong."""

import pytest
import torch
from torch import bfloat16, float16, int8, int32

import npu_emu
from helpers import FLOATS, assert_all_same, assert_same, products_that_take, refused
from npu.fused_calls import checked, difference_quotient, run, sample
from npu_emu import torch_npu
from opinfo.fused import assert_close, assert_gradient_close, normal


def test_geglu_activates_the_second_half():
    results = checked("npu_geglu", self=torch.tensor([2.0, -1]))
    assert [x.item() for x in results] == pytest.approx([-0.3176, -0.1588], abs=1e-4)


def test_a_hidden_row_is_uniform():
    call = {"x": torch.tensor([[[[5.0, -3]]]]), "mask": torch.ones(2, dtype=torch.bool)}
    assert checked("npu_scaled_masked_softmax", **call)[0].flatten().tolist() == [0.5, 0.5]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("npu_geglu", {}),
        ("npu_geglu", {"approximate": 0, "activate_left": True}),
        (
            "npu_scaled_masked_softmax",
            {"x": normal(1, 1, 2, 3), "mask": torch.tensor([[True], [False]])},
        ),
        ("npu_scaled_masked_softmax", {"x": normal(1, 2, 3, 4), "fixed_triu_mask": True}),
        (
            "npu_cross_entropy_loss",
            {"reduction": "none", "target": torch.tensor([3, -1, 0, 9, 9]), "ignore_index": -1},
        ),
        ("npu_cross_entropy_loss", {"weight": torch.rand(24) + 1, "label_smoothing": 0.2}),
    ],
)
def test_gradients(name, options, dtype):
    call = sample(name) | options
    first = next(iter(call))
    x = call[first] = call[first].to(dtype, copy=True).requires_grad_()
    y = run(name, call)[0]
    dy = torch.randn_like(y)
    y.backward(dy)
    assert_gradient_close(x.grad, difference_quotient(name, call, first, dy).to(dtype))


def test_the_backward_functions_are_the_gradients():
    x, gamma, dy = (torch.randn(shape).requires_grad_() for shape in ((3, 8), 8, (3, 8)))
    y, rstd = torch_npu.npu_rms_norm(x, gamma)
    explicit = torch_npu.npu_rms_norm_backward(dy, x, gamma, rstd)
    explicit += (torch_npu.npu_swiglu_backward(dy[:, :4], x),)
    expected = torch.autograd.grad(y, (x, gamma), dy) + torch.autograd.grad(
        torch_npu.npu_swiglu(x), x, dy[:, :4]
    )
    for pair in zip(explicit, expected, strict=True):
        assert_gradient_close(*pair)


def test_layer_norm_eval_has_no_gradient():
    with refused("no gradient"):
        torch_npu.npu_layer_norm_eval(torch.randn(2, 3, requires_grad=True), [3]).sum().backward()


def fresh_state(dtype=torch.float32):
    return torch.ones(3, dtype=dtype), *torch.zeros(2, 3, dtype=dtype).clone().unbind()


def adam_w(powers, state):
    grad = torch.full_like(state[0], 2)
    return torch_npu.npu_apply_adam_w(
        *powers, 0.1, 0, 0.9, 0.999, 1e-8, grad, None, False, False, out=state
    )


def adam(powers, state):
    grad = torch.full_like(state[0], 2)
    return torch_npu.npu_apply_adam(*powers, 0.1, 0.9, 0.999, 1e-8, grad, False, False, out=state)


@pytest.mark.parametrize(
    ("step", "powers", "expected"),
    [(adam_w, (1, 1), 0.9), (adam, (0.9, 0.999), 0.9), (adam, (1, 1), torch.nan)],
)
def test_the_first_step(step, powers, expected):
    state = fresh_state()
    assert all(
        returned is given for returned, given in zip(step(powers, state), state, strict=True)
    )
    assert [x[0].item() for x in state] == pytest.approx(
        [expected, 0.2, 0.004], rel=1e-4, nan_ok=True
    )


def test_bfloat16_makes_a_beta_of_1():
    assert adam_w((1, 1), fresh_state(bfloat16))[2].tolist() == [0] * 3


@pytest.mark.parametrize("step", [adam, adam_w])
def test_a_compiled_step(step, fresh_compiler):
    eager, compiled = (tuple(x.clone() for x in fresh_state()) for _ in range(2))
    step((0.5, 0.5), eager)
    torch.compile(step, fullgraph=True, backend="aot_eager")((0.5, 0.5), compiled)
    assert_all_same(compiled, eager)


def test_an_optimizer_needs_its_state():
    with refused(r"expected out=\(var, m, v\)"):
        torch_npu.npu_apply_adam(1, 1, 0.1, 0.9, 0.999, 1e-8, torch.ones(3), False, False)
    with refused("expected var, m and v"):
        adam((0.5, 0.5), fresh_state()[:2])


def test_zero_has_a_positive_sign():
    packed = torch_npu.npu_sign_bits_pack(torch.tensor([0.0, -1, 2]), 1)
    assert packed.tolist() == [[5]]
    assert torch_npu.npu_sign_bits_unpack(packed[0], 2, float16).tolist() == [
        [1, -1, 1, -1],
        [-1] * 4,
    ]


def test_prefetch_only_checks():
    x = torch.ones(4, dtype=torch.int16)
    assert products_that_take(torch_npu.npu_prefetch, x, None, 99, 7) == npu_emu.PRODUCTS
    for size, offset in (0, 0), (1, -1), (1, 8):
        with refused("max_size is 0|offset is"):
            torch_npu.npu_prefetch(x, x, size, offset)


def packed(values):
    rows = torch_npu.npu_convert_weight_to_int4pack(values.int().flatten(0, -2))
    return rows.unflatten(0, values.shape[:-1])


def in_low_bits(scale):
    """The high half of a word does not count."""
    return scale.view(int32).long() & 0xFFFFFFFF | 0x1234 << 40


def int4_product(x, weight, scale, sizes, **options):
    lists = {name: [value] for name, value in options.items()}
    call = {
        "group_list": torch.tensor(sizes),
        "group_list_type": 1,
        "group_type": 0,
        "split_item": 2,
    }
    return torch_npu.npu_grouped_matmul(
        [x], [packed(weight)], scale=[scale], **lists, **call, output_dtype=float16
    )[0]


@pytest.mark.parametrize(("bias", "expected"), [(0, 3), (12, 15)])
def test_int8_rows_lose_8(bias, expected):
    arguments = (
        torch.full((1, 1), 10, dtype=int8),
        torch.full((1, 1, 8), 3),
        in_low_bits(torch.full((1, 8), 0.5)),
        [1],
    )
    y = int4_product(
        *arguments, bias=torch.full((1, 8), float(bias)), per_token_scale=torch.ones(1)
    )
    assert y.tolist() == [[expected] * 8]


@pytest.mark.parametrize("runs", [(), (1,), (4,)])
@pytest.mark.parametrize("is_packed", [False, True])
def test_int4_experts_with_integer_rows(runs, is_packed):
    x, weight = (
        torch.randint(*((-8, 8) if is_packed else (-128, 128)), (5, 32)),
        torch.randint(-8, 8, (3, 32, 16)),
    )
    scale, bias, per_token = torch.randn(3, *runs, 16) / 9, torch.randn(3, 16), torch.rand(5, 1)
    floats = weight * scale.double().view(3, -1, 16).repeat_interleave(32 // (runs or [1])[0], 1)
    experts = [0, 0, 2, 2, 2]
    exact = torch.einsum("mk,mkn->mn", x.double() - (0 if is_packed else 8), floats[experts])
    arguments = packed(x) if is_packed else x.to(int8), weight, in_low_bits(scale), [2, 0, 3]
    options = {"per_token_scale": per_token} | ({} if is_packed else {"bias": bias})
    expected = (exact + (0 if is_packed else bias[experts])) * per_token
    assert_close(int4_product(*arguments, **options), expected.half())
    if is_packed:
        assert_close(int4_product(*arguments), exact.half())


def test_what_int4_experts_lack():
    x, weight, scale = torch.ones(1, 8, dtype=int8), torch.ones(1, 8, 8), torch.ones(1, 8)
    whole = {"bias": scale, "per_token_scale": torch.ones(1)}
    for given, options in (
        (scale, whole),
        (in_low_bits(scale), whole | {"offset": scale}),
        *((in_low_bits(scale), {name: whole[name]}) for name in whole),
    ):
        with refused("not emulated", error=NotImplementedError):
            int4_product(x, weight, given, [1], **options)


def test_x_dtype_may_name_the_dtype_of_x():
    x, experts = normal(3, 8), torch.tensor([[1], [0], [1]], dtype=int32)
    options = {"expert_num": 2, "active_expert_range": [0, 2], "expert_tokens_num_flag": True}
    expected = torch_npu.npu_moe_init_routing_v2(x, experts, **options)[0]
    for name in float16, torch_npu.float16:
        assert_same(
            torch_npu.npu_moe_init_routing_v2(x, experts, x_dtype=name, **options)[0], expected
        )
    for more in {"x_dtype": bfloat16}, {"x_dtype": float16, "quant_mode": 1}:
        with refused("not emulated", error=NotImplementedError):
            torch_npu.npu_moe_init_routing_v2(x, experts, **more, **options)
