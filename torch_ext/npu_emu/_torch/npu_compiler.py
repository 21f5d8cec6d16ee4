"""Makes ``torch.compile`` run npu graphs operator by operator: Inductor would skip every rule."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from .import_hook import when_imported

BACKENDS = "npu", "npugraph_ex", "npugraphs"


def _has_npu_tensors(graph: GraphModule, inputs: list[Any]) -> bool:
    traced = [
        node.meta.get("example_value")
        for module in graph.modules()
        if isinstance(module, GraphModule)
        for node in module.graph.nodes
    ]
    values = tree_leaves([inputs, traced])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)


def _run_with(backend: str, graph: GraphModule, inputs: list[Any]) -> Callable[..., Any]:
    return torch._dynamo.lookup_backend(backend)(graph, inputs)


def npu_backend(graph: GraphModule, inputs: list[Any], **ignored: Any) -> Callable[..., Any]:
    """Not ``aot_eager``, which traces away composites that have rules of their own."""
    return _run_with("eager" if _has_npu_tensors(graph, inputs) else "inductor", graph, inputs)


def _register_backends(dynamo: Any) -> None:
    for name in BACKENDS:
        dynamo.register_backend(npu_backend, name)


def route_npu_graphs() -> None:
    """Take effect for every later compilation, without importing the compiler."""
    # A default backend would miss backend="inductor", and functions that are already decorated.
    wrapper: Any = torch._TorchCompileInductorWrapper
    with_inductor = wrapper.__call__

    @wraps(with_inductor)
    def compile_graph(self: Any, graph: GraphModule, inputs: list[Any], **options: Any) -> Any:
        if _has_npu_tensors(graph, inputs):
            return _run_with("eager", graph, inputs)
        return with_inductor(self, graph, inputs, **options)

    wrapper.__call__ = compile_graph
    when_imported("torch._dynamo", _register_backends)
