"""scaled_dot_product_attention has the card's checks and routes."""

import pytest
import torch
from torch.nn.attention.flex_attention import flex_attention
from torch.nn.functional import scaled_dot_product_attention as attend

import npu_emu
from helpers import refused


def heads(count, size=8, dtype=torch.float16, tokens=5):
    return torch.randn(1, count, tokens, size).to("npu", dtype)


def formula(query, key, value, visible=True):
    query, key, value = (x.cpu().double() for x in (query, key, value))
    key, value = (x.repeat_interleave(query.size(1) // x.size(1), 1) for x in (key, value))
    scores = query @ key.mT / query.size(-1) ** 0.5
    return scores.where(torch.as_tensor(visible), -torch.inf).softmax(-1) @ value


def assert_near(actual, exact):
    torch.testing.assert_close(actual.cpu().double(), exact, atol=4e-3, rtol=0)


@pytest.mark.parametrize("product", npu_emu.PRODUCTS)
def test_masks(product):
    x, visible = heads(2), torch.ones(5, 5).bool().triu()
    added = torch.zeros(5, 5).masked_fill(~visible, -torch.inf).npu()
    with npu_emu.product(product):
        for mask in visible.npu(), added.half():
            assert_near(attend(x, x, x, mask), formula(x, x, x, visible))
            with refused("is_causal"):
                attend(x, x, x, mask, is_causal=True)
        with refused("attn_mask is float32"):
            attend(x, x, x, added)


@pytest.mark.parametrize(
    ("size", "dtype", "mask", "is_fused"),
    [
        (512, torch.float16, None, True),
        (513, torch.float16, None, False),
        (6, torch.float16, torch.bool, True),
        (6, torch.float32, None, False),
        (8, torch.float32, None, True),
        (8, torch.float16, torch.float16, False),
    ],
)
def test_only_the_fused_route_shares_heads_unasked(size, dtype, mask, is_fused):
    query, key = heads(4, size, dtype), heads(2, size, dtype)
    mask = mask and torch.ones(5, 5).to("npu", mask)
    report = npu_emu.check(attend, query, key, key, mask)
    assert [report.ok(one) for one in ("a2", "310p", "910")] == [is_fused, False, False]
    assert_near(attend(query, key, key, mask, enable_gqa=not is_fused), formula(query, key, key))


@pytest.mark.parametrize(("product", "holds_scores"), [("a2", False), ("310p", True)])
def test_the_unfused_route_holds_all_the_scores(product, holds_scores):
    x = heads(1, tokens=512)
    with npu_emu.product(product):
        torch.npu.reset_peak_memory_stats()
        attend(x, x, x)
        peak = torch.npu.max_memory_allocated() - torch.npu.memory_allocated()
    assert (peak > 512 * 512 * 2) == holds_scores


def test_key_and_value_are_equally_long():
    with refused("key has 5 tokens, but value has 7"):
        attend(heads(2), heads(2), heads(2, tokens=7))


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention(fresh_compiler):
    x = heads(2, dtype=torch.float32).requires_grad_()
    on_host = x.detach().cpu().double().requires_grad_()
    actual, exact = flex_attention(x, x, x), formula(on_host, on_host, on_host)
    assert_near(actual, exact)
    assert_near(
        *(torch.autograd.grad(y.sum(), leaf)[0] for y, leaf in [(actual, x), (exact, on_host)])
    )
