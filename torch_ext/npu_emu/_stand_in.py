"""Makes ``npu_emu.torch_npu`` answer as ``torch_npu``."""

import sys
from functools import cache
from typing import Any, TypeVar

import torch

from . import torch_npu

_T = TypeVar("_T")

_SCHEMAS = (
    "npu_quantize(Tensor input, Tensor scales, Tensor? zero_points, ScalarType dtype, int axis=1, "
    "bool div_mode=True) -> Tensor",
    "npu_anti_quant(Tensor x, Tensor scale, *, Tensor? offset=None, ScalarType? dst_dtype=None, "
    "ScalarType? src_dtype=None) -> Tensor",
    "npu_dynamic_quant(Tensor input, *, Tensor? smooth_scales=None, Tensor? group_index=None, "
    'ScalarType? dst_type=None, str quant_mode="pertoken") -> (Tensor, Tensor)',
    "npu_trans_quant_param(Tensor scale, Tensor? offset=None, int round_mode=0) -> Tensor",
    "npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None, "
    "Tensor? pertoken_scale=None, Tensor? bias=None, ScalarType? output_dtype=None, "
    "int? x1_dtype=None, int? x2_dtype=None, int? pertoken_scale_dtype=None, "
    "int? scale_dtype=None, int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor",
    "npu_weight_quant_batchmatmul(Tensor x, Tensor weight, Tensor antiquant_scale, "
    "Tensor? antiquant_offset=None, Tensor? quant_scale=None, Tensor? quant_offset=None, "
    "Tensor? bias=None, int antiquant_group_size=0, int inner_precise=0, int? weight_dtype=None) "
    "-> Tensor",
    "npu_format_cast(Tensor input, int acl_format, int? customize_dtype=None) -> Tensor",
    "npu_dropout_gen_mask(SymInt[] size, float p, *, ScalarType? dtype=None, Layout? layout=None, "
    "Device? device=None, bool? pin_memory=None) -> Tensor",
    "npu_dropout_do_mask(Tensor self, Tensor mask, float p) -> (Tensor, Tensor)",
    "_npu_dropout(Tensor self, float p) -> (Tensor, Tensor)",
)


@cache  # also keeps the library alive, and with it the operators
def _define_operators() -> torch.library.Library:
    library = torch.library.Library("npu", "FRAGMENT")
    for schema in _SCHEMAS:
        name = library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        library.impl(name, getattr(torch_npu, name), "CompositeImplicitAutograd")
    return library


def _stay_on_cpu(self: _T, *args: Any, **kwargs: Any) -> _T:
    return self


def install_torch_npu() -> None:
    """Stand in for ``torch_npu`` in this process. Calling it again is harmless.

    ``import torch_npu`` then gives :mod:`npu_emu.torch_npu`, its functions also answer as
    ``torch.ops.npu.*``, and ``Tensor.npu()`` and ``Module.npu()`` return the CPU object.

    Raises:
        RuntimeError: Another ``torch_npu``, the real one or a mock, is already imported.
    """
    present = sys.modules.get("torch_npu")
    if present is not None and present is not torch_npu:
        raise RuntimeError(f"another torch_npu is already imported: {present!r}")
    _define_operators()
    torch.Tensor.npu = _stay_on_cpu  # type: ignore[attr-defined]
    torch.nn.Module.npu = _stay_on_cpu  # type: ignore[attr-defined]
    sys.modules["torch_npu"] = torch_npu
