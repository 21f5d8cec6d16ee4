"""npu_emu beside its peers. Run with ``python -m benchmarks``."""
