"""No result looks right here that is undefined on a card, or that tracing changes."""

import io
from functools import partial

import pytest
import torch

from helpers import assert_all_same, assert_same, output_of, refused, run_python
from npu_emu import torch_npu

pytestmark = pytest.mark.usefixtures("fresh_compiler")


def test_what_a_card_leaves_undefined_warns():
    """In a process of its own, since each warning comes once."""
    source = """if True:
        import pytest, torch, warnings
        from npu_emu import torch_npu as npu

        def attend(tokens=4, **options):
            return npu.npu_fusion_attention(
                q, q, q, 1, "TND", actual_seq_qlen=[tokens], actual_seq_kvlen=[tokens], **options
            )

        def route(experts=2, flag=True):
            npu.npu_moe_init_routing_v2(x, choices, expert_num=experts, expert_tokens_num_flag=flag)

        def multiply(rows):
            npu.npu_grouped_matmul(
                [x], [x.T[None]], group_list=torch.tensor([rows]), split_item=2, group_type=0
            )

        q, hidden = torch.ones(4, 1, 16), torch.ones(4, 4).bool()
        x, choices = torch.ones(2, 16).half(), torch.tensor([[0], [1]]).int()
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            attend(), attend(atten_mask=hidden, inner_precise=2), route(), multiply(2)
        for words, call in {
            "TND tokens": lambda: attend(3),
            "all hidden": lambda: attend(atten_mask=hidden),
            "active experts": lambda: route(experts=1),
            "counts": lambda: route(flag=False),
            "last expert": lambda: multiply(1),
        }.items():
            with pytest.warns(UserWarning, match=words):
                call()
    """
    output_of(run_python("-c", source))


class Attention(torch.nn.Module):
    def forward(self, q):
        shared = {"head_num": 2, "input_layout": "BNSD", "keep_prob": 0.5}
        out, top, total, _, seed, _, numels = torch_npu.npu_fusion_attention(q, q, q, **shared)
        shared |= {"softmax_max": top, "softmax_sum": total, "attention_in": out}
        dq = torch_npu.npu_fusion_attention_grad(q, q, q, q, seed=seed, numels=numels, **shared)[0]
        return out, dq, torch.full((), numels)


def exported(module):
    shapes, file = [{2: torch.export.Dim.DYNAMIC}], io.BytesIO()
    program = torch.export.export(module, (torch.ones(1, 2, 7, 8),), dynamic_shapes=shapes)
    torch.export.save(program, file)
    return torch.export.load(file).module()


def compiled(**options):
    return partial(torch.compile, backend="aot_eager", **options)


@pytest.mark.parametrize("trace", [exported, compiled(), compiled(dynamic=True, fullgraph=True)])
@pytest.mark.usefixtures("traced_attention_dropout")
def test_a_traced_seed_and_count_are_the_eager_ones(trace):
    eager = Attention()
    traced = trace(eager)
    for tokens in 7, 9:
        q, results = torch.randn(1, 2, tokens, 8), []
        for function in traced, eager:
            torch.manual_seed(tokens)
            results.append(function(q))
        assert_all_same(*results)


@pytest.mark.parametrize(
    "lse", [torch.zeros(1).expand(1, 2, 3, 1), torch.zeros(1, 2, 3, 1, requires_grad=True)]
)
def test_nothing_is_written_before_the_second_result_is_refused(lse):
    q, out = torch.randn(2, 1, 2, 3, 16).half()
    with refused("memory location|leaf", out):
        torch_npu.npu_fused_infer_attention_score.out(
            q, q, q, num_heads=2, input_layout="BNSD", softmax_lse_flag=True, out=[out, lse]
        )


def test_inductor_writes_two_views_of_one_cache():
    def write(kv):
        torch_npu._npu_reshape_and_cache(key, key * 2, kv[0], kv[1], torch.tensor([5, 0]).int())
        return kv

    key, kv = torch.randn(2, 1, 16).half(), torch.randn(2, 2, 4, 1, 16).half()
    assert_same(torch.compile(write, dynamic=True)(kv.clone()), write(kv))


@pytest.mark.parametrize("option", [{"activate_dim": 0}, {"dst_type": 291}, {"round_mode": 1}])
def test_swiglu_quant_ignores_no_argument(option):
    x, usual = (
        torch.randn(2, 64).half(),
        {"activate_dim": 1, "dst_type": torch.int8, "round_mode": 0},
    )
    quantize = torch_npu.npu_dequant_swiglu_quant
    assert_all_same(quantize(x, quant_mode=1, **usual), quantize(x, quant_mode=1))
    with pytest.raises(NotImplementedError, match=next(iter(option))):
        quantize(x, quant_mode=1, **option)


def test_one_group_takes_a_plain_weight_scale():
    x, scale = torch.randint(-99, 99, (2, 64)).int(), torch.rand(64)
    quantize = torch_npu.npu_dequant_swiglu_quant
    grouped = quantize(x, weight_scale=scale, group_index=torch.tensor([2]), quant_mode=1)
    assert_all_same(grouped, quantize(x, weight_scale=scale, quant_mode=1))


def test_routing_no_tokens_checks_no_scale():
    x, choices = torch.ones(0, 8).half(), torch.ones(0, 2).int()
    rows = torch_npu.npu_moe_init_routing_v2(x, choices, scale=torch.ones(3), expert_num=2)[0]
    assert rows.shape == (0, 8)


def test_int4_keeps_the_low_four_bits():
    weight = torch.tensor([[8, 15, 16, -9, 2**31 - 1, -(2**31), 0x123, 7]]).int()
    assert torch_npu.npu_convert_weight_to_int4pack(weight).item() == 0x730F70F8
