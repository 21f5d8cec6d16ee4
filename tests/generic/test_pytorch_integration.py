"""Every operator under opcheck, Inductor and export."""

import io

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode

import npu_emu
from helpers import assert_all_same, assert_same, random_mask, refused
from opinfo import every_op
from opinfo.info import Calls, tensors_in

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def behaves_as_eager(function, info, *size):
    """The same results, and the same changes to the arguments."""
    ours, eager = tensors_in(info.make(*size)), tensors_in(info.make(*size))
    actual, expected = (function(ours), ours), (Calls(info)(eager), eager)
    assert_all_same(tensors_in(actual), tensors_in(expected))


@every_op()
def test_opcheck(info):
    call = info.make()
    if info.differentiable:
        tensors_in(call)[0].requires_grad_()
    results = torch.library.opcheck(info.op, *info.split(call), raise_exception=False)
    assert results == dict.fromkeys(results, "SUCCESS")


@every_op()
def test_inductor_compiles_once_for_all_sizes(info):
    backend = "aot_eager" if info.costly else "inductor"
    compiled = torch.compile(Calls(info), fullgraph=True, dynamic=True, backend=backend)
    behaves_as_eager(compiled, info)
    with torch.compiler.set_stance("fail_on_recompile"):
        behaves_as_eager(compiled, info, 9, 40)
        behaves_as_eager(compiled, info, 33, 136)


@every_op()
def test_export_saves_and_loads(info):
    inputs = tensors_in(info.make())
    dynamic = [(torch.export.Dim.AUTO,) * tensor.dim() for tensor in inputs]
    program = torch.export.export(
        Calls(info), (inputs,), dynamic_shapes=(dynamic,) if inputs else None
    )
    assert "npu_emu" in str(program.graph)
    for form in program, program.run_decompositions():
        file = io.BytesIO()
        torch.export.save(form, file)
        file.seek(0)
        behaves_as_eager(torch.export.load(file).module(), info, 9, 40)


def test_export_takes_a_declared_range_of_sizes():
    class Quantize(torch.nn.Module):
        def forward(self, x, scales):
            return npu_emu.quantize(x, scales, dtype=torch.qint8)

    shapes = {"x": {0: torch.export.Dim("rows")}, "scales": None}
    program = torch.export.export(
        Quantize(), (torch.ones(4, 3), torch.ones(3)), dynamic_shapes=shapes
    )
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    assert torch.export.load(file).module()(torch.ones(1, 3), torch.ones(3)).tolist() == [[1, 1, 1]]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: npu_emu.quantize(x, x[:1]),
        lambda x: npu_emu.dropout_do_mask(x, x.new_ones(16, dtype=torch.uint8), 0.5),
        lambda x: npu_emu.fill_(x.clone(), 2),
    ],
)
def test_a_compiled_function_obeys_a_product_switch(function):
    x = torch.ones(4, dtype=torch.bfloat16)
    for _ in "cold cache", "warm cache":
        torch.compiler.reset()
        compiled = torch.compile(function, fullgraph=True)
        assert_same(compiled(x), function(x))
        with npu_emu.product("310p"), refused("Emulating atlas_inference"):
            compiled(x)
        assert_same(compiled(x), function(x))


def test_compiled_gradients_through_a_filled_view():
    def loss(x, value, mask):
        y = npu_emu.dropout_do_mask(x, mask, 0.5)
        npu_emu.fill_(y[1:3, ::2], value)
        npu_emu.fill_(y[0], -1)
        return (y * y).sum()

    x, value = torch.arange(24.0).view(4, 6).requires_grad_(), torch.ones(1, requires_grad=True)
    mask = random_mask(24)
    actual = torch.autograd.grad(torch.compile(loss, fullgraph=True)(x, value, mask), (x, value))
    expected = 8 * x.detach() * npu_emu.unpack_mask(mask, x.shape)
    expected[1:3, ::2] = expected[0] = 0
    assert_same(actual[0], expected)
    assert actual[1].tolist() == [12]


def test_fake_tensors_are_vetted_without_memory():
    with FakeTensorMode():
        x = torch.empty(2**20, 2**20)
        assert npu_emu.quantize(x, torch.ones(2**20)).shape == x.shape
        with npu_emu.product("310p"), refused("DT_FLOAT, should be"):
            npu_emu.quantize(x, torch.ones(1))


