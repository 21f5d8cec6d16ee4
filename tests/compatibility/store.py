"""Stores what users keep: `python store.py stored/RELEASE`, with tests/ on the path.

Run it with each release whose operators or formats are new, and never edit what it wrote.
"""

import subprocess
import sys
from pathlib import Path

import torch
from store_operators import Raising, replays
from torch import nn
from torch.nn.utils import parametrize

import npu_emu
from npu_emu import nnapi, onert


def network():
    model = nn.Sequential(nn.Linear(4, 3), npu_emu.nn.Dropout(0.1))
    parametrize.register_parametrization(model[0], "weight", npu_emu.nn.FakeQuantize())
    return model.eval()


class Core(nn.Module):
    def forward(self, x, scales, mask):
        q = npu_emu.quantize(x, scales, dtype=torch.qint8)
        params = nnapi.SymmPerChannelQuantParams.from_weights(x, 0)
        return (
            npu_emu.dequantize(q, scales),
            npu_emu.quantize(x, scales, out=torch.empty_like(q)),
            npu_emu.quantize_per_channel(x, scales.double(), None, 1, torch.uint8),
            npu_emu.nn.FakeQuantize()(x),
            npu_emu.dropout(x, 1.0),
            npu_emu.dropout_do_mask(x, npu_emu.dropout_gen_mask(x.shape, 0.3, 7), 0.3),
            npu_emu.dropout_do_mask(x, mask, 0.3, out=torch.empty_like(x)),
            npu_emu.fill_(x.clone(), 2.5),
            npu_emu.fill_(x.clone(), scales[:1]),
            onert.requantize(onert.quantize(x, 0.3, 9), 0.3, 9, 0.7, -4, torch.int8),
            params.dequantize(params.quantize(x)),
        )


class Layers(nn.Module):
    def __init__(self, npu):
        super().__init__()
        self.npu = npu

    def forward(self, x, scales, mask):
        npu, half = self.npu, x.half()
        q, per_token = npu.npu_dynamic_quant(half)
        int4, _ = npu.npu_dynamic_quant(half, dst_type=self.int4())
        weight = npu.npu_format_cast(npu.npu_quantize(x, scales, None, torch.int8, -1, False), 29)
        packed = npu.npu_trans_quant_param(per_token / 16, per_token, 1)
        one_hot = torch.eye(32, dtype=torch.float16)[:2]
        return (
            npu.npu_anti_quant(int4, scales, offset=scales),
            npu.npu_quant_matmul(q, weight.t(), packed),
            npu.npu_quant_matmul(
                q, weight.t(), per_token, pertoken_scale=per_token, output_dtype=torch.bfloat16
            ),
            npu.npu_weight_quant_batchmatmul(one_hot, weight.t(), per_token.half()),
            npu.npu_dropout_do_mask(x, mask, 0.3)[0],
            npu._npu_dropout(x, 1.0)[0],
            npu.npu_dropout_gen_mask([9], 0.0),
        )

    def int4(self):
        """torch.export cannot save quint4x2 where a schema says ScalarType."""
        return None if self.npu is torch.ops.npu else torch.quint4x2


def store_program(program, path):
    for node in program.graph.nodes:  # the traces hold this machine's paths
        for key in "stack_trace", "from_node":
            node.meta.pop(key, None)
    torch.export.save(program, path)


def judge_program(*options):
    """The status of the run that a baseline is about."""
    command = sys.executable, "-m", "npu_emu", "on", "all", *options
    program = sys.executable, "refused_on_310p.py"
    return subprocess.run([*command, *program], cwd=Path(__file__).parent, check=False).returncode


def store_operators(folder):
    """In a folder of their own, since each program has other inputs, which it holds itself."""
    folder.mkdir()
    expected = {"torch": str(torch.__version__)}
    for name, module in replays().items():
        torch.manual_seed(0)
        expected[name] = module(*module.inputs)
        store_program(torch.export.export(module, module.inputs), folder / f"{name}.pt2")
    store_program(torch.export.export(Raising(), (torch.ones(2),)), folder / "raising.pt2")
    torch.save(expected, folder / "expected.pt")


def main(folder):
    folder.mkdir()
    torch.manual_seed(0)
    npu_emu.install_torch_npu()
    keep = torch.rand(2, 32) < 0.7
    inputs = torch.randn(2, 32) * 20, torch.rand(32) + 0.25, npu_emu.pack_mask(keep)
    expected = {}
    for name, module in [
        ("core", Core()),
        ("torch_npu", Layers(npu_emu.torch_npu)),
        ("ops_npu", Layers(torch.ops.npu)),
    ]:
        expected[name] = module(*inputs)
        program = torch.export.export(module, inputs)
        store_program(program.run_decompositions(), folder / f"{name}.decomposed.pt2")
        store_program(program, folder / f"{name}.plain.pt2")
    model = network()
    torch.save(model.state_dict(), folder / "state_dict.pt")
    torch.save(inputs[2], folder / "mask.pt")
    expected |= {"weight": model[0].weight.detach(), "keep": keep, "inputs": inputs}
    torch.save(expected | {"torch": str(torch.__version__)}, folder / "expected.pt")
    store_operators(folder / "operators")
    judge_program("--report", (folder / "baseline.json").resolve())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
