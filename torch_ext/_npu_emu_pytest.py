"""npu_emu's pytest plugin.

Every pytest run loads it, so it lives outside the package, whose import loads torch.
"""

import os
from collections.abc import Iterable, Iterator

import pytest

_SELECTION = "_npu_selection"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu_emu")
    group.addoption(
        "--npu-product",
        action="append",
        default=[],
        metavar="NAME",
        help="run the npu_product fixture on this Atlas product only, and with --npu-device "
        "every test; may be repeated",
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


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may import torch_npu."""
    options = early_config.known_args_namespace
    if options.npu_device:
        _turn_device_on(early_config, options.npu_product)
    elif options.npu_emulate:
        import npu_emu

        npu_emu.install_torch_npu()


def _turn_device_on(config: pytest.Config, names: list[str]) -> None:
    if names:  # for collection, wider fixtures, threads and children
        os.environ.setdefault("NPU_EMU_PRODUCT", names[0])
    try:
        from npu_emu._cli.pytest_session import DeviceSession

        config.pluginmanager.register(DeviceSession(config, _canonical(names)))
    except (ValueError, RuntimeError) as error:
        raise pytest.UsageError(f"--npu-device: {error}") from None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "npu_products(*names): run on these Atlas products only")
    if names := config.getoption("npu_product"):
        try:
            _canonical(names)
        except ValueError as error:
            raise pytest.UsageError(f"--npu-product: {error}") from None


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

    with npu_emu.product(products[0]):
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


def _products_of(test: pytest.Item, fixtures: Iterable[str]) -> list[str] | None:
    """Return ``None`` for a test that selects no product."""
    marker, named = test.get_closest_marker("npu_products"), test.config.getoption("npu_product")
    is_every_test = named and test.config.getoption("npu_device")
    if marker is None and "npu_product" not in fixtures and not is_every_test:
        return None
    from npu_emu import PRODUCTS

    wanted = set(_canonical(marker.args if marker else PRODUCTS))
    return [name for name in PRODUCTS if name in wanted and name in _canonical(named or PRODUCTS)]


def _canonical(names: Iterable[str]) -> list[str]:
    from npu_emu._core.native import _C

    return list(dict.fromkeys(map(_C.canonical_name, names)))
