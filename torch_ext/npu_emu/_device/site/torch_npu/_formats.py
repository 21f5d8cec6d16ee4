"""The layouts that a storage may be marked with."""

from enum import IntEnum

import torch


class Format(IntEnum):
    """A storage's format, which shape, strides and values do not show."""

    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    HWCN = 16
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33
    NC = 35
    NCL = 47
    FRACTAL_NZ_C0_16 = 50
    FRACTAL_NZ_C0_32 = 51
    FRACTAL_NZ_C0_2 = 52
    FRACTAL_NZ_C0_4 = 53
    FRACTAL_NZ_C0_8 = 54

    def __str__(self) -> str:
        return self.name


def get_npu_format(*args: torch.Tensor, **kwargs: torch.Tensor) -> Format:
    """Return the format of a tensor's storage. The operator can only return its number."""
    return Format(torch.ops.npu.get_npu_format(*args, **kwargs))
