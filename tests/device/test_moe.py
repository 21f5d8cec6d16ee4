"""Experts on the device."""

import pytest
import torch
import torch_npu
from torch import float16

import npu_emu
from helpers import assert_all_same, refused
from npu.moe_calls import (
    GROUPED,
    INFOS,
    grouped,
    on_device,
    sample,
)
from npu.moe_layers import LAYERS, layer_inputs, plain_loop
from opinfo.fused import assert_close, normal
from opinfo.info import tensors_in


@pytest.mark.filterwarnings("ignore:.*(29|FRACTAL_NZ)")
@pytest.mark.parametrize("name", [*INFOS, GROUPED])
def test_both_names_give_the_cpus_results(name):
    call = sample(name)
    expected = tensors_in(getattr(npu_emu.torch_npu, name)(**call))
    for namespace in torch_npu, torch.ops.npu:
        results = tensors_in(getattr(namespace, name)(**on_device(call)))
        assert all(result.is_npu for result in results)
        assert_all_same([result.cpu() for result in results], expected)


@pytest.mark.parametrize("layer", LAYERS)
def test_an_expert_layer_is_a_plain_loop(layer):
    inputs = layer_inputs(float16)
    assert_close(layer(torch_npu, **on_device(inputs)).cpu(), plain_loop(**inputs), factor=2)


def test_the_permutes_have_the_cpus_gradients():
    def gradients(tokens, indices, probs):
        inputs = tokens.requires_grad_(), probs.requires_grad_()
        rows, index = npu_emu.torch_npu.npu_moe_token_permute(tokens, indices)
        out = npu_emu.torch_npu.npu_moe_token_unpermute(rows, index, probs)
        return [gradient.cpu() for gradient in torch.autograd.grad(out, inputs, out.detach())]

    call = sample("npu_moe_token_permute", probs=normal(5, 2))
    assert_all_same(gradients(**on_device(call)), gradients(**call))


def test_tensors_in_lists_may_not_stay_on_the_cpu():
    with refused("device"):
        torch_npu.npu_grouped_matmul(**on_device(grouped()) | {"weight": grouped()["weight"]})
