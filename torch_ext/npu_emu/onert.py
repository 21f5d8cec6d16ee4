"""Samsung ONE's quantizers. No Atlas product restricts them.

``arch`` is the build of ONE to emulate, whatever the host. On ``"aarch64"`` a result depends on the
element's row-major position, as it does on the phone. Bad arguments raise ``ValueError``.
"""

import torch
from torch import Tensor

from ._core.native import _C
from ._torch.compiler import runs_while_tracing

__all__ = ["QuantizeLayer", "quantize", "quantize_multiplier", "requantize"]

# The input dtype that ONE requantizes to each output dtype.
_REQUANTIZED_FROM = {torch.int8: torch.uint8, torch.uint8: torch.int8}


def quantize(
    x: Tensor, scale: float, zero_point: int, dtype: torch.dtype = torch.uint8, arch: str = "x86"
) -> Tensor:
    """Quantize float32 to uint8, int8 or int16. Overflow saturates; NaN gives the zero point."""
    return torch.ops.npu_emu._onert_quantize.default(x, scale, zero_point, dtype, arch)


def requantize(
    q: Tensor,
    in_scale: float,
    in_zero_point: int,
    out_scale: float,
    out_zero_point: int,
    dtype: torch.dtype,
    arch: str = "x86",
) -> Tensor:
    """Convert uint8 codes to int8, or int8 to uint8, in ONE's fixed-point arithmetic."""
    return torch.ops.npu_emu._onert_requantize.default(
        q, in_scale, in_zero_point, out_scale, out_zero_point, dtype, arch
    )


@runs_while_tracing
def quantize_multiplier(real: float) -> tuple[int, int]:
    """Return ``(multiplier, shift)``: ``real`` is about ``multiplier * 2**(shift - 31)``."""
    return _C.quantize_multiplier(real)


class QuantizeLayer(torch.nn.Module):
    """ONE's class of this name. Construction is its ``configure``, and ``forward`` its ``run``.

    It converts float32 to uint8, uint8 to int8, and int8 to uint8. The last two need
    ``input_scale`` and ``input_zero_point``.
    """

    def __init__(
        self,
        scale: float,
        zero_point: int,
        dtype: torch.dtype,
        *,
        input_scale: float | None = None,
        input_zero_point: int | None = None,
        arch: str = "x86",
    ) -> None:
        super().__init__()
        self._input: tuple[float, int] | None = None
        if input_scale is not None and input_zero_point is not None:
            self._input = input_scale, input_zero_point
        elif input_scale is not None or input_zero_point is not None:
            raise ValueError("input_scale and input_zero_point must be given together")
        self._output = scale, zero_point, dtype, arch
        self._dtype = dtype
        if dtype in _REQUANTIZED_FROM:  # forward refuses any other, once it knows the pair
            self._configure()

    def _configure(self) -> None:
        """On meta tensors the operators only check their arguments and derive the multiplier."""
        quantize(torch.empty(0, dtype=torch.float32, device="meta"), *self._output)
        if self._input is not None:
            try:
                self.forward(torch.empty(0, dtype=_REQUANTIZED_FROM[self._dtype], device="meta"))
            except ValueError as error:
                raise ValueError(f"bad input_scale or input_zero_point: {error}") from None

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.float32 and self._dtype == torch.uint8:
            return quantize(x, *self._output)
        if x.dtype != _REQUANTIZED_FROM.get(self._dtype):
            raise RuntimeError(f"Quantize: Unsupported data type: {x.dtype} to {self._dtype}")
        if self._input is None:
            raise ValueError(f"{x.dtype} input needs input_scale and input_zero_point")
        in_scale, in_zero_point = self._input
        return requantize(x, in_scale, in_zero_point, *self._output)

    def extra_repr(self) -> str:
        return "scale={}, zero_point={}, dtype={}, arch={!r}".format(*self._output)
