"""The ``npu-emu`` command."""

import argparse
import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import NoReturn

import torch

from .._core.native import _C
from .._core.products import PRODUCTS, chip_of, get_product
from .._device import environment
from .._report.baseline import Baseline
from .._report.run import Settings
from .._report.terminal import printable
from . import argument_types, flags
from .on import BAD_USAGE, Options, run_on, tell
from .tables import support_table


def _versions() -> str:
    return f"npu_emu {version('npu_emu')}, torch {torch.__version__}"


def _overview() -> str:
    products = ", ".join(f"{one} ({chip_of(one)})" for one in PRODUCTS)
    return (
        f"{_versions()}\nInstruction set: {_C.instruction_set()}\n"
        f"Emulating: {get_product()}, of {products}\n\n"
        "These are npu_emu's own operators. For one of torch's, name it: npu-emu info convolution"
        f"\n\n{support_table()}"
    )


def _info(options: argparse.Namespace) -> int:
    tell(options.description or _overview(), sys.stdout)
    return 0


def _on(options: argparse.Namespace) -> int:
    if options.shapes_only and "float16" in options.find:
        raise ValueError("--find float16 needs the values, which --shapes-only does not compute")
    command = options.words[1:] if options.words[0] == "--" else options.words
    chosen = Options(
        Settings(options.products, options.keep_going, options.find, options.shapes_only),
        options.cards,
        options.memory,
        options.baseline,
        options.report,
        options.allow_empty,
        options.allow_handled,
    )
    return run_on(chosen, command)


def _short_form(options: argparse.Namespace, settings: Settings, allows_empty: bool) -> int:
    chosen = Options(settings, allows_empty=allows_empty, prints_json=options.json)
    return run_on(chosen, [sys.executable, "--", options.script, *options.args])


def _run(options: argparse.Namespace) -> int:
    return _short_form(options, Settings([options.product or get_product()]), allows_empty=True)


def _check(options: argparse.Namespace) -> int:
    products = list(dict.fromkeys(options.product or PRODUCTS))
    return _short_form(options, Settings(products, keeps_going=True), allows_empty=False)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Print only the error, since the usage text would bury it."""
        self.exit(BAD_USAGE, f"{self.prog}: error: {printable(message)}\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="npu-emu", description="Ascend NPU operators on any CPU.")
    parser.add_argument("--cflags", action="store_true", help="compiler flags for the C interface")
    parser.add_argument("--ldflags", action="store_true", help="linker flags for the C interface")
    parser.add_argument("--version", action="store_true", help="show our version and torch's")
    parser.set_defaults(command=_info, description=None)
    commands = parser.add_subparsers(title="commands")
    info = commands.add_parser("info", help="show versions and each product's dtypes (the default)")
    info.add_argument(
        "description",
        metavar="OPERATOR",
        nargs="?",
        type=argument_types.operator,
        help="show only this one's rules: npu_quantize, mm, aten::add.Tensor",
    )

    on = commands.add_parser(
        "on",
        help='run any command with an emulated "npu" device, and report on each product',
        usage="%(prog)s PRODUCTS [options] COMMAND [ARGS...]",
        allow_abbrev=False,
    )
    on.add_argument(
        "products",
        metavar="PRODUCTS",
        type=argument_types.products,
        help="all, or some such as a2,310p; the program sees the first",
    )
    on.add_argument(
        "--keep-going", action="store_true", help="record the first product's refusals, and go on"
    )
    on.add_argument(
        "--shapes-only",
        action="store_true",
        help="compute no large result, so that a model can be judged at its real size",
    )
    on.add_argument(
        "--report",
        metavar="FILE",
        type=argument_types.report,
        action="append",
        default=[],
        help="also write the report as .json, .sarif or .html; may be repeated",
    )
    on.add_argument(
        "--baseline",
        metavar="FILE",
        type=argument_types.baseline,
        default=Baseline(),
        help="an earlier JSON report, whose findings do not count",
    )
    on.add_argument(
        "--find",
        metavar=",".join(argument_types.SEARCHES),
        type=argument_types.searches,
        action="extend",
        default=[],
        help="also look for waits for the card, or for values beyond float16; both are slow",
    )
    on.add_argument("--cards", metavar="N", type=argument_types.cards, help="default: 8")
    on.add_argument(
        "--memory", metavar="SIZE", type=argument_types.size, help="of each card, such as 32GiB"
    )
    on.add_argument("--allow-empty", action="store_true", help="accept a run that judged no call")
    on.add_argument(
        "--allow-handled",
        action="store_true",
        help="accept the refusals that were raised, for a program that probes the card on purpose",
    )
    # Unlike REMAINDER, this leaves us the options that come before the command.
    on.add_argument("words", metavar="COMMAND", nargs=argparse.PARSER, help="with its arguments")
    on.set_defaults(command=_on)

    run = commands.add_parser("run", help="short for: on PRODUCT --allow-empty python SCRIPT")
    run.add_argument("--product", type=argument_types.product, help=f"default: {get_product()}")
    run.set_defaults(command=_run)

    check = commands.add_parser("check", help="short for: on all --keep-going python SCRIPT")
    check.add_argument(
        "--product",
        type=argument_types.products,
        action="extend",
        help="one or more (default: all)",
    )
    check.set_defaults(command=_check)

    for command in run, check:
        command.add_argument(
            "--json",
            action="store_true",
            help="print the report's JSON; the script prints to stderr",
        )
        command.add_argument("script", type=argument_types.script)
        # argparse would list these among the missing arguments.
        command.add_argument(
            "args", nargs=argparse.REMAINDER, help="for the script; a leading -- is left out"
        ).required = False
    return parser


def _with_repeated_flags(words: list[str]) -> list[str]:
    """For ``check --product a2 310p script.py``: argparse would take the script for a name."""
    spelled: list[str] = []
    for index, word in enumerate(words):
        if index > 0 and os.path.isfile(word):
            return spelled + words[index:]
        if spelled[-2:-1] == ["--product"] and words[0] == "check":
            with suppress(argparse.ArgumentTypeError):
                argument_types.products(word)
                spelled.append("--product")
        spelled.append(word)
    return spelled


def _main() -> int:
    environment.installed_cards(), environment.card_memory()  # a bad variable stops us here
    options = _parser().parse_args(_with_repeated_flags(sys.argv[1:]))
    if options.version:
        print(_versions())
        return 0
    if options.cflags or options.ldflags:
        print(
            *(flags.cflags() if options.cflags else ()),
            *(flags.ldflags() if options.ldflags else ()),
        )
        return 0
    return options.command(options)


def main() -> int:
    if sys.stderr is None:  # it is closed, and print would take stdout for it
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    try:
        return _main()
    except (OSError, ValueError) as error:
        tell(printable(f"npu-emu: error: {error}"), sys.stderr)
        return BAD_USAGE
