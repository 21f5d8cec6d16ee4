"""Every case of the table, in its order."""

import warnings
from collections.abc import Iterable, Iterator

import torch

from . import core, device, fused, int8_linear, mobile, narrow_floats, tooling, training
from .method import Case

GROUPS = {
    group.__name__: group
    for group in (
        core.large_quantize,
        core.other_quantize,
        narrow_floats.narrow_floats,
        core.dropout_do_mask,
        core.fill,
        training.dropout,
        training.fake_quantize,
        mobile.mobile,
        int8_linear.dynamic_quant,
        int8_linear.quant_matmul,
        int8_linear.weight_only_matmul,
        fused.fused_layers,
        fused.fused_attention,
        tooling.emulate,
        device.device,
        device.language_model,
        device.under_the_command,
    )
}


def cases_of(groups: Iterable[str]) -> Iterator[tuple[str, Case]]:
    """Each case with the name of its group."""
    warnings.filterwarnings("ignore", message=".*quantize_per_channel.*deprecated")
    # glibc reuses no block that is larger than all it has freed, which would make early cases slow.
    torch.empty(31 << 20, dtype=torch.uint8)
    for group in groups:
        for case in GROUPS[group]():
            yield group, case
