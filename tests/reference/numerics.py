import ml_dtypes
import numpy as np
import torch

f32 = np.float32
ieee = np.errstate(all="ignore")


def numpy_dtype(dtype):
    return np.dtype(ml_dtypes.bfloat16 if dtype == torch.bfloat16 else str(dtype).split(".")[1])


def array(tensor):
    plain = tensor.detach().resolve_conj().resolve_neg()
    if plain.dtype == torch.bfloat16:
        return plain.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return plain.numpy()


def floats(tensor):
    with np.errstate(all="ignore"):
        return array(tensor).astype(f32)


def tensor(values):
    values = np.array(values, order="C")
    if values.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(values.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(values)


@ieee
def rounded_to(values, dtype):
    return np.asarray(values).astype(numpy_dtype(dtype)).astype(f32)


@ieee
def float_result(values, dtype):
    """A computed NaN is always the positive quiet one."""
    return tensor(np.where(np.isnan(values), f32("nan"), values).astype(numpy_dtype(dtype)))


@ieee
def saturated(whole_numbers, dtype):
    limits = np.iinfo(numpy_dtype(dtype))
    wide = np.where(np.isnan(whole_numbers), 0, whole_numbers).astype(np.float64)
    return tensor(np.clip(wide, limits.min, limits.max).astype(numpy_dtype(dtype)))


def along(parameters, axis, rank):
    """Per-channel parameters as float32, shaped to broadcast. Absent ones are 0."""
    if parameters is None:
        return f32(0)
    if parameters.numel() == 1:
        return floats(parameters).reshape(())
    shape = [1] * rank
    shape[axis] = parameters.numel()
    return floats(parameters).reshape(shape)


@ieee
def away(values):
    """Round ties away from zero. In float64 the added half is exact where it matters."""
    wide = np.asarray(values, dtype=np.float64)
    return np.copysign(np.floor(np.abs(wide) + 0.5), wide)
