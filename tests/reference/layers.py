"""The gates, gradients, losses, optimizers and sign bits of training libraries, in float64."""

import math

import numpy as np
import torch

from .numerics import array, ieee, saturated, tensor
from .transformer import npu_gelu, reciprocal_rms, result, rounded, sigmoid, wide


def npu_geglu(self, dim=-1, approximate=1, activate_left=False):
    a, b = np.split(wide(self), 2, dim)[:: -1 if activate_left else 1]
    gelu = wide(npu_gelu(tensor(b), "tanh" if approximate else "none"))
    return result(a * gelu, self.dtype), result(gelu, self.dtype)


def npu_clipped_swiglu(
    x, group_index=None, dim=-1, alpha=1.702, limit=7.0, bias=1.0, interleaved=True
):
    rows = wide(x).reshape(math.prod(x.shape[:dim]), math.prod(x.shape[dim:]))
    a, b = (rows[:, 0::2], rows[:, 1::2]) if interleaved else np.split(rows, 2, 1)
    a = np.minimum(a, limit)
    y = a * sigmoid(alpha * a) * (np.clip(b, -limit, limit) + bias)
    if group_index is not None:
        y[int(group_index.sum()) :] = 0
    shape = list(x.shape)
    shape[dim] //= 2
    return result(y.reshape(shape), x.dtype)


def npu_swiglu_backward(grad_output, self, dim=-1):
    a, b = np.split(wide(self), 2, dim)
    slopes = [b * sigmoid(a) * (1 + a * sigmoid(-a)), a * sigmoid(a)]
    return result(np.concatenate([wide(grad_output) * slope for slope in slopes], dim), self.dtype)


def npu_rms_norm_backward(dy, self, gamma, rstd):
    x, incoming = (wide(t).reshape(rstd.numel(), gamma.numel()) for t in (self, dy))
    r = wide(rstd).reshape(-1, 1)
    n, u = x * r, incoming * wide(gamma).ravel()
    dx = r * (u - n * (u * n).sum(1, keepdims=True) / max(gamma.numel(), 1))
    dgamma = (incoming * n).sum(0).reshape(gamma.shape)
    return result(dx.reshape(self.shape), self.dtype), result(dgamma, torch.float32)


@ieee
def npu_layer_norm_eval(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    axes = tuple(range(-len(normalized_shape), 0))
    centred = wide(input) - wide(input).sum(axes, keepdims=True) / math.prod(normalized_shape)
    unit = centred * reciprocal_rms(centred, torch.empty(normalized_shape), eps)
    return result(unit * wide(weight, 1) + wide(bias, 0), input.dtype)


@ieee
def log_softmax(scores):
    shifted = scores - scores.max(-1, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def npu_scaled_masked_softmax(x, mask, scale=1, fixed_triu_mask=False):
    hidden = (
        np.arange(x.size(3)) > np.arange(x.size(2))[:, None] if fixed_triu_mask else array(mask)
    )
    return result(np.exp(log_softmax(np.where(hidden, -10000, wide(x) * scale))), x.dtype)


@ieee
def npu_cross_entropy_loss(
    input, target, weight=None, reduction="mean", ignore_index=-100, label_smoothing=0.0
):
    logs, classes = log_softmax(wide(input)), input.size(1)
    weights = wide(weight, np.ones(classes))
    losses, total = np.zeros(len(logs)), np.float64(0)
    for i, label in enumerate(target.tolist()):
        if label != ignore_index:
            wanted = (1 - label_smoothing) * (
                np.arange(classes) == label
            ) + label_smoothing / classes
            losses[i], total = -(wanted * weights * logs[i]).sum(), total + weights[label]
    loss = {"none": losses, "sum": [losses.sum()], "mean": [losses.sum() / total]}[reduction]
    return [result(x, input.dtype) for x in (loss, logs, [], [])]


def moments(g, m, v, beta1, beta2):
    return beta1 * wide(m) + (1 - beta1) * g, beta2 * wide(v) + (1 - beta2) * g * g


def as_given(numbers, dtype):
    return [rounded([number], dtype)[0] for number in numbers]


@ieee
def _apply_adam_w(
    beta1_power,
    beta2_power,
    lr,
    weight_decay,
    beta1,
    beta2,
    epsilon,
    grad,
    max_grad_norm,
    amsgrad,
    maximize,
    var,
    m,
    v,
):
    numbers = beta1_power, beta2_power, lr, weight_decay, beta1, beta2, epsilon
    power1, power2, lr, decay, beta1, beta2, epsilon = as_given(numbers, grad.dtype)
    m, v = moments(-wide(grad) if maximize else wide(grad), m, v, beta1, beta2)
    step = lr * m / (1 - power1 * beta1) / (np.sqrt(v / (1 - power2 * beta2)) + epsilon)
    return [result(x, grad.dtype) for x in (wide(var) * (1 - lr * decay) - step, m, v)]


@ieee
def _apply_adam(
    beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, use_locking, use_nesterov, var, m, v
):
    numbers = beta1_power, beta2_power, lr, beta1, beta2, epsilon
    power1, power2, lr, beta1, beta2, epsilon = as_given(numbers, grad.dtype)
    m, v = moments(wide(grad), m, v, beta1, beta2)
    u = beta1 * m + (1 - beta1) * wide(grad) if use_nesterov else m
    step = lr * np.sqrt(1 - power2) / (1 - power1) * u / (np.sqrt(v) + epsilon)
    return [result(x, grad.dtype) for x in (wide(var) - step, m, v)]


def npu_sign_bits_pack(self, size):
    packed = np.packbits(wide(self) >= 0, bitorder="little")
    return tensor(packed.reshape(size, len(packed) // size))


def npu_sign_bits_unpack(input, size, dtype):
    bits = np.unpackbits(array(input), bitorder="little")
    return result(np.where(bits, 1, -1).reshape(size, len(bits) // size), dtype)


@ieee
def npu_quant_grouped_matmul_dequant(x, quantized_weight, weight_scale, group_list):
    """The codes are float32's, since a code on the other side of a tie is no small error."""
    peaks = np.abs(wide(x)).max(1, keepdims=True, initial=0)
    factors = np.float32(127) / peaks.astype(np.float32)
    rows = wide(saturated(np.rint(wide(x).astype(np.float32) * factors), torch.int8)) * peaks / 127
    y, start = np.zeros((len(x), quantized_weight.size(1))), 0
    for weight, scale, end in zip(
        wide(quantized_weight), wide(weight_scale), group_list.tolist(), strict=True
    ):
        y[start:end], start = rows[start:end] @ weight.T * scale, end
    return result(y, torch.float16)
