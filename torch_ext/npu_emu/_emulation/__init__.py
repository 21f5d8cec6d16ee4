"""Ways to run code that was not written for npu_emu."""
