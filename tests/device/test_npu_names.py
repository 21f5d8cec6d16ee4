"""The names of `torch_npu` and `torch.npu`."""

import copy
import importlib
import io
import warnings
from copy import deepcopy

import pytest
import safetensors.torch
import torch
import torch_npu
from torch import nn
from torch_npu.npu import amp

import npu_emu
from helpers import assert_same, output_of, refused, run_python

MIB = 2**20


@pytest.mark.parametrize(
    ("product", "name", "soc", "mebibytes", "is_recent"),
    [
        ("a2", "Ascend910B3", 223, 62432, True),
        ("a3", "Ascend910_9382", 253, 62740, True),
        ("310p", "Ascend310P3", 202, 44280, False),
        ("910", "Ascend910A", 102, 32768, False),
    ],
)
def test_products(product, name, soc, mebibytes, is_recent):
    with npu_emu.product(product):
        properties = torch.npu.get_device_properties(1)
        assert (properties.name, properties.total_memory) == (name, mebibytes * MIB)
        assert (torch.npu.get_device_name(), torch.npu.get_soc_version()) == (name, soc)
        assert torch.npu.is_bf16_supported() is torch.npu.utils.is_support_inf_nan() is is_recent
        assert (torch.bfloat16 in torch.npu.get_amp_supported_dtype()) is is_recent


def test_there_is_no_capability():
    with pytest.warns(UserWarning, match="get_device_capability"):
        assert torch.npu.get_device_capability() is None


@pytest.mark.parametrize("suffix", ["", ".amp", ".memory", ".random", ".streams", ".utils"])
def test_a_module_has_two_names(suffix):
    module = importlib.import_module(f"torch.npu{suffix}")
    assert module is importlib.import_module(f"torch_npu.npu{suffix}")


@pytest.mark.parametrize(
    ("module", "name", "message"),
    [
        (torch_npu, "crop_and_resize", "torch_npu.crop_and_resize is not emulated"),
        (torch_npu, "npu_swigl", "The nearest real name is torch_npu.npu_swiglu"),
        (torch.npu, "stress_detect", "torch.npu.stress_detect is not emulated"),
        (torch.npu, "synchronise", "The nearest real name is torch.npu.synchronize"),
        (amp, "absent", "absent is not emulated"),
        (torch.npu.utils, "absent", "absent is not emulated"),
    ],
)
def test_a_missing_name(module, name, message):
    with refused(message, error=AttributeError):
        getattr(module, name)


def test_the_functions_are_those_of_the_stand_in():
    assert set(torch_npu.__all__) >= set(npu_emu.torch_npu.__all__)
    ours, released = torch_npu.npu_dynamic_quant, npu_emu.torch_npu.npu_dynamic_quant
    assert ours is torch.ops.npu.npu_dynamic_quant
    x = torch.randn(2, 32).half()
    assert_same(ours(x.npu(), dst_type=torch_npu.int8)[0].cpu(), released(x)[0])
    with pytest.raises(RuntimeError):
        ours(x)
    with pytest.raises(RuntimeError, match="missing value for argument 'input'"):
        ours()


def test_formats():
    npu_emu.set_product("310p")  # which allows internal formats
    cast = torch_npu.npu_format_cast(torch.ones(16, 16).npu(), torch_npu.Format.FRACTAL_NZ)
    assert torch_npu.get_npu_format(cast) is torch_npu.Format(29)


def test_selecting_a_card():
    assert torch.npu.is_available()
    assert torch.npu.device_count() == torch.accelerator.device_count() == 8
    with torch.npu.device("npu:2"):
        x = torch.ones(1).npu()
        torch.npu.set_device(-1)
        with torch.npu.device(None), torch.npu.device_of(x.cpu()):
            assert torch.npu.current_device() == 2
        torch.npu.set_device(torch.device("npu", 3))
        assert torch.ones(1, device="npu").device.index == 3
    with torch.npu.device_of(x):
        assert torch.npu.current_device() == 2
    assert torch.npu.current_device() == 0
    torch.npu.synchronize()
    with refused("Invalid device index 8"):
        torch.npu.set_device(8)
    with refused("Expected a npu device", error=ValueError):
        torch.npu.set_device("cpu")


def test_tensor_types():
    x = torch.npu.FloatTensor([1, 2])
    assert (x.device.type, x.dtype, x.tolist()) == ("npu", torch.float32, [1, 2])
    assert torch.npu.LongTensor(2, 3).shape == (2, 3)
    assert isinstance(x, torch.npu.FloatTensor)
    assert not isinstance(x.cpu(), torch.npu.FloatTensor)
    assert not isinstance(x, torch.npu.HalfTensor)
    assert x.cpu().type(torch.npu.HalfTensor).type() == "torch.npu.HalfTensor"


