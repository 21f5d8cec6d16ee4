"""Code that knows only `import torch_npu`."""

import inspect
import sys
import types

import pytest
import torch

import npu_emu
from helpers import assert_same, assert_within_rounding, random_scales, random_values, refused
from reference import int8_linear as reference


@pytest.fixture
def torch_npu(fresh_compiler):
    npu_emu.install_torch_npu()
    import torch_npu

    yield torch_npu
    del sys.modules["torch_npu"], torch.Tensor.npu, torch.nn.Module.npu


def w8a8_static(npu, x, w, reciprocal, offset, scale, bias):
    q = npu.npu_quantize(x, reciprocal, offset, torch.qint8, -1, False)
    return npu.npu_quant_matmul(q, w, scale, bias=bias, output_dtype=x.dtype)


def w8a8_dynamic(npu, x, w, scale, bias):
    q, p = npu.npu_dynamic_quant(x.npu(), dst_type=torch.int8)
    return npu.npu_quant_matmul(q, w, scale, pertoken_scale=p, bias=bias, output_dtype=x.dtype)


def w8a16(npu, x, w, scale, offset, bias):
    return npu.npu_weight_quant_batchmatmul(
        x=x, weight=w, antiquant_scale=scale, antiquant_offset=offset, bias=bias
    )


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("through_ops", [False, True], ids=["torch_npu", "torch.ops.npu"])
@pytest.mark.parametrize(
    ("product", "dtype"), [("a2", torch.bfloat16), ("a2", torch.float16), ("310p", torch.float16)]
)
def test_the_three_layers(torch_npu, compiled, through_ops, product, dtype):
    npu = torch.ops.npu if through_ops else torch_npu
    npu_emu.set_product(product)

    def run(layer, *arguments):
        def forward(*tensors):
            return layer(npu, *tensors)

        return (torch.compile(forward, fullgraph=True, dynamic=True) if compiled else forward)(
            *arguments
        )

    x, stored = random_values((5, 64), dtype, 1), random_values((24, 64), torch.int8).npu()
    on_310p, in_float16 = product == "310p", dtype == torch.float16
    w = (
        npu.npu_format_cast(stored, 29).t()
        if on_310p
        else npu.npu_format_cast(stored.t().contiguous(), 29)
    )
    scale, whole_bias = random_scales(24) / 99, random_values((24,), torch.int16).int()

    static = random_scales(64, dtype) * 30, random_values((64,), dtype, 2)
    deq_scale = npu.npu_trans_quant_param(scale) if in_float16 else scale
    q = reference.npu_quantize(x, *static, torch.int8, -1)
    expected = reference.npu_quant_matmul(q, w, deq_scale, bias=whole_bias, output_dtype=dtype)
    assert_same(run(w8a8_static, x, w, *static, deq_scale, whole_bias), expected)

    bias = None if on_310p else random_scales(24, dtype)
    q, p = reference.npu_dynamic_quant(x, on_310p=on_310p)
    expected = reference.npu_quant_matmul(q, w, scale, None, p, bias, dtype)
    assert_same(run(w8a8_dynamic, x, w, scale, bias), expected)

    rest = (
        scale.to(dtype),
        random_values((24,), dtype, 2),
        random_scales(24, dtype if in_float16 else torch.float32),
    )
    assert_within_rounding(
        run(w8a16, x, w, *rest), reference.weight_quant_product(x, w, *rest), dtype
    )


def test_dropout_operators_in_a_compiled_training_graph(torch_npu):
    @torch.compile(fullgraph=True)
    def twice(x):
        mask = torch.ops.npu.npu_dropout_gen_mask(x.shape, 0.5)
        return torch.ops.npu.npu_dropout_do_mask(x, mask, 0.5)[0], torch.ops.npu._npu_dropout(
            x, 0.5
        )[0]

    x = torch.ones(999, requires_grad=True)
    first, second = twice(x)
    (first + second).sum().backward()
    assert not torch.equal(first, second)
    assert_same(x.grad, first + second)


def test_the_operators_have_the_functions_signatures(torch_npu):
    for name in filter(lambda name: "npu_" in name, torch_npu.__all__):
        parameters = inspect.signature(getattr(torch_npu, name)).parameters.values()
        assert [
            (
                a.name,
                a.kwarg_only,
                a.default_value if a.has_default_value() else inspect.Parameter.empty,
            )
            for a in getattr(torch.ops.npu, name).default._schema.arguments
        ] == [(p.name, p.kind == p.KEYWORD_ONLY, p.default) for p in parameters]


def test_installing(torch_npu):
    npu_emu.install_torch_npu()
    assert sys.modules["torch_npu"] is torch_npu is npu_emu.torch_npu
    x, module = torch.ones(1), torch.nn.Linear(1, 1)
    assert x.npu(0, non_blocking=True) is x
    assert module.npu() is module
    with refused(
        "'npu_rms_nrom'.* nearest real name is torch_npu.npu_rms_norm", error=AttributeError
    ):
        _ = torch_npu.npu_rms_nrom


def test_it_does_not_replace_another_torch_npu(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_npu", types.ModuleType("torch_npu"))
    with refused("another torch_npu is already imported"):
        npu_emu.install_torch_npu()
    assert not hasattr(torch.Tensor, "npu")
