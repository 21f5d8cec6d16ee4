import pytest
import torch
from torch import nn

import npu_emu
from helpers import FLOATS, assert_same, network, random_values, refused


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, -1, None])
@pytest.mark.parametrize("shape", [(9,), (6, 5, 7)])
def test_export_dequantizes_to_what_training_saw(dtype, axis, shape):
    weight, module = random_values(shape, dtype).requires_grad_(), npu_emu.nn.FakeQuantize(axis)
    codes, scales = module.export(weight)
    channels = (weight[None] if axis is None else weight.movedim(axis, 0)).detach()
    peaks = [channel.abs().max().float() for channel in channels]
    assert_same(scales, (torch.stack(peaks) / 127).to(dtype))
    assert_same(npu_emu.dequantize(codes, scales, None, axis or 0, dtype), module(weight))
    module(weight).sum().backward()
    assert_same(weight.grad, torch.ones_like(weight))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("codes", [torch.int8, torch.int32])
def test_zero_and_tiny_channels_keep_their_gradient(dtype, codes):
    weight = torch.tensor([[0, 0], [1e-5, -1e-6], [3, 1]], dtype=dtype, requires_grad=True)
    y = npu_emu.nn.FakeQuantize(dtype=codes)(weight)
    y.sum().backward()
    assert y[0].tolist() == [0, 0]
    assert_same(weight.grad, torch.ones_like(weight))


@pytest.mark.parametrize("dtype", FLOATS)
def test_compiled_scales_are_the_eager_ones(dtype, fresh_compiler):
    weight, module = random_values((500, 9), dtype), npu_emu.nn.FakeQuantize()
    assert_same(torch.compile(module, fullgraph=True)(weight), module(weight))


def test_unsigned_codes_are_refused():
    with refused("symmetric", error=ValueError):
        npu_emu.nn.FakeQuantize(dtype=torch.uint8)


def test_the_modules_add_nothing_to_a_state_dict():
    assert set(network().state_dict()) == {
        "0.parametrizations.weight.original",
        "0.bias",
        "3.weight",
        "3.bias",
    }


def test_training_under_autocast():
    model, x = network(), torch.randn(256, 8)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

    def step():
        optimizer.zero_grad()
        with torch.autocast("cpu"):
            loss = nn.functional.mse_loss(model(x), x[:, :1])
        loss.backward()
        optimizer.step()
        return loss.item()

    losses = [step() for _ in range(60)]
    assert losses[-1] < losses[0] / 10
    with npu_emu.product("910"), torch.autocast("cpu"), refused("DoMask.*DT_BFLOAT16"):
        nn.Sequential(nn.Linear(8, 8), npu_emu.nn.Dropout())(x)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("codes", [torch.int8, torch.int32])
def test_the_largest_finite_value_stays_finite(dtype, codes):
    largest = torch.finfo(dtype).max
    y = npu_emu.nn.FakeQuantize(dtype=codes)(torch.tensor([[largest, -largest]], dtype=dtype))
    assert (y.abs() <= largest).all()
    assert (y.abs() > 0.98 * largest).all()


@pytest.mark.parametrize("axis", [0, 1, None])
def test_an_empty_batch(axis):
    assert npu_emu.nn.FakeQuantize(axis)(torch.ones(0, 3)).shape == (0, 3)
