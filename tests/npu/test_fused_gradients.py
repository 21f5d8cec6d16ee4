import pytest
import torch
from torch.utils._pytree import tree_map_only

import npu_emu
from helpers import FLOATS, refused
from npu.fused_calls import INFOS, difference_quotient, run, sample
from npu.fused_llama import assert_fusing_changes_nothing
from npu_emu import torch_npu
from opinfo.attention import COMPRESSED, shape_in
from opinfo.fused import assert_close, assert_gradient_close, normal
from opinfo.info import tensors_in
from reference import attention

FUSION = "npu_fusion_attention"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("npu_rms_norm", {"self": (3, 2, 7), "gamma": (7,)}, {"epsilon": 0.5}),
        ("npu_rms_norm", {"self": (3, 2, 7), "gamma": (2, 7)}, {}),
        ("npu_rms_norm", {"self": (7,), "gamma": (7,)}, {}),
        ("npu_swiglu", {"self": (3, 8)}, {}),
        ("npu_swiglu", {"self": (2, 4, 3)}, {"dim": 1}),
        ("npu_gelu", {"self": (33,)}, {}),
        ("npu_gelu", {"self": (33,)}, {"approximate": "tanh"}),
        ("npu_fast_gelu", {"self": (33,)}, {}),
        ("npu_rotary_mul", {"self": (2, 2, 3, 4), "r1": (2, 1, 3, 4), "r2": (2, 1, 3, 4)}, {}),
        (
            "npu_rotary_mul",
            {"self": (2, 3, 6), "r1": (1, 3, 6), "r2": (1, 3, 6)},
            {"rotary_mode": "interleave"},
        ),
        (
            FUSION,
            {"query": (1, 3, 4, 3), "key": (1, 4, 2, 3), "value": (1, 4, 2, 2)},
            {
                "head_num": 4,
                "input_layout": "BSND",
                "scale": 0.4,
                "atten_mask": torch.eye(3, 4) > 0,
            },
        ),
    ],
)
def test_the_gradient_is_that_of_the_formula(name, shapes, options, dtype):
    inputs = {n: normal(*shape, dtype=dtype).requires_grad_() for n, shape in shapes.items()}
    y = run(name, inputs | options)[0]
    dy = torch.randn_like(y)
    for argument, gradient in zip(
        inputs, torch.autograd.grad(y, [*inputs.values()], dy), strict=True
    ):
        expected = difference_quotient(name, inputs | options, argument, dy)
        assert_gradient_close(gradient, expected.to(dtype))


def test_a_float32_gamma_gets_a_float32_gradient():
    call = {"self": normal(3, 16), "gamma": torch.randn(16, requires_grad=True)}
    y = run("npu_rms_norm", call)[0]
    y.backward(torch.ones_like(y))
    expected = difference_quotient("npu_rms_norm", call, "gamma", 1)
    assert_gradient_close(call["gamma"].grad, expected.float())


def gradients_of(call, dy, **drawn):
    """From the reference's forward and backward."""
    out, largest, total, _ = attention.npu_fusion_attention(**call, **drawn)
    call = {"scale_value" if name == "scale" else name: value for name, value in call.items()}
    statistics = {"softmax_max": largest, "softmax_sum": total, "attention_in": out}
    return out, attention.npu_fusion_attention_grad(**call, dy=dy, **statistics, **drawn)[:3]


PACKED = {"actual_seq_qlen": [4, 4, 9, 11], "actual_seq_kvlen": [6, 8, 11, 11]}
CAUSAL = {"atten_mask": COMPRESSED, "sparse_mode": 3}
WINDOW = {"atten_mask": COMPRESSED, "sparse_mode": 4, "pre_tockens": 70, "next_tockens": 1}


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("layout", "rows", "columns", "options"),
    [
        ("BSH", 9, 9, CAUSAL),
        ("SBH", 5, 9, CAUSAL),
        ("BNSD", 9, 5, CAUSAL),
        ("BSND", 5, 9, CAUSAL | {"sparse_mode": 2}),
        ("BSND", 300, 600, WINDOW),
        ("BSND", 5, 9, {"pse": (2, 4, 5, 9)}),
        ("BNSD", 5, 9, CAUSAL | {"keep_prob": 0.75}),
        ("TND", 12, 12, PACKED | CAUSAL),
        ("TND", 12, 12, PACKED | {"keep_prob": 0.75, "softmax_layout": "TND"}),
    ],
)
def test_attention_backward(layout, rows, columns, options, dtype):
    sizes = {"query": (4, rows), "key": (2, columns), "value": (2, columns)}
    inputs = {
        name: normal(*shape_in(layout, 2, *size, 8), dtype=dtype).requires_grad_()
        for name, size in sizes.items()
    }
    call = inputs | {"head_num": 4, "input_layout": layout, "scale": 0.3} | options
    call |= {"pse": normal(*call["pse"], dtype=dtype)} if "pse" in call else {}
    out, largest, total, _, seed, offset, numels = torch_npu.npu_fusion_attention(**call)
    dy, drawn = torch.randn_like(out), {"seed": seed, "offset": offset}
    expected_out, expected = gradients_of(call, dy, **drawn)
    assert_close(out, expected_out)

    by_autograd = torch.autograd.grad(out, [*inputs.values()], dy)
    call |= {"softmax_max": largest, "softmax_sum": total, "attention_in": out, "numels": numels}
    call["scale_value"] = call.pop("scale")
    by_hand = torch_npu.npu_fusion_attention_grad(**call, dy=dy, **drawn)[:3]
    for pair in zip([*by_autograd, *by_hand], expected * 2, strict=True):
        assert_gradient_close(*pair)


