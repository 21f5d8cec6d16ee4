"""The operators on DTensors: each process works on its own shard, and nothing is gathered.

torch's ``register_sharding`` does not fit, because a packed mask is no shard of a global one and
the scales may be plain tensors.
"""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Replicate, distribute_tensor

_ops = torch.ops.npu_emu


def _stand_in(value: Any) -> Any:
    """A meta tensor of the global shape."""
    if not isinstance(value, Tensor):
        return value
    return torch.empty(value.shape, dtype=value.dtype, device="meta")


def _detached(x: DTensor) -> DTensor:
    return cast(DTensor, x.detach())


def _wrap(local: Tensor, like: DTensor) -> DTensor:
    stride = _stand_in(like).stride()
    return DTensor.from_local(
        local, like.device_mesh, like.placements, shape=like.shape, stride=stride
    )


def _reduced(x: Tensor) -> DTensor:
    """Rounding is not linear, so a pending sum must be done first."""
    if not isinstance(x, DTensor):
        raise TypeError("the tensor to process must be a DTensor if another argument is one")
    return x.redistribute(placements=[Replicate() if p.is_partial() else p for p in x.placements])


def _whole(value: Any) -> Any:
    return _detached(value).full_tensor() if isinstance(value, DTensor) else value


def _local_parameters(parameters: Tensor | None, x: DTensor, axis: int) -> Tensor | None:
    """The scales or zero points of the channels that this process holds."""
    if parameters is None or parameters.numel() == 1:
        return _whole(parameters)
    axis %= x.dim()
    placements = [p if getattr(p, "dim", None) == axis else Replicate() for p in x.placements]
    column = parameters.detach()
    for _ in range(axis):
        column = column.unsqueeze(0)
    if isinstance(column, DTensor):
        shards = column.redistribute(placements=placements)
    else:
        shards = distribute_tensor(column, x.device_mesh, placements, src_data_rank=None)
    return shards.to_local().flatten()


def _by_name(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    arguments = op._schema.arguments
    defaults = {argument.name: argument.default_value for argument in arguments}
    return defaults | dict(zip(defaults, args, strict=False)) | kwargs


def _quantizer(op: Any, *args: Any, **kwargs: Any) -> Any:
    # The global shapes are checked first, so that all processes refuse or none does.
    op(*map(_stand_in, args), **kwargs)
    x = _reduced(args[0].detach())
    named = _by_name(op, args, kwargs)
    for name in "scales", "zero_points":
        named[name] = _local_parameters(named[name], x, named["axis"])
    result = op(x.to_local(), *list(named.values())[1:])
    if isinstance(result, Tensor):
        return _wrap(result, x)
    # The mask borrows x's placements only to remember them for backward. It is never moved.
    out, mask = result
    carrier = mask[(None,) * (x.dim() - 1)]
    return _wrap(out, x), DTensor.from_local(carrier, x.device_mesh, x.placements)


def _keep_where(op: Any, gradient: DTensor, mask: DTensor) -> DTensor:
    gradient = _detached(gradient).redistribute(placements=mask.placements)
    return _wrap(op(gradient.to_local(), mask.to_local().flatten()), gradient)


def _fill(op: Any, target: Tensor, value: Any) -> None:
    local = target
    if isinstance(target, DTensor):
        if any(placement.is_partial() for placement in target.placements):
            raise RuntimeError("fill_ cannot fill a partial DTensor: redistribute it first")
        local = _detached(target).to_local()
    _ops.fill_(local, _whole(value))  # see Note [Traced writes]


def _quantize_into(op: Any, *args: Any) -> None:
    *inputs, out = args
    op(*map(_stand_in, args))
    out.copy_(_quantizer(_ops.quantize.default, *inputs))


def _composite(op: Any, *args: Any, **kwargs: Any) -> Any:
    """Autograd decomposes composites, but under ``inference_mode`` they arrive whole."""
    return op.decompose(*args, **kwargs)


def _register(rule: Callable[..., Any], *names: str) -> None:
    def dispatch(_class: Any, op: Any, _types: Any, args: Any, kwargs: Any) -> Any:
        return rule(op, *args, **kwargs)

    for name in names:
        torch.library.register_torch_dispatch(f"npu_emu::{name}", DTensor, dispatch)


_register(_quantizer, "quantize", "quantize_per_channel", "dequantize")
_register(_quantizer, "fake_quantize", "_fake_quantize_with_mask")
_register(_quantize_into, "_quantize_into")
_register(_keep_where, "_keep_where")
_register(_fill, "_fill_with_tensor", "_fill_with_scalar")
_register(_composite, "npu_quantize", "quantize.out", "fill_.Tensor", "fill_.Scalar")
_register(_composite, "_channel_peaks")
