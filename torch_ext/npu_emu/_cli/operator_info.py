"""``npu-emu info OPERATOR``."""

from difflib import get_close_matches
from typing import Any

import torch

from .._core.native import _C
from ..torch_npu._functions import FUNCTIONS
from .tables import format_table, support_table

# Each name uses the rules of one of our operators. torch's names do so only on the device.
_OURS = {
    "dropout": "dropout_do_mask",
    "native_dropout": "dropout_do_mask",
    "fill_": "fill_",
    "quantize_per_channel": "quantize_per_channel",
    "_npu_dropout": "dropout_do_mask",
    "npu_dropout_do_mask": "dropout_do_mask",
    "npu_dropout_gen_mask": "dropout_gen_mask",
    "fast_gelu": "npu_fast_gelu",
    "npu_scatter_nd_update_": "npu_scatter_nd_update",
    "_npu_flash_attention_unpad": "_npu_flash_attention",
}
_COLUMNS = "operator", "argument", "a2", "310p", "910", "950_adds", "rank", "aclnn"
_LEGEND = """\
a2:        the dtypes that A2, A3 and 950 accept. floats means f16, bf16 and f32.
310p, 910: the dtypes that these accept, but they compute nothing in bf16. ? means not known.
950_adds:  the dtypes that 950 accepts besides those of a2.
rank:      the largest number of dimensions.
aclnn:     the name of the call in the card's errors.

For a 0-D tensor, the only rule is that 310p and 910 do not compute in bf16."""
_DROPOUT_ON_310P = (
    " But on the device, torch's dropout is in doubt on 310p, with the dtypes of 910."
)
_UNCHECKED = "{} has no dtype rule of its own. If it calls other operators, their rules apply."
_JUDGED_WHOLE = (
    "{} is judged as one call, and we know no list of its dtypes. "
    "310p and 910 can move bfloat16 data, but cannot compute in it."
)
_ANY_DTYPE = "Every product has {}, and takes any dtype."
_JIT = (
    "Until torch.npu.set_compile_mode(jit_compile=False), the only dtype that is refused on 310p "
    "and 910 is bfloat16."
)


def describe_operator(op: str) -> str:
    """Return what each product accepts. An operator that does not exist raises ``ValueError``."""
    name, _, overload = op.removeprefix("aten::").partition(".")
    ours = op if op in _C.operator_arguments() else _OURS.get(name)
    if ours and not _C.operator_arguments()[ours]:
        return _ANY_DTYPE.format(op)
    if ours:
        on_310p = _DROPOUT_ON_310P if name in ("dropout", "native_dropout") else ""
        return f"{support_table([ours])}\n\nA product in no row lacks the operator.{on_310p}"
    if op in FUNCTIONS:
        return _UNCHECKED.format(op)
    packet: Any = getattr(torch.ops.aten, name, None)
    overloads: list[str] = getattr(packet, "overloads", list)()
    if not overloads or (overload and overload not in overloads):
        closest = "".join(f"{one}, " for one in get_close_matches(op, FUNCTIONS, n=1))
        raise ValueError(f"unknown operator '{op}'; name one as in {closest}mm or aten::add.Tensor")

    paragraphs = []
    if rows := _C.aten_rows(op):
        table = format_table(_COLUMNS, [[row[column] for column in _COLUMNS] for row in rows])
        paragraphs += [table, _LEGEND]
        if any(row["jit"] == "jit" for row in rows):
            paragraphs.append(_JIT)
    if _C.falls_back(op):
        paragraphs.append(f"The card has no kernel for {op}, and runs it on the host.")
    named = [overload] if overload else overloads
    if not paragraphs and any(_C.is_judged_whole(f"{name}.{one}") for one in named):
        return _JUDGED_WHOLE.format(op)
    is_free = _C.needs_no_rule(op) or all(getattr(packet, one).is_view for one in overloads)
    return "\n\n".join(paragraphs) or (_ANY_DTYPE if is_free else _UNCHECKED).format(op)
