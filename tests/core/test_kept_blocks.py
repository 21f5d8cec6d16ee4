"""The memory of a large result is kept for the next one."""

import torch

import npu_emu
from helpers import random_mask
from reference.core import mask_bits

ELEMENTS = 2**23 + 3  # just over 32 MiB


def test_a_block_is_reused_only_after_its_last_view_is_gone():
    x, mask = torch.ones(ELEMENTS), random_mask(ELEMENTS)
    expected = torch.from_numpy(mask_bits(mask, x.shape)) * 2.0
    view = npu_emu.dropout_do_mask(x, mask, 0.5)[:]
    other = npu_emu.dropout_do_mask(-x, mask, 0.5)
    assert view.equal(expected)
    assert other.equal(-expected)
    address = view.data_ptr()
    del view
    assert npu_emu.dropout_do_mask(x, mask, 0.5).data_ptr() == address


def test_such_a_result_is_an_ordinary_tensor():
    result = npu_emu.dropout_do_mask(torch.ones(ELEMENTS), random_mask(ELEMENTS), 0.0)
    assert result._lazy_clone().add_(1).sum() == 2 * result.sum()
    assert result.resize_(ELEMENTS + 9)[:ELEMENTS].eq(1).all()