def test_a_mask_of_dynamic_shape_and_seed_compiles_once():
    def drop(x, seed):
        return npu_emu.dropout_do_mask(x, npu_emu.dropout_gen_mask(x.shape, 0.5, seed), 0.5)

    compiled = torch.compile(drop, fullgraph=True, dynamic=True)
    assert_same(compiled(torch.ones(5, 7), 11), drop(torch.ones(5, 7), 11))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(compiled(torch.ones(50, 9), 12), drop(torch.ones(50, 9), 12))


@pytest.mark.filterwarnings("error")
@every_op(lambda info: not (info.written or info.needs_contiguous) and tensors_in(info.make()))
def test_vmap_over_each_argument(info):
    function, inputs = Calls(info), tensors_in(info.make())
    for index, tensor in enumerate(inputs):
        variants = [tensor, tensor.roll(1), tensor.flip(-1)]

        def call(variant, index=index):
            return tensors_in(function([*inputs[:index], variant, *inputs[index + 1 :]]))

        batched = torch.vmap(call, in_dims=-1, randomness="same")(torch.stack(variants, dim=-1))
        for position, variant in enumerate(variants):
            for ours, alone in zip(batched, call(variant), strict=True):
                assert_same(ours[position], alone)


def test_gradients_pass_through_vmap():
    x = torch.tensor([[1.0, 500.0], [-500.0, 2.0]], requires_grad=True)
    torch.vmap(lambda row: npu_emu.fake_quantize(row, torch.ones(1)))(x).sum().backward()
    assert x.grad.tolist() == [[1, 0], [0, 1]]


def test_vmap_with_another_transform_between_its_levels():
    def gradient(x, scale):
        def inner(z):
            return torch.vmap(lambda y: npu_emu.quantize(z.detach(), scale) * z + y)(x).sum()

        return torch.func.grad(inner)(x)

    x, scales = torch.randn(3, 4) * 9, torch.rand(3, 1) + 0.1
    assert_same(torch.vmap(gradient)(x, scales), torch.stack(list(map(gradient, x, scales))))


def test_vmap_governs_random_masks():
    def drop(_):
        return npu_emu.dropout(torch.ones(64))

    for randomness, distinct in ("different", 4), ("same", 1):
        assert len(torch.vmap(drop, randomness=randomness)(torch.ones(4)).unique(dim=0)) == distinct
    with pytest.raises(RuntimeError, match="randomness"):
        torch.vmap(drop)(torch.ones(4))


@every_op(lambda info: info.written)
def test_vmap_writes_each_sample(info):
    batch = [torch.stack([tensor, tensor.flip(-1)]) for tensor in tensors_in(info.make())]
    samples = [[tensor[i].clone() for tensor in batch] for i in range(2)]
    function = Calls(info)
    torch.vmap(lambda tensors: (function(tensors), tensors)[1])(batch)
    for i, sample in enumerate(samples):
        function(sample)
        assert_all_same([tensor[i] for tensor in batch], sample)


def test_vmap_does_not_write_many_samples_to_one_tensor():
    x = torch.zeros(3)
    with refused("cannot write many samples", x):
        torch.vmap(lambda value: npu_emu.fill_(x, value))(torch.ones(2))


def test_dropout_in_eval_mode_compiles_with_dynamic_shapes():
    dropout = torch.compile(npu_emu.nn.Dropout(0.1).eval(), fullgraph=True, dynamic=True)
    assert_same(dropout(torch.ones(3)), torch.ones(3))


def test_the_mobile_fronts_compile_whole():
    layer = npu_emu.onert.QuantizeLayer(0.3, 5, torch.uint8, arch="aarch64")

    def convert(w):
        params = npu_emu.nnapi.SymmPerChannelQuantParams.from_weights(w, 0)
        codes = layer(params.dequantize(params.quantize(w)))
        _, shift = npu_emu.onert.quantize_multiplier(0.1)
        return npu_emu.onert.requantize(codes, 0.3, 5, 0.5, shift, torch.int8)

    w = torch.randn(6, 11)
    assert_same(torch.compile(convert, fullgraph=True)(w), convert(w))