def test_ring_attention():
    query, key, value, dy = torch.randn(4, 2, 3, 12, 8)
    blocks = list(zip(key.split(4, 2), value.split(4, 2), strict=True))
    parts = [torch_npu.npu_fusion_attention(query, *kv, 3, "BNSD", scale=0.3) for kv in blocks]
    outs, maxima, sums = (torch.stack([part[i] for part in parts]) for i in range(3))
    weights = sums * (maxima - maxima.amax(0)).exp()
    out = (outs * (weights / weights.sum(0))[..., :1]).sum(0)
    whole = {"softmax_max": maxima.amax(0), "softmax_sum": weights.sum(0), "attention_in": out}
    parts = [
        torch_npu.npu_fusion_attention_grad(query, *kv, dy, 3, "BNSD", scale_value=0.3, **whole)
        for kv in blocks
    ]
    dq, dk, dv = ([part[i] for part in parts] for i in range(3))

    call = {"query": query, "key": key, "value": value, "head_num": 3, "input_layout": "BNSD"}
    expected_out, expected = gradients_of(call | {"scale": 0.3}, dy)
    assert_close(out, expected_out)
    for pair in zip((sum(dq), torch.cat(dk, 2), torch.cat(dv, 2)), expected, strict=True):
        assert_gradient_close(*pair)


@pytest.mark.filterwarnings("ignore:The gradient of npu_fusion_attention's pse")
@pytest.mark.parametrize("shape", [(2, 2, 3, 4), (1, 2, 3, 4), (2, 2, 1, 4)])
def test_the_gradient_of_pse(shape):
    query, dy, key, pse = *torch.randn(2, 2, 2, 3, 8), torch.randn(2, 1, 4, 8), torch.randn(shape)
    pse.requires_grad_()
    out = torch_npu.npu_fusion_attention(query, key, key, 2, "BNSD", pse=pse, scale=0.3)[0]
    formula = ((query @ key.mT + pse) * 0.3).softmax(-1) @ key
    assert_gradient_close(*(torch.autograd.grad(y, pse, dy)[0] for y in (out, formula)))


# The indexer gives its inputs zeros, and the others go from or to integers.
DO_NOT_RAISE = {"npu_lightning_indexer", "npu_sign_bits_pack", "npu_sign_bits_unpack"}


@pytest.mark.parametrize(
    "name", [name for name in INFOS if not INFOS[name].differentiable and name not in DO_NOT_RAISE]
)
def test_the_others_raise_only_in_backward(name):
    npu_emu.set_product(INFOS[name].products[0])

    def tracked(x):
        return x.requires_grad_().clone() if x.is_floating_point() else x

    results = run(name, tree_map_only(torch.Tensor, tracked, sample(name)))
    result = next(x for x in tensors_in(results) if x.is_floating_point())
    with refused("gradient"):
        result.sum().backward()


@pytest.mark.parametrize("name", ["npu_rms_norm", "npu_gelu", "npu_fast_gelu", "npu_rotary_mul"])
def test_backward_runs_on_atlas_training(name):
    call = sample(name)
    with npu_emu.product("910"):
        call["self"].requires_grad_()
        run(name, call)[0].sum().backward()
    assert call["self"].grad.any()


def test_a_fused_llama_is_the_plain_one(monkeypatch):
    assert_fusing_changes_nothing(torch_npu, "cpu", monkeypatch)


@pytest.mark.parametrize(("rows", "columns"), [(70, 70), (33, 600), (600, 33)])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("shift", [0, 3, 30])
def test_gradients_with_and_without_torchs_flash_kernel(rows, columns, causal, shift):
    """The shift adds its square to every score. Large scores leave no bits for the log of a sum."""
    q, k, v = torch.randn(1, 4, rows, 8), *torch.randn(2, 1, 2, columns, 8)
    q, k = (torch.cat([(x[..., 1:] * 4).round() / 4, 0 * x[..., :1] + shift], -1) for x in (q, k))
    dy, options = (
        torch.randn_like(q),
        {"atten_mask": COMPRESSED, "sparse_mode": 2} if causal else {},
    )
    given = [x.clone().requires_grad_() for x in (q, k, v)]
    exact = [x.double().requires_grad_() for x in (q, k, v)]
    torch_npu.npu_fusion_attention(*given, 4, "BNSD", **options)[0].backward(dy)
    scores = exact[0] @ exact[1].repeat_interleave(2, 1).mT
    scores = scores.masked_fill(COMPRESSED[:rows, :columns] & causal, -torch.inf)
    (scores.softmax(-1) @ exact[2].repeat_interleave(2, 1)).backward(dy.double())
    for ours, expected in zip(given, exact, strict=True):
        assert_gradient_close(ours.grad, expected.grad.float())