def test_memory():
    with torch.npu.device(5):
        before = torch.npu.memory_allocated()
        torch.npu.reset_peak_memory_stats()
        x = torch.empty(481, dtype=torch.uint8, device="npu")
        assert torch.npu.memory_allocated() == torch.npu.memory_reserved() == before + 1024
        free, total = torch.npu.mem_get_info()
        assert total - free == before + 1024
        if hasattr(torch.accelerator, "get_memory_info"):
            assert torch.accelerator.get_memory_info() == (free, total)
        del x
        torch.npu.empty_cache()
    assert torch.npu.memory_stats("npu:5")["allocated_bytes.all.current"] == before
    assert torch.npu.max_memory_allocated(5) == torch.npu.max_memory_reserved(5) == before + 1024


def test_a_fraction_of_the_memory():
    torch.npu.set_per_process_memory_fraction(1e-6, 5)
    try:
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(MIB, device="npu:5")
    finally:
        torch.npu.set_per_process_memory_fraction(1.0, 5)
    with refused("Allowed range", error=ValueError):
        torch.npu.set_per_process_memory_fraction(1.5)


def test_seeds():
    torch.manual_seed(7)
    torch.npu.manual_seed(9)
    assert [one.initial_seed() for one in torch.npu.default_generators] == [9] + [7] * 7
    torch.npu.seed_all()
    (seed,) = {one.initial_seed() for one in torch.npu.default_generators}
    torch.npu.seed()
    assert torch.npu.initial_seed() != seed != 7


def test_random_states():
    states = torch.npu.get_rng_state_all()
    assert_same(states[3], torch.npu.random.get_rng_state(3))
    assert states[3].shape == (16,)
    first = torch.rand(9, device="npu:3")
    with torch.random.fork_rng([3], device_type="npu"):
        second = torch.rand(9, device="npu:3")
    assert torch.equal(torch.rand(9, device="npu:3"), second)
    torch.npu.set_rng_state_all(states)
    assert torch.equal(torch.rand(9, device="npu:3"), first)


def test_streams():
    side = torch.npu.Stream(1, priority=-1)
    assert torch.npu.current_stream(1) == torch.npu.default_stream(1) != side
    with torch.npu.stream(side), torch.npu.stream(None):
        assert torch.npu.current_stream() == side
        assert isinstance(torch.npu.current_stream(), torch.npu.Stream)
        torch.ones(1).npu().record_stream(side)
        done = side.record_event()
    assert torch.npu.current_device() == 0
    assert torch.npu.current_stream(1) == torch.npu.default_stream(1)
    torch.npu.current_stream().wait_event(done)
    torch.npu.current_stream().wait_stream(side)
    assert isinstance(done, torch.npu.Event)
    assert side.query()
    assert done.query()


def test_timing():
    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    end.record(torch.npu.current_stream())
    end.synchronize()
    assert start.elapsed_time(end) >= 0


def test_autocast_and_custom_functions():
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @amp.custom_fwd(cast_inputs=torch.float32)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @amp.custom_bwd
        def backward(ctx, gradient):
            seen.append(torch.is_autocast_enabled("npu"))
            return gradient

    x = torch.ones(2, 2, device="npu", requires_grad=True)
    with amp.autocast():
        assert (x @ x).dtype == torch.float16
        y = Square.apply(x @ x)
        y.sum().backward()
    assert (y.dtype, seen) == (torch.float32, [False])


@pytest.mark.parametrize(
    ("dynamic", "states"), [(True, [(-3, 8), (-3, 4)]), (False, [(-3, 4), (-float("inf"), 4)])]
)
def test_grad_scaler(dynamic, states):
    weight = torch.zeros(1, device="npu", requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=1)
    scaler = amp.GradScaler(4, 2.0, 0.5, 1, dynamic)
    for slope, state in zip([3, float("inf")], states, strict=True):
        optimizer.zero_grad()
        scaler.scale(weight.sum() * slope).backward()
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # such as that of a cast to float64
            scaler.step(optimizer)
        scaler.update()
        assert (weight.item(), scaler.get_scale()) == state


@pytest.mark.parametrize("fused", [False, True])
def test_one_overflow_skips_every_later_optimizer(fused):
    weights = [torch.zeros(1, device="npu", requires_grad=True) for _ in range(3)]
    optimizers = [torch.optim.AdamW([weight], lr=1, fused=fused) for weight in weights]
    scaler = amp.GradScaler(4)
    for slopes, moved in ([1, float("inf"), 1], [True, False, False]), ([1, 1, 1], [True] * 3):
        scaler.scale(sum(map(torch.mul, weights, slopes))).backward()
        for optimizer in optimizers:
            scaler.step(optimizer)
            optimizer.zero_grad()
        scaler.update()
        assert [weight.item() < 0 for weight in weights] == moved
    assert scaler.get_scale() == 2


def test_autocast_to_float32():
    x = torch.ones(2, 2).half().npu()
    for product in npu_emu.PRODUCTS:
        with npu_emu.product(product), torch.autocast("npu", torch.float32):
            assert (x @ x).dtype == torch.float32


