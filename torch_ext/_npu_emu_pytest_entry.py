"""pytest's entry point. The plugin has another name, so that a conftest.py may name it too."""

pytest_plugins = ["_npu_emu_pytest"]
