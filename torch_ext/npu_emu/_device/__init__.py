"""Turning the "npu" device on, and the CPU stand-in for torch_npu."""
