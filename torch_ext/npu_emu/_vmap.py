"""``torch.vmap`` over the pure operators."""

from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_map

from ._native import _C  # noqa: F401  (defines the operators)

_PURE = (
    "quantize",
    "quantize_per_channel",
    "dequantize",
    "fake_quantize",
    "dropout_do_mask",
    "_dropout_gen_mask_from",
    "_keep_where",
    "_onert_quantize",
    "_onert_requantize",
    "_nnapi_quantize",
    "_nnapi_dequantize",
    "_npu_quantize",
    "_npu_anti_quant",
    "_npu_dynamic_quant",
    "_npu_trans_quant_param",
    "_npu_quant_matmul",
    "_npu_weight_quant_batchmatmul",
    "_npu_format_cast",
)


def _per_sample(op: Any, info: Any, dims: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Masks, axes and rank limits all refer to one sample, so each gets a call of its own."""

    def run(index: int) -> Any:
        sample = tree_map(lambda x, dim: x if dim is None else x.select(dim, index), args, dims)
        return op(*sample, **kwargs)

    if info.batch_size == 0:
        raise RuntimeError(f"vmap of {op} needs at least one sample")
    results = tree_map(lambda *parts: torch.stack(parts), *map(run, range(info.batch_size)))
    return results, tree_map(lambda _: 0, results)


def register() -> None:
    for name in _PURE:
        op = getattr(torch.ops.npu_emu, name).default
        torch.library.register_vmap(op, partial(_per_sample, op))
