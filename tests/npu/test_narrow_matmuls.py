"""950's products and experts, called as vllm-ascend calls them, against float64."""

import numpy as np
import pytest
import torch
from torch import bfloat16, float8_e4m3fn, float8_e8m0fnu, float32, int8, uint8

import npu_emu
from helpers import (
    FLOATS,
    assert_all_same,
    assert_same,
    assert_within_rounding,
    random_scales,
    refused,
)
from npu_emu import torch_npu
from opinfo.narrow_floats import mx_scales, random_codes
from reference import narrow_floats as reference
from reference.narrow_floats import E1M2, E2M1, E4M3, E5M2, E8M0, HIF8, row_values, weight_values

IN_MX = {"scale_dtype": E8M0, "pertoken_scale_dtype": E8M0, "group_sizes": [1, 1, 32]}
ONE = torch.ones(1)


@pytest.fixture(autouse=True)
def on_950(known_state):
    npu_emu.set_product("950")


def filled(value, *shape, kind=E4M3):
    return reference.enc(np.full(shape, value, np.float32), kind)


def as_bytes(values):
    return torch.tensor(values, dtype=uint8)


def product(x1, x2, scale, **options):
    return torch_npu.npu_quant_matmul(x1, x2, scale, **{"output_dtype": float32} | options)


def assert_product(actual, exact, dtype=bfloat16):
    assert_within_rounding(actual, torch.from_numpy(exact), dtype)


def test_the_examples():
    x1, x2 = filled(1, 1, 64), filled(2, 64, 1)
    assert product(x1, x2, ONE / 10).item() == 12.796875
    assert product(x1, x2, torch_npu.npu_trans_quant_param(ONE / 10)).item() == 12.796875
    assert product(x1, x2, ONE / 10, bias=128 * ONE).item() == 2 * 12.796875
    assert product(x1, x2, ONE / 5, pertoken_scale=ONE / 2).item() == 12.796875
    assert product(x1, x2, ONE / 5, pertoken_scale=ONE / 2, bias=0 * ONE) == 12.8
    scales = as_bytes([[[126, 127]]]), as_bytes([[[127, 128]]])
    assert product(x1, x2, scales[0], pertoken_scale=scales[1], **IN_MX).item() == 160
    scales = torch.tensor([[1.0], [10]]), torch.tensor([[0.5, 1]])
    assert product(filled(1, 1, 130), filled(2, 130, 1), scales[0], pertoken_scale=scales[1]) == 168


def test_extreme_mx_scales_cancel_and_the_padding_is_ignored():
    scales = as_bytes([[[254, 255]]]), as_bytes([[[0, 255]]])
    result = product(
        filled(1, 1, 32), filled(448, 32, 1), scales[0], pertoken_scale=scales[1], **IN_MX
    )
    assert result.item() == 32 * 448


def test_w8a8_fp8_dynamic():
    x, weight, scale = (
        torch.randn(7, 200).bfloat16(),
        random_codes(E4M3, 90, 200),
        random_scales(90),
    )
    codes, per_token = torch_npu.npu_dynamic_quant(x, dst_type=float8_e4m3fn)
    stored = weight.transpose(0, 1).contiguous()
    y = product(codes, stored, scale, pertoken_scale=per_token, output_dtype=x.dtype)
    assert_product(y, row_values(codes, per_token) @ weight_values(stored, scale))
    exact = x.double().numpy() @ weight_values(stored, scale)
    assert np.linalg.norm(y.double().numpy() - exact) < 0.04 * np.linalg.norm(exact)


