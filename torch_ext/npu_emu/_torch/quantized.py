"""torch's own quantized tensors."""

import torch
from torch import Tensor


def per_channel_tensor(codes: Tensor, scales: Tensor, zero_points: Tensor, axis: int) -> Tensor:
    """Return a quantized tensor that holds these codes as they are."""
    # With floating-point zero points, torch would read the codes by another formula.
    whole = zero_points.long()
    if zero_points.is_floating_point() and not torch.equal(whole, zero_points):
        raise RuntimeError("torch's quantized tensor cannot hold fractional zero_points")
    return torch._make_per_channel_quantized_tensor(codes, scales.double(), whole, axis)
