"""Calls each fused function on values that were not computed, and prints the results' shapes."""

import json

import torch
import torch_npu
from torch.utils._pytree import tree_map_only

import npu_emu
from npu.fused_calls import INFOS, sample
from opinfo.info import tensors_in

uncomputed_one = torch.ones(1024, 1024, device="npu").mean()


def on_device(tensor):
    moved = tensor.npu()
    return moved.mul_(uncomputed_one) if tensor.is_floating_point() else moved


described = {}
for name, info in INFOS.items():
    call = sample(name)
    lengths = {key: call[key] for key in ("context_lens", "seq_len") if key in call}
    with npu_emu.product(info.products[0]):
        call = tree_map_only(torch.Tensor, on_device, call) | lengths
        first = tensors_in(call)[0].requires_grad_(info.differentiable)
        results = tensors_in(getattr(torch_npu, name)(**call))
        if info.differentiable:
            results += torch.autograd.grad(results[0].sum(), first)
    described[name] = [(str(result.dtype), result.shape) for result in results]
print(json.dumps(described))
