"""Where Ascend 950 differs from A2 on the device, and ATen's calls on its dtypes."""

import pytest
import torch
import torch_npu
from torch import float8_e4m3fn, float8_e5m2, float8_e8m0fnu, uint8, uint16, uint32, uint64
from torch.nn import functional
from torch.utils._pytree import tree_map_only

import npu_emu
from helpers import INF, NAN, assert_all_same, assert_same, every_pattern, output_of, run_python
from opinfo import narrow_floats
from opinfo.info import A5, ALL, NONE, tensors_in
from reference.narrow_floats import cast

RARE = [float8_e4m3fn, float8_e5m2, float8_e8m0fnu, uint16, uint32, uint64]


@pytest.fixture(autouse=True)
def on_950(known_state):
    npu_emu.set_product("950")


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape).to(dtype).npu()


def verdicts_of(function, *arguments):
    """The CPU may have no kernel for a call that every product refuses."""

    def call():
        try:
            function(*arguments)
        except NotImplementedError as error:
            if "not implemented for '" not in str(error):
                raise

    report = npu_emu.check(call)
    return [report.verdict(product) for product in ALL]


def test_the_card_and_its_options():
    program = """
import warnings, torch, torch_npu
mebibytes = torch.npu.mem_get_info()[1] >> 20
print(torch.npu.get_device_name(), torch_npu.npu.get_soc_version(), mebibytes)
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for _ in range(2):
        torch.npu.set_compile_mode(jit_compile=True)
        torch.npu.config.allow_internal_format = True
print(torch.npu.is_jit_compile_false(), torch.npu.config.allow_internal_format)
print(*(one.message for one in caught), sep="\\n")
"""
    process = run_python("-m", "npu_emu", "on", "950", "--allow-empty", "python", "-c", program)
    assert output_of(process).splitlines() == [
        "Ascend950PR_9599 260 131072",
        "True False",
        "Current device only support jit_compile=False",
        "Current device only support allow_internal_format=False",
    ]


@pytest.mark.parametrize(("product", "charge"), [("950", 512), ("a2", 1024)])
def test_a_request_is_not_padded(product, charge):
    with npu_emu.product(product):
        before = torch.npu.memory_allocated()
        x = torch.empty(512, dtype=uint8, device="npu")
        assert torch.npu.memory_allocated() - before == charge >= x.nbytes


def test_gelu_is_exact_and_only_the_others_are_noted():
    x = torch.linspace(-3, 3, 50, requires_grad=True)
    results = functional.gelu(x.npu()).cpu(), functional.gelu(x)
    assert_same(*results)
    assert_all_same(*(torch.autograd.grad(y.sum(), x) for y in results))
    (finding,) = npu_emu.check(functional.gelu, ones(2)).findings
    assert set(finding.products) == set(ALL) - set(A5)


def test_dropout_multiplies():
    x = torch.tensor([90, -1, INF, NAN]).bfloat16().repeat(64)
    y, kept = (one.cpu() for one in torch.native_dropout(x.npu(), 0.1, True))
    expected = (x.float() * kept * (1 / torch.tensor(0.9))).bfloat16()
    assert_same(y.nan_to_num(7), expected.nan_to_num(7))
    assert not kept.all()


def test_fractal_nz():
    plain = ones(32, 32, dtype=float8_e4m3fn)
    tiled = torch_npu.npu_format_cast(plain, 29)
    formats = [torch_npu.npu_format_cast(tiled, number) for number in (29, 2, 3)]
    assert [int(torch_npu.get_npu_format(one)) for one in formats] == [29, 2, 2]
    assert_same(tiled.cpu(), plain.cpu())
    for target, source in (plain, tiled), (tiled, plain), (tiled, plain.cpu()):
        with pytest.raises(
            RuntimeError, match="internal format tensors is not supported on Ascend950"
        ):
            target.copy_(source)
    options = {"scale": ones(1), "output_dtype": torch.float16}
    assert torch_npu.npu_quant_matmul(plain, tiled, **options).unique().tolist() == [32]
    column = torch_npu.npu_format_cast(ones(32, 1, dtype=float8_e4m3fn), 29)
    with pytest.raises(RuntimeError, match="K or N equal to 1"):
        torch_npu.npu_quant_matmul(plain, column, **options)
    assert (ones(2, 32) @ torch_npu.npu_format_cast(ones(32, 1), 29)).tolist() == [[32], [32]]


@pytest.mark.parametrize(
    ("call", "dtype"),
    [
        (lambda x: torch.bucketize(x, x[0, 0, 0]), torch.bfloat16),
        (lambda x: torch.batch_norm_stats(x, 1e-5), torch.bfloat16),
        (lambda x: x.clamp(False, True), torch.bool),
        (lambda x: x.clamp_min(x), torch.bool),
        (lambda x: functional.unfold(x, 2), torch.int8),
        (lambda x: x[:, torch.tensor([0])], torch.complex64),
        (lambda x: x.index_fill(0, torch.tensor([0], device=x.device), 3), torch.int16),
        (lambda x: x.max(1), torch.int32),
        (lambda x: functional.pad(x, (1, 1, 1, 1), "replicate"), torch.bool),
        (lambda x: x.roll(1, 2), torch.complex64),
        (lambda x: torch.ops.aten.threshold_backward(x, x, 0), torch.int64),
    ],
)
def test_what_950_adds_to_atens_rules(call, dtype):
    x = torch.arange(8).view(1, 2, 2, 2).to(dtype).npu()
    with npu_emu.product("a2"), pytest.raises(RuntimeError, match="atlas_a2; atlas_a5"):
        call(x)
    wide = x.to(torch.complex64 if dtype.is_complex else torch.float32)
    for actual, expected in zip(tensors_in(call(x)), tensors_in(call(wide)), strict=True):
        assert_same(actual.cpu(), expected.cpu().to(actual.dtype))


