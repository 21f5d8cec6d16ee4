"""The ``npu-emu`` command, and what the pytest plugin calls."""
