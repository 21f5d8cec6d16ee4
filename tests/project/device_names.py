"""Turns the device on, and prints the public names of its modules as JSON."""

import importlib
import inspect
import json
import pkgutil

import npu_emu


def names_of(module, parent):
    if hasattr(module, "__all__"):
        return module.__all__
    if hasattr(module, "__path__"):
        return [child.name for child in pkgutil.iter_modules(module.__path__)]
    return [
        name
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
        and not name.startswith("_")
        and not hasattr(parent, name)
    ]


def walk(module, parent=None):
    names = sorted(names_of(module, parent))
    if names:
        yield module.__name__.replace("torch_npu.npu", "torch.npu"), names
    for name in names:
        if inspect.ismodule(child := getattr(module, name, None)):
            yield from walk(child, module)


if __name__ == "__main__":
    npu_emu.install_torch_npu(device=True)
    packages = map(importlib.import_module, ("torch_npu", "torchair"))
    print(json.dumps({name: names for package in packages for name, names in walk(package)}))
