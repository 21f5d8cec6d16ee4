"""Peers and yardsticks, each in its best form."""

from collections.abc import Callable
from functools import partial
from typing import Any

import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from .method import Work


def label(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def copy(total_bytes: int) -> Work:
    """A copy between existing tensors that reads and writes this many bytes in all."""
    return partial(torch.zeros(total_bytes // 8).copy_, torch.ones(total_bytes // 8))


def inductor(function: Callable[..., Any], *arguments: Any) -> Work:
    """Compiled for exactly these shapes."""
    torch.compiler.reset()
    return partial(torch.compile(function, fullgraph=True, dynamic=False), *arguments)


def eager_and_inductor(function: Callable[..., Any], *arguments: Any) -> dict[str, Work]:
    return {"eager": partial(function, *arguments), "Inductor": inductor(function, *arguments)}


def onnx_runtime(
    operator: str, x: Tensor, constants: list[Tensor], result: torch.dtype, **attributes: Any
) -> Work:
    """One ONNX operator, on as many threads as torch has. It may pack its constants beforehand."""

    def described(name: str, dtype: torch.dtype, shape: list[int] | None = None) -> Any:
        element = helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)
        return helper.make_tensor_value_info(name, element, shape)

    held = [numpy_helper.from_array(value.numpy(), f"c{i}") for i, value in enumerate(constants)]
    node = helper.make_node(operator, ["x", *(value.name for value in held)], ["y"], **attributes)
    graph = helper.make_graph(
        [node], operator, [described("x", x.dtype, list(x.shape))], [described("y", result)], held
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": x.contiguous().numpy()})
