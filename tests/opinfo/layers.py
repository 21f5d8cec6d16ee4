"""What training libraries call: gates, gradients, losses, optimizers and sign bits."""

from functools import partial

import torch
from torch import float16, float32, int8, uint8

from helpers import random_scales, random_values

from .attention import draw_lengths, totals
from .fused import draw_exactly, draw_float, draw_values, fused, normal, sometimes
from .info import A2, INFERENCE, SERVING
from .transformer import activation_sample, draw_norm, draw_swiglu, norm_sample


def draw_geglu(chance):
    options = {
        "approximate": chance.integer(chance.choice([0, 1])),
        "activate_left": chance.random() < 0.5,
    }
    return draw_swiglu(chance) | options


def clipped_sample(rows, columns):
    return {"x": normal(rows, columns) * 6, "group_index": torch.tensor([(rows - 1) // 2, 1])}


def draw_clipped(chance):
    call = draw_swiglu(chance)
    call = {"x": call["self"], "dim": call["dim"], "interleaved": chance.random() < 0.5}
    call |= sometimes(
        chance, group_index=draw_exactly(chance, torch.tensor([0, chance.integer(1)]))
    )
    return call | sometimes(chance, alpha=0.5, limit=0.75, bias=-2.0)


def swiglu_backward_sample(rows, columns):
    return {"grad_output": normal(rows, 4 * columns), "self": normal(rows, 8 * columns)}


def draw_swiglu_backward(chance):
    call = draw_swiglu(chance)
    x = call["self"]
    shape = [
        size // (2 if axis in (call["dim"], call["dim"] + x.dim()) else 1)
        for axis, size in enumerate(x.shape)
    ]
    return {"grad_output": draw_values(chance, shape, x.dtype)} | call


def rms_backward_sample(rows, columns):
    return norm_sample(rows, columns, ("dy", "self")) | {"rstd": random_scales(rows)}


def draw_rms_backward(chance):
    call = draw_norm(chance, ("dy", "self"))
    call.pop("epsilon", None)
    rows = call["self"].shape[: max(call["self"].dim() - call["gamma"].dim(), 0)]
    return call | {
        "rstd": draw_exactly(
            chance,
            (torch.rand(rows) + 0.5).view(chance.choice([rows, [-1]]) if rows.numel() else rows),
        )
    }


def layer_norm_sample(rows, _):
    return {"input": normal(rows, 12), "normalized_shape": [12], "weight": normal(12)}


def draw_layer_norm(chance):
    call = draw_norm(chance, ("input",))
    weight = call.pop("gamma")
    call |= {"normalized_shape": list(weight.shape), "eps": call.pop("epsilon", 1e-5)}
    return call | sometimes(chance, weight=weight) | sometimes(chance, bias=weight.clone())


def softmax_sample(rows, columns):
    return {
        "x": normal(2, 3, rows, columns),
        "mask": torch.rand(2, 1, rows, columns) < 0.3,
        "scale": 0.5,
    }


def draw_softmax(chance):
    shape = [
        chance.randint(1, 3),
        chance.randint(1, 3),
        chance.randint(1, 5),
        chance.choice([1, 2, 33]),
    ]
    of_mask = [chance.choice([1, size]) for size in shape[chance.choice([0, 0, 2]) :]]
    call = {
        "x": draw_values(chance, shape, draw_float(chance)),
        "mask": draw_exactly(chance, torch.rand(of_mask) < 0.5),
    }
    return (
        call
        | sometimes(chance, scale=chance.choice([3, 0.25]))
        | sometimes(chance, fixed_triu_mask=True)
    )


def loss_sample(rows, columns):
    return {"input": normal(rows, columns), "target": torch.randint(columns, (rows,))}


def draw_loss(chance):
    rows, classes, ignored = chance.randint(1, 6), chance.choice([2, 33]), chance.choice([-100, 1])
    labels = [chance.integer(chance.choice([ignored, *range(classes)])) for _ in range(rows)]
    call = {
        "input": draw_values(chance, [rows, classes], draw_float(chance)),
        "target": draw_exactly(chance, torch.tensor([0, *labels[1:]])),
        "reduction": chance.choice(["mean", "sum", "none"]),
        "ignore_index": ignored,
    }
    call |= sometimes(chance, weight=draw_exactly(chance, random_scales(classes)))
    return call | sometimes(chance, label_smoothing=0.25)


ADAM = {
    "beta1_power": 0.5,
    "beta2_power": 0.75,
    "lr": 0.3,
    "beta1": 0.9,
    "beta2": 0.99,
    "epsilon": 0.01,
}
OF_ADAM = ADAM | {"use_locking": None, "use_nesterov": True}
OF_ADAM_W = ADAM | {"weight_decay": 0.1, "max_grad_norm": None, "amsgrad": False, "maximize": True}


def adam_sample(rows, columns, options):
    state = {name: normal(rows, columns) for name in ("grad", "var", "m")}
    return options | state | {"v": normal(rows, columns).abs()}


def draw_adam(chance, options):
    shape, dtype = chance.shape(), draw_float(chance)
    call = options | {
        name: chance.choice([None, True, False]) for name in options if options[name] is True
    }
    call |= {"grad": draw_values(chance, shape, dtype)}
    call |= {name: draw_values(chance, shape, dtype, written=True) for name in ("var", "m")}
    return call | {"v": draw_exactly(chance, torch.rand(shape).to(dtype))}


def draw_signs(chance):
    rows = chance.randint(1, 3)
    length = 8 * rows * chance.randint(1, 20) - chance.randrange(8)
    return {
        "self": chance.tensor([length], float16, float32, spread=1),
        "size": chance.integer(rows),
    }


def draw_sign_bytes(chance):
    rows = chance.choice([1, 2, 8])
    call = {"input": chance.tensor([chance.randint(1, 20)], uint8), "size": chance.integer(rows)}
    return call | {"dtype": chance.dtype(float16, float32)}


def quantized_experts_sample(rows, columns):
    return {
        "x": normal(rows, columns),
        "quantized_weight": random_values((2, 7, columns), int8),
        "weight_scale": random_scales(14).view(2, 7) / 99,
        "group_list": torch.tensor([rows // 2 + 1] * 2),
    }


def draw_quantized_experts(chance):
    sizes, depth, columns = (
        draw_lengths(chance, 3, 4),
        chance.choice([1, 33, 64]),
        chance.choice([1, 16]),
    )
    return {
        "x": draw_values(chance, [sum(sizes) + chance.choice([0, 2]), depth], float16),
        "quantized_weight": chance.tensor([3, columns, depth], int8),
        "weight_scale": draw_exactly(chance, random_scales(3 * columns).view(3, columns) / 99),
        "group_list": draw_exactly(chance, torch.tensor(totals(sizes))),
    }


ODD = {"even size": {"dim": 0}}

OPINFOS = [
    fused(
        "npu_geglu",
        activation_sample,
        draw_geglu,
        ODD | {"aclnnGeGluV3.*approximate": {"approximate": 2}},
        differentiable=True,
    ),
    fused(
        "npu_clipped_swiglu",
        clipped_sample,
        draw_clipped,
        ODD | {"sizes of at most 5 rows": {"group_index": torch.tensor([4, 2])}},
        products=A2,
        checks_values=True,
    ),
    fused(
        "npu_swiglu_backward",
        swiglu_backward_sample,
        draw_swiglu_backward,
        ODD | {"aclnnSwiGluGrad.*grad_output has shape": {"grad_output": normal(5, 24)}},
        products=SERVING,
    ),
    fused(
        "npu_rms_norm_backward",
        rms_backward_sample,
        draw_rms_backward,
        {
            "aclnnRmsNormGrad.*each of the 5 rows": {"rstd": random_scales(4)},
            "DT_FLOAT16": {"rstd": normal(5)},
        },
        products=SERVING,
    ),
    fused(
        "npu_layer_norm_eval",
        layer_norm_sample,
        draw_layer_norm,
        {"normalized_shape": {"normalized_shape": [5]}, "weight has shape": {"weight": normal(5)}},
    ),
    fused(
        "npu_scaled_masked_softmax",
        softmax_sample,
        draw_softmax,
        {
            "x has rank 2": {"x": normal(5, 24)},
            "at most 4096": {"x": normal(1, 1, 1, 4097)},
            "broadcasts": {"mask": torch.ones(24, 5, dtype=torch.bool)},
        },
        differentiable=True,
    ),
    fused(
        "npu_cross_entropy_loss",
        loss_sample,
        draw_loss,
        {
            "target holds 24": {"target": torch.full((5,), 24)},
            "reduction": {"reduction": "max"},
            "DT_FLOAT16": {"weight": normal(24)},
            "return_zloss is not emulated": {"return_zloss": True},
            "zloss is not emulated": {"lse_square_scale_for_zloss": 0.1},
        },
        products=A2,
        differentiable=True,
        checks_values=True,
    ),
    fused(
        "_apply_adam_w",
        partial(adam_sample, options=OF_ADAM_W),
        partial(draw_adam, options=OF_ADAM_W),
        {"amsgrad is not emulated": {"amsgrad": True}, "m has shape": {"m": normal(24)}},
    ),
    fused(
        "_apply_adam",
        partial(adam_sample, options=OF_ADAM),
        partial(draw_adam, options=OF_ADAM),
        {"v .*FLOAT|float32": {"v": normal(5, 24, dtype=float32)}},
    ),
    fused(
        "npu_sign_bits_pack",
        lambda _, columns: {"self": normal(2 * columns), "size": 2},
        draw_signs,
        {"size is 4": {"size": 4}, "rank 2": {"self": normal(2, 8)}},
        exact=True,
    ),
    fused(
        "npu_sign_bits_unpack",
        lambda _, columns: {"input": random_values((columns,), uint8), "size": 2, "dtype": float16},
        draw_sign_bytes,
        {"size is 5": {"size": 5}},
        exact=True,
    ),
    fused(
        "npu_quant_grouped_matmul_dequant",
        quantized_experts_sample,
        draw_quantized_experts,
        {
            "with K = 24": {"quantized_weight": random_values((2, 24, 7), int8)},
            "running totals": {"group_list": torch.tensor([3, 2])},
            "'pertensor' is not emulated": {"quant_mode": "pertensor"},
            "bias is not emulated": {"bias": normal(2, 7)},
        },
        products=INFERENCE,
        checks_values=True,
    ),
]
