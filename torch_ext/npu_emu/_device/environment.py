"""How the device reaches a Python process: by environment variables, which children inherit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .._core.native import _C, PACKAGE, TORCH_RELEASE
from .._report.run import Run, Settings
from .npu_smi import publish_npu_smi

PRODUCT = "NPU_EMU_PRODUCT"
CARDS = "NPU_EMU_CARDS"
MEMORY = "NPU_EMU_MEMORY"  # in bytes
PATH = "NPU_EMU_PATH"  # a run's part of PYTHONPATH, for npu_emu.pth

FOLDER_PREFIX = "npu_emu-"


def publish_torch_npu(folder: Path) -> list[str]:
    """Return the search paths under which torch loads our ``torch_npu`` by itself.

    The package's metadata holds torch's version, so the metadata is written now, into ``folder``.
    Neither path may be one that Python searches anyway: every transformers script would move to
    the device.
    """
    if os.pathsep in str(folder):
        raise ValueError(f"PYTHONPATH cannot hold {folder}. Set TMPDIR to a path without a colon")
    metadata = folder / f"torch_npu-{TORCH_RELEASE}.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {TORCH_RELEASE}\n"
        "Summary: npu_emu's emulated device\n"
    )
    (metadata / "entry_points.txt").write_text(
        "[torch.backends]\ntorch_npu = torch_npu:_autoload\n"
    )
    return [str(PACKAGE / "_device/site"), str(folder.absolute())]


def ascend_home() -> dict[str, str]:
    """Return the variable that a card's shell has, and that libraries read.

    DeepSpeed links its CPU optimizer against the two libraries in that folder, which may be empty.
    """
    name = "ASCEND_HOME_PATH"
    return {name: os.environ.get(name) or str(PACKAGE / "_device/ascend_home")}


def python_path(first: list[str]) -> str:
    """Return ``PYTHONPATH`` with these paths in front."""
    return os.pathsep.join(filter(None, [*first, os.environ.get("PYTHONPATH")]))


def _number(variable: str, lowest: int) -> int:
    text = os.environ[variable]
    if not (text.isdecimal() and lowest <= int(text) < 2**63):
        raise ValueError(f"{variable} must be a whole number from {lowest}, not {text!r}")
    return int(text)


def installed_cards() -> int | None:
    """Return the number of cards, of which some may not be visible, if the user gave one."""
    return _number(CARDS, lowest=1) if os.environ.get(CARDS) else None


def card_memory() -> int:
    """Return each card's bytes, or 0 for the product's own."""
    return _number(MEMORY, lowest=0) if os.environ.get(MEMORY) else 0


def start(
    run: Run, settings: Settings, cards: int | None = None, memory: int | None = None
) -> dict[str, str]:
    """Start a run, and return the variables under which a process joins it."""
    paths = publish_torch_npu(run.folder)
    cards, memory = cards or installed_cards(), memory or card_memory()
    values = {
        PRODUCT: settings.products[0],
        CARDS: cards,
        MEMORY: memory,
        PATH: os.pathsep.join(paths),
    }
    variables = {name: str(value) for name, value in values.items() if value}
    run.start(replace(settings, variables=variables))
    commands = publish_npu_smi(
        run.folder, settings.products[0], cards or _C.device.USUAL_CARDS, memory
    )
    search_paths = {
        "PYTHONPATH": python_path(paths),
        "PATH": os.pathsep.join([str(commands), *os.get_exec_path()]),
    }
    return variables | ascend_home() | search_paths


def current_run() -> Run | None:
    """Return the run that this process reports to. Either variable is enough to find it."""
    paths = os.pathsep.join(os.environ.get(name, "") for name in (PATH, "PYTHONPATH"))
    folders = (Path(path) for path in paths.split(os.pathsep))
    runs = (Run(folder) for folder in folders if folder.name.startswith(FOLDER_PREFIX))
    return next(filter(Run.exists, runs), None)


def restore_variables(run: Run) -> None:
    """Bring back those of our variables that a launcher dropped, also for our own children."""
    variables = run.settings().variables
    if not os.environ.get(PRODUCT):
        start_on(variables[PRODUCT])
    os.environ.update({name: one for name, one in variables.items() if not os.environ.get(name)})
    if variables[PATH] not in os.environ.get("PYTHONPATH", ""):
        os.environ["PYTHONPATH"] = python_path([variables[PATH]])


def start_on(product: str) -> str:
    """Make every thread and new process start on this product. Return the previous product."""
    os.environ[PRODUCT] = product
    return _C.exchange_starting_product(product)


@contextmanager
def starting_on(product: str) -> Iterator[None]:
    before = start_on(product)
    try:
        yield
    finally:
        start_on(before)
