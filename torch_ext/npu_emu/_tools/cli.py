"""The ``npu-emu`` command."""

import argparse
import json
import os
import sys
from contextlib import redirect_stdout, suppress
from importlib.metadata import version

import torch

from .._core.native import _C
from .._core.products import PRODUCTS, get_product, set_product
from .._emulation.emulate import emulate
from .._emulation.stand_in import install_torch_npu
from . import flags
from .check import check
from .script import run_script
from .tables import support_table


def _info(options: argparse.Namespace) -> int:
    print(f"npu_emu {version('npu_emu')}, torch {torch.__version__}")
    print(f"Instruction set: {_C.instruction_set()}")
    print(f"Emulating: {get_product()}, of {', '.join(PRODUCTS)}\n")
    print(support_table())
    return 0


def _run(options: argparse.Namespace) -> int:
    set_product(options.product or get_product())
    install_torch_npu()
    with emulate():
        return run_script(options.script, options.args)


def _check(options: argparse.Namespace) -> int:
    if options.product:
        set_product(options.product[0])
    install_torch_npu()
    status = 0

    def run() -> None:
        nonlocal status
        with redirect_stdout(sys.stderr if options.json else sys.stdout):
            status = run_script(options.script, options.args)

    report = check(run)
    print(
        json.dumps(report._as_json() | {"script_status": status}, indent=2)
        if options.json
        else report
    )
    if status != 0:
        print(
            f"npu-emu: the script failed with status {status}; the report may be incomplete",
            file=sys.stderr,
        )
    return status or int(not all(map(report.ok, options.product or PRODUCTS)))


def _product(name: str) -> str:
    try:
        return _C.canonical_name(name)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from None


def _script(path: str) -> str:
    if not os.path.isfile(path):
        raise argparse.ArgumentTypeError(f"no such script: {path}")
    return path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="npu-emu", description="Ascend NPU operators on any CPU.")
    parser.add_argument("--cflags", action="store_true", help="compiler flags for the C interface")
    parser.add_argument("--ldflags", action="store_true", help="linker flags for the C interface")
    parser.set_defaults(command=_info)
    commands = parser.add_subparsers(title="commands")
    commands.add_parser("info", help="show versions and each product's dtypes (the default)")

    run = commands.add_parser("run", help="run a script as one product would")
    run.add_argument("--product", type=_product, help=f"default: {get_product()}")
    run.set_defaults(command=_run)

    check = commands.add_parser("check", help="tell which products would refuse a script's calls")
    check.add_argument(
        "--product",
        type=_product,
        action="append",
        help="one or more; exit with 1 only if one of them refuses a call (default: all)",
    )
    check.add_argument(
        "--json", action="store_true", help="print JSON; the script prints to stderr"
    )
    check.set_defaults(command=_check)

    for command in run, check:
        command.add_argument("script", type=_script)
        # argparse would list these among the missing arguments.
        command.add_argument(
            "args", nargs=argparse.REMAINDER, help="for the script"
        ).required = False
    return parser


def _with_repeated_flags(words: list[str]) -> list[str]:
    """For ``check --product a2 310p script.py``: argparse would take the script for a name."""
    spelled: list[str] = []
    for index, word in enumerate(words):
        if index > 0 and os.path.isfile(word):
            return spelled + words[index:]
        if spelled[-2:-1] == ["--product"] and words[0] == "check":
            with suppress(ValueError):
                _C.canonical_name(word)
                spelled.append("--product")
        spelled.append(word)
    return spelled


def main() -> int:
    options = _parser().parse_args(_with_repeated_flags(sys.argv[1:]))
    if options.cflags or options.ldflags:
        print(
            *(flags.cflags() if options.cflags else ()),
            *(flags.ldflags() if options.ldflags else ()),
        )
        return 0
    return options.command(options)
