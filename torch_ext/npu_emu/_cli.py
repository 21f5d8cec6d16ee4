"""The command line."""

import argparse

from . import _flags


def main() -> int:
    parser = argparse.ArgumentParser(prog="npu-emu")
    parser.add_argument("--cflags", action="store_true", help="compiler flags for the C interface")
    parser.add_argument("--ldflags", action="store_true", help="linker flags for the C interface")
    options = parser.parse_args()
    print(*_flags.cflags() * options.cflags, *_flags.ldflags() * options.ldflags)
    return 0
