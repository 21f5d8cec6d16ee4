"""Every Python that the tests start runs this first, since conftest.py puts tests/ on its path.

The garbage collector walks torch's objects again and again while torch is imported.
"""

import gc

gc.set_threshold(200_000, 50, 100)
