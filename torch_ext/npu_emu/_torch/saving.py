"""Checks the storages that a program is about to save, before any file is opened."""

import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .import_hook import when_imported

StorageCheck = Callable[[torch.UntypedStorage], None]


def _check_storages(saved: object, check: StorageCheck, pickle_module: Any = pickle) -> None:
    """Pickling finds them in any object, as ``torch.save`` would. Nothing is written."""

    class Finder(pickle_module.Pickler):  # type: ignore[misc]
        def persistent_id(self, found: object) -> str | None:
            if isinstance(found, torch.TypedStorage):
                found = found._untyped_storage
            if not isinstance(found, torch.UntypedStorage):
                return None
            check(found)
            return ""

    for leaf in tree_leaves(saved):
        with suppress(Exception):  # the real call has the right error
            Finder(SimpleNamespace(write=lambda _: None)).dump(leaf)


def _checking_first(
    save: Callable[..., Any], check: StorageCheck, part: Callable[[Any], object] = lambda all_: all_
) -> Callable[..., Any]:
    """``save`` saves this ``part`` of its first argument."""
    signature = inspect.signature(save)

    @wraps(save)
    def checking(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        _check_storages(part(next(iter(given.values()))), check, given.get("pickle_module", pickle))
        return save(*args, **kwargs)

    return checking


def before_saving(check: StorageCheck) -> None:
    """For torch's files, its distributed checkpoints, and safetensors."""
    torch.save = torch.serialization.save = _checking_first(torch.save, check)
    torch.jit.save = _checking_first(torch.jit.save, check, lambda module: module.state_dict())
    torch.export.save = _checking_first(
        torch.export.save, check, lambda program: [program.state_dict, program.constants]
    )

    def watch_safetensors(module: Any) -> None:
        module.save = _checking_first(module.save, check)
        module.save_file = _checking_first(module.save_file, check)

    def watch_checkpoints(module: Any) -> None:
        module._save_state_dict = _checking_first(module._save_state_dict, check)
        # async_save hands a copy to another thread or process, and resolves its objects first.
        resolve = module._stateful_to_state_dict
        checked = _checking_first(lambda state: state, check)
        module._stateful_to_state_dict = lambda state_dict: checked(resolve(state_dict))

    when_imported("safetensors.torch", watch_safetensors)
    when_imported("torch.distributed.checkpoint.state_dict_saver", watch_checkpoints)
