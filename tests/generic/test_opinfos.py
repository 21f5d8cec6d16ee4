"""Each operator has an OpInfo, gives its reference's result, and refuses its bad calls."""

import torch

import npu_emu
from helpers import accepts, assert_same, refused
from opinfo import OPINFOS, every_op
from opinfo.info import tensors_in

# They are about an npu storage, and device/test_bridge.py tests them.
FORMATS = {"empty_with_format", "get_npu_format", "npu_format_cast_", "npu_format_cast_.Tensor"}

# npu/test_fused_*.py test these: an overload that writes to a list, and two parts of backward.
BESIDE_FUSED = {
    "npu_fused_infer_attention_score.out",
    "_no_gradient",
    "_npu_fusion_attention_pse_grad",
}

# npu/test_training_functions.py and npu/test_attention_forms.py test these: more overloads that
# write to a list or have no result, and more parts of backward.
BESIDE_FUSED |= {f"npu_apply_adam{name}" for name in ("", ".out", "_w", "_w.out")}
BESIDE_FUSED |= {
    "npu_prefetch",
    "empty_with_swapped_memory",
    "npu_fused_infer_attention_score_v2.out",
}
BESIDE_FUSED |= {"_npu_fused_infer_attention_score_v2_get_max_workspace"}
BESIDE_FUSED |= {"_npu_fusion_attention_sink_grad", "_lightning_indexer_grad"}

# It is quantize, for a dtype that torch lacks. npu/test_narrow_quantizers.py tests it.
BESIDE_FUSED |= {"_quantize_to_numbered"}

# They need several ranks, and device/test_collective_matmuls.py tests them.
COLLECTIVE = {"npu_all_gather_base_mm", "_all_gather_mm_rows", "_local_product"}
COLLECTIVE |= {"npu_mm_reduce_scatter_base", "_mm_reduce_scatter_addend"}
COLLECTIVE |= {"npu_mm_all_reduce_base", "_mm_all_reduce_addend"}
COLLECTIVE |= {"npu_alltoallv_gmm", "_alltoallv_gmm_rows", "_multiply_arrived"}
COLLECTIVE |= {"npu_gmm_alltoallv", "_gmm_alltoallv_products"}


def test_every_operator_has_an_opinfo():
    registered = {
        name.removeprefix("npu_emu::")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("npu_emu::") and not name.endswith(".self")
    }
    assert registered - FORMATS - BESIDE_FUSED - COLLECTIVE == {
        n for info in OPINFOS for n in (info.name, *info.through)
    }


@every_op(lambda info: info.through)
def test_the_parts_are_reached(info):
    call = info.make()
    if info.differentiable:
        tensors_in(call)[0].requires_grad_()
    with torch.profiler.profile() as profile:
        result = info.run(call)[0]
        if info.differentiable:
            result.sum().backward()
    assert {event.name for event in profile.events()} >= {f"npu_emu::{n}" for n in info.through}


@every_op(on_every_build=True)
def test_the_sample(info):
    for pair in zip(info.run(info.make()), info.expect(info.make()), strict=True):
        info.compare(*pair)


@every_op()
def test_bad_calls(info):
    for pattern, replacements in info.bad_calls.items():
        call = info.make() | replacements
        with refused(
            pattern, *tensors_in(call), error=(RuntimeError, ValueError, TypeError, IndexError)
        ) as caught:
            info.run(call)
        assert "INTERNAL ASSERT" not in str(caught.value)
        assert (caught.type is NotImplementedError) == ("not emulated" in str(caught.value))


@every_op(lambda info: set(info.products) != set(npu_emu.PRODUCTS))
def test_other_products_lack_it(info):
    for product in set(npu_emu.PRODUCTS) - set(info.products):
        assert accepts(product, info.run, info.make()) is False


@every_op(lambda info: info.differentiable)
def test_a_gradient_changes_no_value(info):
    call = info.make()
    tensors_in(call)[0].requires_grad_()
    result = info.run(call)[0]
    assert result.requires_grad
    assert_same(result, info.run(info.make())[0])
