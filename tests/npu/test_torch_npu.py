"""What the torch_npu front adds to the operators."""

import pytest
import torch

import npu_emu
from helpers import assert_same, random_values, refused
from npu_emu import torch_npu

X, CODES, ONE = torch.ones(2, 2).half(), torch.ones(2, 2).char(), torch.ones(1)


def test_format_cast_keeps_shape_values_and_gradient():
    x = random_values((3, 5), torch.float16).t().requires_grad_()
    for acl_format in -1, 0, 1, 2, 3, 4, 12, 16, 27, 29, 30, 32, 33, 35, 47, torch.ones(1):
        assert_same(torch_npu.npu_format_cast(x, acl_format), x)
    assert torch_npu.npu_format_cast(x, 29).requires_grad
    with refused("acl_format is 5, expected one of"):
        torch_npu.npu_format_cast(x, 5)


def test_the_first_argument_has_two_names():
    for name in "self", "input":
        assert_same(torch_npu.npu_format_cast(**{name: X}, acl_format=2), X)
        options = {"scales": ONE, "zero_points": None, "dtype": torch.int8}
        assert_same(torch_npu.npu_quantize(**{name: X}, **options), CODES)


def test_dtype_numbers():
    assert (torch_npu.int8, torch_npu.float16, torch_npu.int4) == (258, 257, 285)
    assert_same(torch_npu.npu_quantize(X, ONE, None, torch_npu.int8), CODES)
    assert_same(torch_npu.npu_anti_quant(CODES, ONE, dst_dtype=torch_npu.bfloat16), X.bfloat16())
    codes, _ = torch_npu.npu_dynamic_quant(X.repeat(1, 4), dst_type=torch_npu.int4)
    assert codes.tolist() == [[0x77777777]] * 2
    with refused("261 is not the number of a dtype"):
        torch_npu.npu_quantize(X, ONE, None, 261)


@pytest.mark.parametrize(
    ("product", "call"),
    [
        ("a2", lambda: npu_emu.fill_(CODES.clone(), 1000)),
        ("a2", lambda: npu_emu.dequantize(X, ONE)),
        ("a2", lambda: npu_emu.dequantize(CODES, torch.ones(3))),
        ("a2", lambda: npu_emu.dropout_gen_mask([2**62, 4], 0.5, 0)),
        ("a2", lambda: npu_emu.quantize(X, ONE, out=CODES[:1].expand(2, 2))),
        ("a2", lambda: npu_emu.quantize_per_channel(X, ONE, torch.tensor([2**40]), 0, torch.int8)),
        ("a2", lambda: npu_emu.onert.quantize(CODES, 1.0, 0)),
        ("a2", lambda: torch_npu.npu_format_cast(X, 5)),
        (
            "310p",
            lambda: torch_npu.npu_dynamic_quant(X.repeat(1, 16), smooth_scales=X[0].repeat(16)),
        ),
    ],
)
def test_a_limit_of_ours_has_no_device_code(product, call):
    with npu_emu.product(product), refused(".", error=Exception) as caught:
        call()
    assert "161002" not in str(caught.value)
    assert "aclnn" not in str(caught.value)


def test_the_dropout_functions_share_one_seeded_mask():
    x = torch.ones(9, 50)
    torch.manual_seed(3)
    out, mask = torch_npu._npu_dropout(x, 0.5)
    assert_same(out, 2.0 * npu_emu.unpack_mask(mask, x.shape))
    torch.manual_seed(3)
    assert_same(torch_npu.npu_dropout_gen_mask(x.shape, 0.5, dtype=x.dtype, device=x.device), mask)
    assert not torch.equal(torch_npu.npu_dropout_gen_mask(x.shape, 0.5), mask)
    replayed, same_mask = torch_npu.npu_dropout_do_mask(x, mask, 0.5)
    assert_same(replayed, out)
    assert_same(same_mask, mask)


@pytest.mark.parametrize(
    ("function", "arguments", "name", "value"),
    [
        (torch_npu.npu_dynamic_quant, (X,), "dst_type_max", 15.0),
        (torch_npu.npu_format_cast, (X, 29), "input_dtype", 1),
        (torch_npu.npu_dynamic_quant, (X,), "group_index", torch.zeros(2).int()),
        (torch_npu.npu_dynamic_quant, (X,), "quant_mode", "perchannel"),
        (torch_npu.npu_quant_matmul, (CODES, CODES, ONE), "group_sizes", [1, 1, 32]),
        (torch_npu.npu_quant_matmul, (CODES, CODES, ONE), "y_scale", ONE),
        (torch_npu.npu_weight_quant_batchmatmul, (X, CODES, X[0]), "quant_scale", ONE),
        (torch_npu.npu_weight_quant_batchmatmul, (X, CODES, X[0]), "inner_precise", 1),
    ],
)
def test_what_is_not_emulated_is_no_refusal(function, arguments, name, value):
    with refused(f"^{name} .*not emulated", error=NotImplementedError):
        function(*arguments, **{name: value})


def test_a_call_that_does_not_fit_the_signature():
    with refused("missing a required argument: 'scale'", error=TypeError):
        torch_npu.npu_anti_quant(CODES)
    with refused("unexpected keyword argument 'axis'", error=TypeError):
        torch_npu.npu_anti_quant(CODES, ONE, axis=1)


def test_src_dtype_must_describe_x():
    with refused("src_dtype is torch.quint4x2, but x holds torch.int8"):
        torch_npu.npu_anti_quant(CODES, ONE, src_dtype=torch.quint4x2)


@pytest.mark.filterwarnings("ignore:.*autograd kernel was not registered")
def test_a_layer_with_parameters_runs_with_gradients_enabled(fresh_compiler):
    bias = torch.nn.Parameter(torch.ones(2))

    def layer(x):
        q, per_token = torch_npu.npu_dynamic_quant(x)
        return torch_npu.npu_quant_matmul(
            q, CODES, ONE, pertoken_scale=per_token, bias=bias, output_dtype=x.dtype
        )

    assert_same(torch.compile(layer, fullgraph=True)(X), X * 3)
    with pytest.warns(UserWarning, match="autograd kernel was not registered"):
        layer(X).sum().backward()
