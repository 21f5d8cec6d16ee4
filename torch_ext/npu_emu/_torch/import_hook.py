"""Defers work until another module is imported, or is looked for in vain."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher:
    """Wraps the loader of one module to run a callback, and then leaves ``sys.meta_path``."""

    def __init__(self, name: str, callback: Callable[[Any], object]) -> None:
        self._name = name
        self._callback = callback
        self._searching = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is not None:
            self._loader, spec.loader = spec.loader, self
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        sys.meta_path.remove(self)
        self._callback(module)


class _LastFinder:
    def __init__(self, callback: Callable[[str], None]) -> None:
        self._callback = callback

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        self._callback(name)


def when_not_found(callback: Callable[[str], None]) -> None:
    """Call ``callback`` with the full name of each module that Python does not find."""
    sys.meta_path.append(_LastFinder(callback))


def _when_complete(module: ModuleType, callback: Callable[[Any], object]) -> None:
    """For a module that is half imported. At the end, Python sets its spec's ``_initializing``."""

    class Spec(ModuleSpec):
        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name == "_initializing" and module.__name__ in sys.modules:
                self.__class__ = ModuleSpec  # type: ignore[assignment]
                callback(module)

    module.__spec__.__class__ = Spec


def when_imported(name: str, callback: Callable[[Any], object]) -> None:
    """Give the module to ``callback`` once it has been imported, without importing it."""
    module = sys.modules.get(name)
    if module is None:
        sys.meta_path.insert(0, _Watcher(name, callback))
    elif getattr(module.__spec__, "_initializing", False):
        _when_complete(module, callback)
    else:
        callback(module)