@pytest.mark.parametrize("kind", [E4M3, E2M1])
@pytest.mark.parametrize("depth", [32, 96, 200])
def test_w8a8_mxfp8_and_w4a4_mxfp4(kind, depth):
    x, bias, count = torch.randn(7, depth).bfloat16(), torch.randn(90), -(-depth // 32)
    loaded, loaded_scale = random_codes(kind, 90, depth), mx_scales(90, count)[..., 0]
    paired = torch.nn.functional.pad(loaded_scale, (0, count % 2)).reshape(90, -1, 2)
    weight, scale = loaded.transpose(0, 1), paired.transpose(0, 1)
    if kind == E4M3:
        weight, scale, told = weight.contiguous(), scale.contiguous(), {}
        codes, per_token = torch_npu.npu_dynamic_mx_quant(x, dst_type=float8_e4m3fn)
    else:
        told = {"x1_dtype": E2M1, "x2_dtype": E2M1}
        codes, per_token = torch_npu.npu_dynamic_mx_quant(x, dst_type=E2M1, round_mode="round")
    options = {"pertoken_scale": per_token, "bias": bias, "output_dtype": bfloat16, **IN_MX, **told}
    exact = row_values(codes, per_token, kind) @ reference.mx_values(loaded, paired, kind).T
    assert_product(product(codes, weight, scale, **options), exact + bias.numpy())


def test_float4_packed_along_the_columns():
    x1, per_token = torch_npu.npu_dynamic_mx_quant(torch.randn(3, 70))
    x2, scale = torch_npu.npu_dynamic_mx_quant(torch.randn(70, 6), axis=0)
    y = product(x1, x2, scale, pertoken_scale=per_token, x1_dtype=E2M1, x2_dtype=E2M1, **IN_MX)
    assert_product(y, row_values(x1, per_token, E2M1) @ weight_values(x2, scale, E2M1), float32)


@pytest.mark.parametrize(("left", "right"), [(E4M3, E5M2), (E5M2, E5M2), (HIF8, HIF8)])
@pytest.mark.parametrize("rows_together", [1, 128])
@pytest.mark.parametrize("dtype", FLOATS)
def test_scales_per_block(left, right, rows_together, dtype):
    x1, x2 = random_codes(left, 130, 260), random_codes(right, 140, 260).t()
    per_token, scale = torch.rand(-(-130 // rows_together), 3), torch.rand(2, 3).t()
    exact = row_values(x1, per_token, left) @ weight_values(x2, scale, right)
    options = {"pertoken_scale": per_token, "x1_dtype": left, "x2_dtype": right}
    for sizes in None, [0, 0, 128], [rows_together, 128, 128]:
        assert_product(
            product(x1, x2, scale, group_sizes=sizes, output_dtype=dtype, **options), exact, dtype
        )


def test_batches_broadcast_and_m_or_n_may_be_0():
    x1, x2, per_token = (
        random_codes(E4M3, 2, 1, 3, 9),
        random_codes(E5M2, 4, 9, 5),
        random_scales(3),
    )
    scale, bias = random_scales(5), torch.randn(1, 5)
    sums = reference.values_of(x1) @ reference.values_of(x2)
    exact = sums * scale.numpy() * per_token.numpy()[:, None] + bias.numpy()
    assert_product(product(x1, x2, scale, pertoken_scale=per_token, bias=bias), exact, float32)
    assert product(x1[..., :0, :], x2[0], ONE).shape == (2, 1, 0, 5)
    assert product(x1[0, 0].view(int8), x2[0, :, :0].view(int8), ONE, output_dtype=int8).shape == (
        3,
        0,
    )


def test_int8_takes_a_packed_scale_for_bfloat16():
    x1, x2 = torch.ones(1, 64, dtype=int8), torch.full((64, 1), 2, dtype=int8)
    packed = torch_npu.npu_trans_quant_param(ONE / 10)
    assert_same(
        product(x1, x2, packed, output_dtype=bfloat16), torch.tensor([[12.796875]]).bfloat16()
    )


def test_an_expanded_scale_is_not_a_transposed_one():
    per_token = torch.ones(1, 2).expand(3, 2)
    y = product(filled(1, 3, 256), filled(1, 256, 256), torch.ones(2, 2), pertoken_scale=per_token)
    assert y.unique().tolist() == [256]


def mx_call(**changes):
    operands = {"x1": filled(1, 4, 128), "x2": filled(1, 128, 6), "scale": mx_scales(2, 6)}
    return operands | {"pertoken_scale": mx_scales(4, 2), "output_dtype": float32} | IN_MX | changes


PLAIN = dict.fromkeys(IN_MX) | {"scale": ONE, "pertoken_scale": None}
PER_BLOCK = PLAIN | {"scale": torch.ones(1, 1), "pertoken_scale": torch.ones(4, 1)}
IN_FLOAT4 = {"x1": filled(1, 4, 128, kind=E2M1), "x2": filled(1, 128, 6, kind=E2M1)}
IN_FLOAT4 |= {"x1_dtype": E2M1, "x2_dtype": E2M1}


@pytest.mark.parametrize(
    ("pattern", "changes"),
    [
        ("output_dtype not implemented for DT_INT8", {"output_dtype": None}),
        ("scale not implemented for DT_UINT8", {"scale_dtype": None}),
        ("x1 not implemented for DT_UINT8", IN_FLOAT4 | {"x1_dtype": None}),
        ("Tensor bias", {"bias": torch.ones(6).half()}),
        ("Tensor offset", PLAIN | {"offset": ONE}),
        ("Tensor x2", PLAIN | {"x2": filled(1, 128, 6, kind=HIF8), "x2_dtype": HIF8}),
        (r"group_sizes is \[1, 1, 64\]", {"group_sizes": [1, 1, 64]}),
        (r"group_sizes is \[1, 64, 128\]", PER_BLOCK | {"group_sizes": [1, 64, 128]}),
        (r"scale has shape \[4, 6\]", {"scale": mx_scales(4, 3).flatten(1)}),
        ("expected None with scales per block", PER_BLOCK | {"bias": torch.ones(6)}),
        (": Input x2 tensor and scale tensor's transpose", {"x2": filled(1, 6, 128).t()}),
        (
            ": Input x1 tensor and pertoken_scale",
            {"pertoken_scale": mx_scales(2, 4).transpose(0, 1)},
        ),
        ("K = 2", IN_FLOAT4 | {"x1": as_bytes([[1]]), "x2": as_bytes([[1], [1]])}),
        ("a batch.*not emulated", {"x1": filled(1, 2, 4, 128)}),
        ("transposed float4 x1 is not emulated", IN_FLOAT4 | {"x1": IN_FLOAT4["x2"].t()}),
        ("e1m2.*not emulated", IN_FLOAT4 | {"x1_dtype": E1M2, "x2_dtype": E1M2}),
        ("e4m3fn and x2 is float4.*not emulated", {"x2": IN_FLOAT4["x2"], "x2_dtype": E2M1}),
        ("said to hold uint8, which is not emulated", {"x1_dtype": uint8}),
        ("y_scale is not emulated", {"y_scale": ONE}),
        (
            "int8 with scales per block is not emulated",
            PER_BLOCK
            | {
                "x1": torch.ones(4, 128).char(),
                "x2": torch.ones(128, 6).char(),
                "output_dtype": bfloat16,
            },
        ),
    ],
)
def test_bad_products(pattern, changes):
    with refused(pattern) as caught:
        torch_npu.npu_quant_matmul(**mx_call(**changes))
    assert (caught.type is NotImplementedError) == ("not emulated" in pattern)


def grouped(x, x_scale, weight, scale, sizes, **options):
    lists = {"scale": [scale], "per_token_scale": [x_scale], "group_list": torch.as_tensor(sizes)}
    usual = {"split_item": 2, "group_type": 0, "group_list_type": 1, "output_dtype": bfloat16}
    if scale.element_size() == 1:
        usual |= {"scale_dtype": E8M0, "per_token_scale_dtype": E8M0}
    return torch_npu.npu_grouped_matmul([x], [weight], **lists | usual | options)[0]


def grouped_example(**options):
    scale = as_bytes([127, 128]).view(2, 1, 1, 1).expand(2, 1, 1, 2)
    per_token = torch.full((3, 1, 2), 127, dtype=uint8)
    return grouped(filled(1, 3, 64), per_token, filled(2, 2, 64, 1), scale, [1, 2], **options)


def test_the_grouped_example():
    assert grouped_example().tolist() == [[128], [256], [256]]
    by_name = {"group_list": torch.tensor([[1, 1], [0, 2]]), "group_list_type": 2}
    assert grouped_example(**by_name).tolist() == [[256], [128], [128]]
    with refused("Tensor output_dtype"):
        grouped_example(output_dtype=None)
    with refused("scale not implemented for DT_UINT8"):
        grouped_example(scale_dtype=None)
    for later in {"bias": [torch.ones(2, 1)]}, {"group_type": 2}, {"per_token_scale": None}:
        with refused("not emulated", error=NotImplementedError):
            grouped_example(**later)
    for x_scale in torch.ones(1), torch.ones(2, 1):
        with refused("whole tensor is not emulated", error=NotImplementedError):
            grouped(filled(1, 3, 64), x_scale, filled(2, 2, 64, 4), torch.ones(2, 4), [1, 2])


def test_the_other_products_refuse_and_name_950():
    rows, experts = torch.ones(2, 64).half(), torch.zeros(2, 1).int()
    for call in (
        grouped_example,
        lambda: torch_npu.npu_quant_matmul(**mx_call()),
        lambda: torch_npu.npu_moe_init_routing_v2(rows, experts, quant_mode=3),
        lambda: torch_npu.npu_moe_init_routing_v2(filled(1, 2, 64), experts),
    ):
        for other in "a2", "a3", "310p", "910":
            with npu_emu.product(other), refused("^call aclnn.*atlas_a5") as caught:
                call()
            assert caught.type is RuntimeError


def test_grouped_scales_per_block_and_a_float4_bias():
    x, weight, sizes = random_codes(HIF8, 9, 130), random_codes(HIF8, 3, 130, 140), [4, 0, 5]
    operands = x, torch.rand(9, 2), weight, torch.rand(3, 2, 2), sizes
    actual = grouped(*operands, x_dtype=HIF8, weight_dtype=HIF8)
    assert_product(actual, reference.grouped_product(*operands, HIF8))
    x, weight, bias = random_codes(E2M1, 9, 70), random_codes(E2M1, 3, 70, 6), torch.randn(3, 6)
    operands = x, mx_scales(9, 2), weight, mx_scales(3, 2, 6), sizes
    actual = grouped(*operands, x_dtype=E2M1, weight_dtype=E2M1, bias=[bias])
    assert_product(
        actual, reference.grouped_product(*operands, E2M1) + bias.numpy().repeat(sizes, 0)
    )


def test_the_swiglu_example():
    weight = torch.zeros(1, 32, 64)
    weight[0, 0] = torch.tensor([1, 3]).repeat_interleave(32)
    y, scale = torch_npu.npu_grouped_matmul_swiglu_quant_v2(
        filled(1, 2, 32),
        [weight.to(float8_e4m3fn)],
        [torch.ones(1, 1, 64, 2).to(float8_e8m0fnu)],
        torch.ones(2, 1, 2).to(float8_e8m0fnu),
        torch.tensor([2]),
        dequant_mode=2,
        quant_mode=2,
        quant_dtype=float8_e4m3fn,
    )
    assert_same(y, filled(288, 2, 32))
    assert_same(scale, as_bytes([[[120, 0]]] * 2).view(float8_e8m0fnu))


def assert_within_a_step(codes, expected, kind):
    """Neighbouring values have neighbouring places among all of the format's."""
    assert (codes.dtype, codes.shape) == (expected.dtype, expected.shape)
    grid = np.unique(reference.values_of(torch.arange(256, dtype=uint8).view(codes.dtype), kind))
    ours, theirs = (
        np.searchsorted(grid, reference.values_of(one, kind)) for one in (codes, expected)
    )
    assert np.abs(ours - theirs).max() <= 1
    assert (ours == theirs).mean() > 0.99


@pytest.mark.parametrize(
    ("kind", "is_mx", "routing_mode"),
    [
        (E4M3, True, 3),
        (E5M2, True, 2),
        (E2M1, True, 9),
        (E4M3, True, -1),
        (E2M1, True, -1),
        (E4M3, False, -1),
    ],
)
def test_the_experts(kind, is_mx, routing_mode):
    x, choices = torch.randn(6, 96).bfloat16(), torch.rand(6, 4).topk(2).indices.int()
    tokens = choices.flatten().argsort(stable=True) // 2
    sizes = choices.flatten().bincount(minlength=4)
    told = E2M1 if kind == E2M1 else None
    quantize = torch_npu.npu_dynamic_mx_quant if is_mx else torch_npu.npu_dynamic_quant
    codes, scales = quantize(x, dst_type=kind)

    given = {"x": codes, "scale": scales, "x_dtype": told} if routing_mode == -1 else {"x": x}
    counted = {"expert_num": 4, "expert_tokens_num_type": 1, "expert_tokens_num_flag": True}
    rows, _, counts, row_scales = torch_npu.npu_moe_init_routing_v2(
        expert_idx=choices, quant_mode=routing_mode, **given, **counted
    )
    expected = scales[tokens]
    expected = expected.flatten(1).view(float8_e8m0fnu) if routing_mode in (2, 3) else expected
    assert_all_same(
        [rows, counts, row_scales], [codes.view(uint8)[tokens].view(codes.dtype), sizes, expected]
    )
    row_scales = row_scales.view(12, -1, 2) if is_mx else row_scales

    def weights(columns, depth):
        scale = mx_scales(4, columns, 2).transpose(1, 2) if is_mx else torch.rand(4, columns)
        return random_codes(kind, 4, columns, depth).transpose(1, 2), scale

    (up, up_scale), (down, down_scale) = weights(140, 96), weights(96, 70)
    options = {"quant_dtype": kind, "group_list_type": 1, "x_dtype": told, "weight_dtype": told}
    if is_mx:
        options |= {
            "dequant_mode": 2,
            "quant_mode": 2,
            "weight_scale_dtype": E8M0,
            "x_scale_dtype": E8M0,
        }
    arguments = rows, [up], [up_scale], row_scales, counts
    hidden, hidden_scales = torch_npu.npu_grouped_matmul_swiglu_quant_v2(*arguments, **options)
    expected = reference.npu_grouped_matmul_swiglu_quant_v2(*arguments, **options)
    assert_within_a_step(hidden, expected[0], kind)
    (assert_same if is_mx else torch.testing.assert_close)(hidden_scales, expected[1])

    operands = hidden, hidden_scales, down, down_scale, counts
    y = grouped(*operands, x_dtype=told, weight_dtype=told)
    assert_product(y, reference.grouped_product(*operands, kind))


@pytest.mark.parametrize("kind", [int8, HIF8])
def test_swiglu_per_token_in_the_other_formats(kind):
    arguments = (
        random_codes(kind, 5, 70),
        [random_codes(kind, 2, 70, 90)],
        [torch.rand(2, 90).bfloat16()],
    )
    arguments += random_scales(5), torch.tensor([2, 5])
    told = dict.fromkeys(["x_dtype", "weight_dtype", "quant_dtype"], kind)
    codes, scales = torch_npu.npu_grouped_matmul_swiglu_quant_v2(*arguments, **told)
    expected = reference.npu_grouped_matmul_swiglu_quant_v2(*arguments, **told)
    assert_within_a_step(codes, expected[0], kind)
    torch.testing.assert_close(scales, expected[1])
    with npu_emu.product("a2"), refused("not emulated" if kind == int8 else "atlas_a5 accepts"):
        torch_npu.npu_grouped_matmul_swiglu_quant_v2(*arguments, **told)
