"""The builds that builds.h lists for this processor.

As a script it prints their `flags`, their `capabilities`, or their `objects FOLDER` in link order.
"""

import platform
import re
import sys
from pathlib import Path


def _flags(capability: str, flags: str) -> list[str]:
    """at::vec reads the two macros."""
    return [f"-DCPU_CAPABILITY={capability}", f"-DCPU_CAPABILITY_{capability}", *flags.split()]


_listed = re.findall(r'Build{"(.*)", "(.*)", "(.*)"}', Path(__file__).with_suffix(".h").read_text())
BUILDS = {
    name: _flags(capability, flags)
    for name, capability, flags in (_listed if platform.machine() == "x86_64" else _listed[:1])
}

CAPABILITIES = {name: capability for name, capability, _ in _listed if name in BUILDS}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["flags"]:
            print(*map(" ".join, BUILDS.values()), sep="\n")
        case ["capabilities"]:
            print(*CAPABILITIES.values())
        case ["objects", folder]:
            print(*(Path(folder, f"{build}.o") for build in BUILDS))
