"""Shows the storages that a program is about to save, before any file is opened, or has copied."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .import_hook import when_imported

Look = Callable[[torch.UntypedStorage], None]


def _show_storages(saved: object, look: Look, pickle_module: Any = pickle) -> None:
    """Pickling finds them in any object, as ``torch.save`` would. Nothing is written."""

    class Finder(pickle_module.Pickler):  # type: ignore[misc]
        def persistent_id(self, found: object) -> str | None:
            if isinstance(found, torch.TypedStorage):
                found = found._untyped_storage
            if not isinstance(found, torch.UntypedStorage):
                return None
            look(found)
            return ""

    with suppress(Exception):  # the real call has the right error
        Finder(SimpleNamespace(write=lambda _: None)).dump(saved)


def _first(function: Callable[..., Any], name: str, look: Look) -> Callable[..., Any]:
    """Look at the first argument, which has this name, and then call the function."""

    @wraps(function)
    def looking(*args: Any, **kwargs: Any) -> Any:
        for leaf in tree_leaves(args[0] if args else kwargs.get(name)):
            _show_storages(leaf, look, kwargs.get("pickle_module", pickle))
        return function(*args, **kwargs)

    return looking


def before_saving(look: Look) -> None:
    """For ``torch.save``, safetensors and torch's distributed checkpoints."""
    torch.save = torch.serialization.save = _first(torch.save, "obj", look)

    def watch_safetensors(module: Any) -> None:
        module.save = _first(module.save, "tensors", look)
        module.save_file = _first(module.save_file, "tensors", look)

    def watch_checkpoints(module: Any) -> None:
        module._save_state_dict = _first(module._save_state_dict, "state_dict", look)
        # async_save hands a copy to another thread or process, and resolves its objects first.
        resolve, shown = module._stateful_to_state_dict, _first(lambda state: state, "", look)
        module._stateful_to_state_dict = lambda state_dict: shown(resolve(state_dict))

    when_imported("safetensors.torch", watch_safetensors)
    when_imported("torch.distributed.checkpoint.state_dict_saver", watch_checkpoints)


def after_deep_copies(copied: Callable[[torch.Tensor, torch.Tensor], None]) -> None:
    """torch copies the storage itself, which no kernel sees. ``copied`` gets both tensors."""
    kind: Any
    for kind in torch.Tensor, torch.nn.Parameter:

        @wraps(kind.__deepcopy__)
        def copy(self: torch.Tensor, memo: dict[int, Any], usual: Any = kind.__deepcopy__) -> Any:
            result = usual(self, memo)
            copied(self, result)
            return result

        kind.__deepcopy__ = copy
