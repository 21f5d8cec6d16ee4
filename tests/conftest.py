import os
import tempfile

import hypothesis
import pytest
import torch

import npu_emu

# Opting in lasts for the process, so the device's tests get one of their own.
if os.environ.get("NPU_EMU_TEST_DEVICE"):
    npu_emu.install_torch_npu(device=True)
collect_ignore = [] if hasattr(torch, "npu") else ["device"]

pytest.register_assert_rewrite("helpers")

# Programs that tests start may use the helpers too.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [os.environ.get("PYTHONPATH"), os.path.dirname(__file__)])
)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def fresh_inductor_cache():
    """Inductor's cache knows nothing of our C++, so an old one could hide a change."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = directory
        yield


@pytest.fixture(autouse=True)
def known_state():
    torch.manual_seed(0)
    npu_emu.set_product("atlas_a2")


@pytest.fixture
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture(params=[1, 2, 5], ids=lambda count: f"{count}threads")
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)