def test_autocast_refuses_binary_cross_entropy():
    x = torch.rand(3).npu()
    with torch.autocast("npu"), pytest.raises(RuntimeError, match="unsafe to autocast"):
        torch.nn.functional.binary_cross_entropy(x, x)


@pytest.mark.parametrize("name", torch_npu.optim.__all__)
def test_the_checks_of_a_fused_optimizer(name):
    kind = getattr(torch_npu.optim, name)
    fit, unfit = (
        torch.ones(2).to("npu", one).requires_grad_() for one in (torch.half, torch.bfloat16)
    )
    for option in "foreach", "fused", "maximize":
        with pytest.raises(TypeError, match=option):
            kind([fit], **{option: False})
    optimizer = kind([fit, unfit])
    fit.sum().backward()
    optimizer.zero_grad()
    assert fit.grad.tolist() == [0, 0]
    with pytest.raises(ValueError, match="set_to_none"):
        optimizer.zero_grad(set_to_none=True)
    unfit.sum().backward()
    for method in optimizer.step, optimizer.zero_grad, deepcopy(optimizer).step:
        with pytest.raises(TypeError, match="bfloat16"):
            method()


def test_set_option():
    source = """if True:
        import pytest, torch
        torch.npu.set_option({"jitCompile": "enable", "ACL_AICORE_NUM": 32, "unknown": 1})
        for name, value in [("ACL_AICORE_NUM", "33"), ("ACL_PRECISION_MODE", "force_fp16")]:
            with pytest.raises(ValueError, match=name):
                torch.npu.set_option({"jitCompile": "disable", name: value})
        torch.npu.set_option({"ALLOW_INTERNAL_FORMAT": "enable"})
        print(torch.npu.is_jit_compile_false(), torch.npu.config.allow_internal_format)
    """
    assert output_of(run_python("-c", source)).split() == ["False", "True"]


def test_input_stands_for_self():
    x, gamma = torch.randn(2, 8).npu(), torch.ones(8).npu()
    expected = torch_npu.npu_rms_norm(x, gamma)[0]
    for function in torch_npu.npu_rms_norm, torch.ops.npu.npu_rms_norm:
        for name in "input", "self":
            assert torch.equal(function(**{name: x}, gamma=gamma)[0], expected)
    assert torch_npu.npu_format_cast(input=x, dst=x) is x
    with pytest.raises(TypeError):
        npu_emu.torch_npu.npu_rms_norm(input=x, gamma=gamma)


def test_compatible_impl():
    x = torch.linspace(-3, 3, 9)
    assert not torch.npu.are_compatible_impl_enabled()
    torch.npu.use_compatible_impl(True)
    try:
        assert_same(nn.functional.gelu(x.npu()).cpu(), nn.functional.gelu(x))
    finally:
        torch.npu.use_compatible_impl(False)


def test_options():
    """Apart, since an option that was set no longer follows the product."""
    source = """if True:
        import torch, npu_emu
        npu = torch.npu
        def show():
            print(npu.is_jit_compile_false(), npu.config.allow_internal_format)
        show()
        npu_emu.set_product("310p")
        show()
        npu.set_compile_mode(jit_compile=False)
        npu.config.allow_internal_format = False
        npu.set_option({"ACL_PRECISION_MODE": "must_keep_origin_dtype"})
        show()
        print(npu.matmul.allow_hf32, npu.conv.allow_hf32)
    """
    printed = output_of(run_python("-c", source, NPU_EMU_PRODUCT="a2")).splitlines()
    assert printed == ["True False", "False True", "True False", "False True"]


@pytest.mark.filterwarnings("error")
def test_printing_is_not_judged():
    x = torch.tensor([0.5, 2], dtype=torch.bfloat16).npu()
    with npu_emu.product("310p"):
        assert repr(x) == "tensor([0.5000, 2.0000], device='npu:0', dtype=torch.bfloat16)"


def test_lazy_modules():
    layer = nn.LazyLinear(3).npu()
    assert layer(torch.ones(2, 5).npu()).is_npu
    assert layer.weight.shape == (3, 5)


def test_copying_and_saving(tmp_path):
    x = torch.arange(6.0).npu(1)
    file = io.BytesIO()
    torch.save([x, x[2:]], file)
    for whole, part in torch.load(io.BytesIO(file.getvalue())), copy.deepcopy([x, x[2:]]):
        assert torch.equal(whole, x)
        assert part.data_ptr() == whole[2:].data_ptr() != x[2:].data_ptr()
    for location, device in ("cpu", "cpu"), ("npu", "npu:0"), ("npu:4", "npu:4"):
        assert str(torch.load(io.BytesIO(file.getvalue()), location)[0].device) == device

    safetensors.torch.save_file({"x": x}, tmp_path / "x")
    assert torch.equal(safetensors.torch.load_file(tmp_path / "x", device="npu:1")["x"], x)
