"""Ascend NPU operators on any CPU: their arithmetic, and each Atlas product's restrictions."""

from ._dropout import dropout_do_mask
from ._fill import fill_
from ._masks import pack_mask, unpack_mask
from ._products import PRODUCTS, get_product, product, set_product, supported_dtypes
from ._quantization import quantize, quantize_per_channel

__all__ = [
    "PRODUCTS",
    "dropout_do_mask",
    "fill_",
    "get_product",
    "pack_mask",
    "product",
    "quantize",
    "quantize_per_channel",
    "set_product",
    "supported_dtypes",
    "unpack_mask",
]
