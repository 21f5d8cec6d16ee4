"""npu_emu beside its peers. Run with ``python -m benchmarks``."""

import os

# Peers get huge pages, as our results do. torch reads this when it first allocates.
os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
