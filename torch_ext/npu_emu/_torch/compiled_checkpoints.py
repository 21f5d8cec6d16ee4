"""Makes a compiled checkpoint rerun its block with the random numbers of its forward."""

from functools import wraps
from typing import Any

import torch
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, noop_context_fn

from .import_hook import when_imported


def _checkpoint_when_run(module: Any) -> None:
    """torch's operator drops the random state and relies on AOTAutograd, which may not run."""
    from torch._subclasses.fake_tensor import is_fake

    operator = module.TagActivationCheckpoint
    tag = operator.__call__

    @wraps(tag)
    def call(self: Any, block: GraphModule, *args: Any, **options: Any) -> Any:
        if any(map(is_fake, tree_leaves(args))):
            return tag(self, block, *args, **options)
        contexts = block.meta.get("_checkpoint_context_fn", noop_context_fn)
        options.update(use_reentrant=False, context_fn=contexts)
        return checkpoint(block, *args, **options)

    operator.__call__ = call


def _draws_on_npu(node: torch.fx.Node) -> bool:
    results = tree_leaves(node.meta.get("val"))
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) and any(
        isinstance(result, torch.Tensor) and result.device.type == "npu" for result in results
    )


def _save_random_results(partitioners: Any) -> None:
    """AOTAutograd cannot replay this device's generator, so it keeps what the forward drew."""
    reruns_random_calls = partitioners.has_recomputable_rng_ops

    @wraps(reruns_random_calls)
    def after_saving(joint: GraphModule) -> Any:
        for node in filter(_draws_on_npu, joint.graph.nodes):
            members = node.users if isinstance(node.meta["val"], tuple | list) else []
            for result in node, *members:
                if "recompute" in result.meta:
                    result.meta["recompute"] = CheckpointPolicy.MUST_SAVE
        return reruns_random_calls(joint)

    partitioners.has_recomputable_rng_ops = after_saving


def keep_random_state() -> None:
    """Take effect for every later compilation, without importing the compiler."""
    when_imported("torch._higher_order_ops.wrap", _checkpoint_when_run)
    when_imported("torch._functorch.partitioners", _save_random_results)
