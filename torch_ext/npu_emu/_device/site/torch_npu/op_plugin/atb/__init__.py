"""Where the real package keeps the operators of ATB."""

from . import _atb_ops as _atb_ops
