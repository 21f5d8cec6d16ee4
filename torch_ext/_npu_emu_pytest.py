"""npu_emu's pytest plugin.

Every pytest run loads it, so it lives outside the package, whose import loads torch.
"""

from collections.abc import Iterable, Iterator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("npu_emu")
    group.addoption(
        "--npu-product",
        action="append",
        default=[],
        metavar="NAME",
        help="run the npu_product fixture on this Atlas product only; may be repeated",
    )
    group.addoption(
        "--npu-emulate",
        action="store_true",
        help="install the torch_npu stand-in before collection",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This early, because a conftest.py may import torch_npu."""
    if early_config.known_args_namespace.npu_emulate:
        import npu_emu

        npu_emu.install_torch_npu()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "npu_products(*names): run on these Atlas products only")
    if names := config.getoption("npu_product"):
        try:
            _canonical(names)
        except ValueError as error:
            raise pytest.UsageError(f"--npu-product: {error}") from None


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("npu_products")
    if "npu_product" not in metafunc.fixturenames:
        if marker is None:
            return
        metafunc.fixturenames.append("npu_product")
    from npu_emu import PRODUCTS

    wanted = _canonical(marker.args if marker else PRODUCTS)
    wanted &= _canonical(metafunc.config.getoption("npu_product") or PRODUCTS)
    metafunc.parametrize(
        "npu_product", [name for name in PRODUCTS if name in wanted], indirect=True
    )


@pytest.fixture
def npu_product(request: pytest.FixtureRequest) -> Iterator[str]:
    """Run the test once per Atlas product, with that product selected, and give its name."""
    import npu_emu

    with npu_emu.product(request.param):
        yield request.param


def _canonical(names: Iterable[str]) -> set[str]:
    from npu_emu._core.native import _C

    return set(map(_C.canonical_name, names))
