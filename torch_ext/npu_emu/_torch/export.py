"""Lets ``torch.export.save`` store the symbolic numbers that attention returns."""

from functools import wraps
from typing import Any

from torch.fx import Node

from .import_hook import when_imported

_WITH_NUMBERS = ".npu_fusion_attention.default", ".npu_fusion_attention_v2.default"


def _serialize_numbers(module: Any) -> None:
    """torch saves and loads such a number, but overlooks one among several results."""
    serializer = module.GraphModuleSerializer
    serialize_outputs = serializer.serialize_outputs

    @wraps(serialize_outputs)
    def with_numbers(self: Any, node: Node) -> Any:
        if not str(node.target).endswith(_WITH_NUMBERS):
            return serialize_outputs(self, node)
        return [
            self.serialize_output(self._output_node_name_at_index(node, index), result)
            for index, result in enumerate(node.meta["val"])
        ]

    serializer.serialize_outputs = with_numbers


def save_symbolic_results() -> None:
    """Take effect for every later program, without importing the serializer."""
    when_imported("torch._export.serde.serialize", _serialize_numbers)
