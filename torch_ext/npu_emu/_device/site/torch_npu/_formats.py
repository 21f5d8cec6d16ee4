"""The layouts that a storage may be marked with."""

from collections.abc import Callable
from enum import IntEnum
from functools import wraps
from typing import Any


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


def returning_format(function: Callable[..., int]) -> Callable[..., Format]:
    """An operator can only return the number."""

    @wraps(function)
    def named(*args: Any, **kwargs: Any) -> Format:
        return Format(function(*args, **kwargs))

    return named
