"""One OpInfo for each operator. The tests in generic/ treat them all alike."""

import pytest

from . import (
    attention,
    attention_forms,
    core,
    layers,
    mla,
    mobile,
    moe,
    narrow_floats,
    npu,
    transformer,
    variants,
)

OPINFOS = [*core.OPINFOS, *npu.OPINFOS, *mobile.OPINFOS, *transformer.OPINFOS, *attention.OPINFOS]
OPINFOS += moe.OPINFOS + variants.OPINFOS + attention_forms.OPINFOS + mla.OPINFOS + layers.OPINFOS
OPINFOS += narrow_floats.OPINFOS


# The other fused operators launch no kernel of ours, or npu/test_fused_kernels.py tests it.
QUANTIZE_ROWS = {"npu_add_rms_norm_dynamic_quant", "npu_moe_init_routing_v2"}
QUANTIZE_ROWS |= {"npu_dequant_swiglu_quant", "npu_grouped_matmul_swiglu_quant"}
WITH_KERNELS = QUANTIZE_ROWS | {
    info.name for info in (*core.OPINFOS, *npu.OPINFOS, *mobile.OPINFOS, *narrow_floats.OPINFOS)
}


def every_op(where=lambda info: True, on_every_build=False):
    """Runs a test once for each `info`. `on_every_build` repeats it for each instruction set, for
    the operators that launch a kernel."""

    def marks_of(info):
        return [pytest.mark.kernel] * (on_every_build and info.name in WITH_KERNELS)

    chosen = [pytest.param(one, id=one.name, marks=marks_of(one)) for one in OPINFOS if where(one)]
    return pytest.mark.parametrize("info", chosen)
