"""Where the real package keeps its operators."""

from . import atb as atb
