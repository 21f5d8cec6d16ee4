"""Ascend NPU operators on any CPU: their arithmetic, and each Atlas product's restrictions."""

# First, while none of our modules is half imported: torch may load the device, which needs them.
import torch as _torch_itself  # noqa: F401

from . import nn, nnapi, onert, torch_npu
from ._core.dropout import dropout, dropout_do_mask, dropout_gen_mask
from ._core.fill import fill_
from ._core.masks import pack_mask, unpack_mask
from ._core.products import PRODUCTS, get_product, product, set_product, supported_dtypes
from ._core.quantization import dequantize, fake_quantize, quantize, quantize_per_channel
from ._device.stand_in import install_torch_npu
from ._emulation.emulate import emulate
from ._report.check import check

# For a conftest.py that says pytest_plugins = ["npu_emu"].
pytest_plugins = ["_npu_emu_pytest"]

__all__ = [
    "PRODUCTS",
    "check",
    "dequantize",
    "dropout",
    "dropout_do_mask",
    "dropout_gen_mask",
    "emulate",
    "fake_quantize",
    "fill_",
    "get_product",
    "install_torch_npu",
    "nn",
    "nnapi",
    "onert",
    "pack_mask",
    "product",
    "quantize",
    "quantize_per_channel",
    "set_product",
    "supported_dtypes",
    "torch_npu",
    "unpack_mask",
]
