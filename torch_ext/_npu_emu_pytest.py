"""npu_emu's pytest plugin.

Every pytest run loads it, so it lives outside the package, whose import loads torch.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

import pytest

_SELECTION = "_npu_selection"
_STARTED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu_emu")
    group.addoption(
        "--npu-product",
        action="append",
        default=[],
        metavar="NAME",
        help="run the npu_product fixture on this Atlas product only, and with --npu-device "
        "or --npu-emulate every test; may be repeated",
    )
    group.addoption(
        "--npu-emulate",
        action="store_true",
        help="install the torch_npu stand-in before collection",
    )
    group.addoption(
        "--npu-device",
        action="store_true",
        help='turn the "npu" device on before collection, and show its findings in the summary',
    )
    group.addoption(
        "--npu-allow-empty",
        action="store_true",
        help="with --npu-device, accept a session that judged no call",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Start this early, because a conftest.py may import torch_npu."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "npu_products(*names): run on these Atlas products only")
    config.pluginmanager.register(_ExpectedErrors())
    _start(config, config.option)  # a plugin that a conftest.py names has missed the earlier hook


def _start(config: pytest.Config, options: argparse.Namespace) -> None:
    if config.stash.get(_STARTED, False):
        return
    config.stash[_STARTED] = True
    try:
        products = _named(options)
        if products and (options.npu_device or options.npu_emulate):
            from npu_emu._device.environment import start_on

            start_on(products[0])  # for collection, and for the fixtures that tests share
        if options.npu_device:
            from npu_emu._cli.pytest_session import DeviceSession

            config.pluginmanager.register(DeviceSession(config, products))
        elif options.npu_emulate:
            import npu_emu

            npu_emu.install_torch_npu()
    except (ValueError, RuntimeError, argparse.ArgumentTypeError) as error:
        raise pytest.UsageError(f"npu_emu: {error}") from None


class _ExpectedErrors:
    """A test that passes has expected the refusals that were raised on its own thread."""

    def __init__(self) -> None:
        self._passes = False

    def pytest_runtest_logstart(self) -> None:
        self._settle(are_handled=False)  # these were raised before the test
        self._passes = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._passes &= report.passed

    def pytest_runtest_logfinish(self) -> None:
        self._settle(are_handled=self._passes)

    @staticmethod
    def _settle(are_handled: bool) -> None:
        if recording := sys.modules.get("npu_emu._report.recording"):
            recording.settle_raised(are_handled)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    products = _products_of(metafunc.definition, metafunc.fixturenames)
    if products is not None:
        metafunc.parametrize(_SELECTION, products, indirect=True)


@pytest.fixture(autouse=True)
def _npu_selection(request: pytest.FixtureRequest) -> Iterator[None]:
    """Select the test's product. As a plugin's autouse fixture, it precedes the test's others."""
    products = [request.param] if hasattr(request, "param") else _unrepeated_products(request)
    if products is None:
        yield
        return
    import npu_emu
    from npu_emu._device.environment import starting_on

    everywhere = starting_on(products[0]) if _selects_always(request.config) else nullcontext()
    with npu_emu.product(products[0]), everywhere:
        yield


@pytest.fixture
def npu_product(_npu_selection: None) -> str:
    """Run the test once per Atlas product, with that product selected, and give its name."""
    import npu_emu

    return npu_emu.get_product()


def _unrepeated_products(request: pytest.FixtureRequest) -> list[str] | None:
    """For what pytest cannot parametrize, such as a ``unittest.TestCase``."""
    products = _products_of(request.node, request.fixturenames)
    if products == []:
        pytest.skip("none of its products is among those of --npu-product")
    if products and len(products) > 1:
        pytest.fail(
            f"pytest cannot repeat a unittest.TestCase or a doctest for {', '.join(products)}. "
            "Run it once for each, with one --npu-product",
            pytrace=False,
        )
    return products


def _selects_always(config: pytest.Config) -> bool:
    options = config.option
    return bool(options.npu_product) and (options.npu_device or options.npu_emulate)


def _products_of(test: pytest.Item, fixtures: Iterable[str]) -> list[str] | None:
    """Return ``None`` for a test that selects no product."""
    marker = test.get_closest_marker("npu_products")
    if marker is None and "npu_product" not in fixtures and not _selects_always(test.config):
        return None
    from npu_emu import PRODUCTS

    marked = _canonical(marker.args) if marker else PRODUCTS
    named = _named(test.config.option) or PRODUCTS
    return [name for name in PRODUCTS if name in marked and name in named]


def _named(options: argparse.Namespace) -> list[str]:
    if not options.npu_product:
        return []
    from npu_emu._cli.argument_types import products

    return products(",".join(options.npu_product))


def _canonical(names: Iterable[str]) -> list[str]:
    from npu_emu._core.native import _C

    return list(dict.fromkeys(map(_C.canonical_name, names)))
