"""Compiled and exported programs keep the device's rules."""

from unittest import mock

import pytest
import torch
import torch_npu
from torch import nn

import npu_emu
from helpers import TRACES_OUR_AUTOCAST

pytestmark = pytest.mark.usefixtures("fresh_compiler")
BACKENDS = [{}, *({"backend": name} for name in ("inductor", "npu", "npugraph_ex", "npugraphs"))]


@pytest.fixture
def inductor():
    with mock.patch("torch._inductor.compile_fx.compile_fx") as compile_fx:
        compile_fx.side_effect = lambda graph, *args, **kwargs: graph.forward
        yield compile_fx


@pytest.mark.parametrize("options", BACKENDS, ids=str)
def test_every_call_is_judged(options, inductor):
    compiled = torch.compile(lambda x: (x @ x).relu(), fullgraph=True, **options)
    x = torch.randn(4, 4).bfloat16().npu()
    assert torch.equal(compiled(x), (x @ x).relu())
    with npu_emu.product("310p"), pytest.raises(RuntimeError, match="call aclnnMatmul failed"):
        compiled(x)
    inductor.assert_not_called()


@pytest.mark.parametrize("options", BACKENDS, ids=str)
def test_cpu_graphs_go_to_inductor(options, inductor):
    torch.compile(lambda x: x + 1, **options)(torch.ones(2))
    inductor.assert_called_once()


def test_a_graph_that_only_visits_the_device(inductor):
    compiled = torch.compile(lambda x: (x.npu() + 1).cpu(), fullgraph=True)
    assert compiled(torch.ones(2)).tolist() == [2, 2]
    inductor.assert_not_called()


def test_a_backend_takes_the_options_of_the_real_one():
    compiled = torch.compile(lambda x: x + 1, backend="npugraph_ex", options={"any": True})
    assert compiled(torch.ones(2).npu()).tolist() == [2, 2]


def test_training_under_autocast():
    model = nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8), nn.Dropout(), nn.Linear(8, 1)).npu()

    def loss(x):
        with torch.npu.amp.autocast():
            return model(x).sum()

    def gradients(function, rows):
        torch.manual_seed(0)
        return torch.autograd.grad(function(torch.randn(rows, 8).npu()), model.parameters())

    compiled = torch.compile(loss, fullgraph=TRACES_OUR_AUTOCAST, dynamic=True)
    for rows in 3, 5:
        assert all(map(torch.equal, gradients(compiled, rows), gradients(loss, rows)))


class Quantizing(nn.Module):
    def forward(self, x):
        return torch_npu.npu_dynamic_quant(x @ x)[0]


def test_functions_compile_and_export_under_their_own_names():
    x = torch.randn(32, 32).half().npu()
    expected = Quantizing()(x)
    assert torch.equal(torch.compile(Quantizing(), fullgraph=True)(x), expected)
    program = torch.export.export(Quantizing(), (x,))
    called = {str(node.target) for node in program.graph.nodes}
    assert called >= {"aten.matmul.default", "npu.npu_dynamic_quant.default"}
    assert torch.equal(program.module()(x), expected)


def test_a_format_is_read_when_the_graph_runs():
    compiled = torch.compile(lambda x: x + torch.ops.npu.get_npu_format(x))
    with npu_emu.product("310p"):
        for format in 29, 2:
            x = torch_npu.npu_format_cast(torch.zeros(1, 1).npu(), format)
            assert compiled(x).item() == format


def test_functionalizing_a_write_by_index():
    x, rows, values = torch.zeros(3, 2).npu(), torch.tensor([[1]]).npu(), torch.ones(1, 2).npu()
    torch.func.functionalize(torch_npu.npu_scatter_nd_update_)(x, rows, values)
    assert x.tolist() == [[0, 0], [1, 1], [0, 0]]