def where(float8=NONE, e8m0=NONE, of_16_bits=NONE, wider=NONE):
    return dict(zip(RARE, [float8, float8, e8m0, of_16_bits, wider, wider], strict=True))


def index():
    return torch.tensor([0]).npu()


NOWHERE = [torch.neg, torch.abs, torch.sum, torch.amax, lambda x: x[index()]]
NOWHERE += [lambda x, op=op: op(x, x) for op in (torch.add, torch.sub, torch.mul, torch.div)]
NOWHERE += [lambda x, op=op: op(x, x) for op in (torch.mm, torch.matmul, torch.Tensor.add_)]
NOWHERE += [lambda x: x[None].bmm(x[None]), lambda x: x.addmm(x, x)]
NOWHERE += [
    lambda x: x.index_put_([index()], x[:1].clone()),
    lambda x: x.masked_fill_(ones(2).bool(), 1),
]
CALLS = [
    (
        lambda x: torch.empty_like(x).copy_(x.t().contiguous()).cpu().npu(),
        where(ALL, ALL, ALL, ALL),
    ),
    (lambda x: torch.empty(2, 2).copy_(x), where(ALL, ALL, ALL, ALL)),
    (torch.Tensor.float, where(A5, NONE, ALL, ALL)),
    (lambda x: ones(2).half().to(x.dtype), where(A5, NONE, ALL, ALL)),
    (lambda x: ones(2).int().to(x.dtype), where(NONE, NONE, ALL, ALL)),
    (torch.zeros_like, where(A5, NONE, ALL, NONE)),
    (lambda x: torch.cat([x, x]), where(A5, A5, A5, A5)),
    (torch.ones_like, where(NONE, NONE, ALL[:3], ALL[:3])),
    *((call, where()) for call in NOWHERE),
]


@pytest.mark.parametrize("dtype", RARE, ids=str)
@pytest.mark.parametrize(("call", "takers"), CALLS)
def test_float8_and_wide_unsigned_tensors(call, takers, dtype):
    """310P and 910 are on their default route, where most refusals are only doubts."""
    for product, verdict in zip(ALL, verdicts_of(call, ones(2, 2, dtype=dtype)), strict=True):
        refusals = {"REFUSED"} if product in ALL[:3] else {"REFUSED", "in doubt"}
        assert verdict in ({"ok", "not judged"} if product in takers[dtype] else refusals), product


@pytest.mark.parametrize("dtype", [float8_e4m3fn, float8_e5m2])
def test_a_cast_on_the_card_overflows_and_one_on_the_way_is_the_cpus(dtype):
    x = every_pattern(torch.float16).view(256, 256).t()
    assert_same(x.npu().to(dtype).cpu(), cast(x, dtype))
    assert_same(x.to("npu", dtype).cpu(), x.to(dtype))
    with pytest.raises(RuntimeError, match="aclnnCast"):
        ones(2, dtype=float8_e4m3fn).to(float8_e5m2)


def test_a_float8_out_is_not_ok():
    x, out = ones(2), ones(2, dtype=float8_e4m3fn)
    assert set(verdicts_of(lambda: torch.add(x, x, out=out))) == {"not emulated"}
    assert npu_emu.check(lambda: torch.cat([out.clone()], out=out)).verdict("950") == "ok"


def test_scaled_mm():
    def product(left, right, device):
        a, b = torch.arange(512.0).view(2, 16, 16).sin()
        scales = torch.tensor(0.5).to(device), torch.tensor(3.0).to(device)
        operands = a.to(left).to(device), b.to(right).to(device).t()
        return torch._scaled_mm(*operands, *scales, out_dtype=torch.bfloat16).cpu()

    dtypes = float8_e4m3fn, float8_e5m2
    assert_same(product(*dtypes, "npu"), product(*dtypes, "cpu"))
    assert verdicts_of(product, *dtypes, "npu") == ["ok" if one in A5 else "REFUSED" for one in ALL]
    with pytest.raises(RuntimeError, match="both operands"):
        product(float8_e5m2, float8_e5m2, "npu")
    with npu_emu.product("a2"), pytest.raises(RuntimeError, match="only on the Ascend950 platform"):
        product(*dtypes, "npu")


@pytest.mark.parametrize("info", narrow_floats.OPINFOS, ids=lambda info: info.name)
def test_the_new_functions_run_in_a_graph(info):
    npu_emu.set_product("950")
    call, graph = tree_map_only(torch.Tensor, lambda x: x.npu(), info.make()), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        results = tensors_in(getattr(torch_npu, info.name)(**call))
    for result in results:
        result.view(uint8).fill_(9)
    graph.replay()
    assert_all_same([result.cpu() for result in results], info.expect(info.make()))
