"""One OpInfo for each operator. The tests in generic/ treat them all alike."""

import pytest

from . import attention, core, mobile, moe, npu, transformer

OPINFOS = [*core.OPINFOS, *npu.OPINFOS, *mobile.OPINFOS, *transformer.OPINFOS, *attention.OPINFOS]
OPINFOS += moe.OPINFOS


def every_op(where=lambda info: True):
    """Runs a test once for each `info`."""
    chosen = [info for info in OPINFOS if where(info)]
    return pytest.mark.parametrize("info", chosen, ids=lambda info: info.name)
