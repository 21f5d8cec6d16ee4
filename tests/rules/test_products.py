import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import npu_emu
from helpers import output_of, refused, run_python

SPELLINGS = {
    "atlas_a2": [
        "a2",
        "Atlas A2",
        "910b",
        "910B1",
        "Ascend910B4",
        "ascend-910b3",
        "910B2C",
        "910B4-1",
    ],
    "atlas_a3": ["A3", "atlas-a3", "910c", "910_93", "Ascend910_9391", "910-9362"],
    "atlas_a5": [
        "A5",
        "950",
        "950PR",
        "Ascend950DT_95A1",
        "950pr_9579",
        "Atlas 350",
        "910_95",
        "Ascend910_9599",
    ],
    "atlas_inference": ["inference", "310p", "310P1", "Ascend 310P3", "310p7"],
    "atlas_training": [
        "training",
        "ATLAS TRAINING",
        "910",
        "Ascend910A",
        "910ProA",
        "910ProB",
        "910PremiumA",
    ],
}


def test_names():
    assert tuple(SPELLINGS) == npu_emu.PRODUCTS
    for name, spellings in SPELLINGS.items():
        for spelling in name, *spellings:
            npu_emu.set_product(spelling)
            assert npu_emu.get_product() == name


@pytest.mark.parametrize(
    "name",
    ["", "ascend", "910b5", "310p8", "310p0", "910_939", "310", "a2\n", "a2\0", "é" * 10**5],
    ids=lambda name: ascii(name[:8]),
)
def test_an_unknown_name_lists_the_valid_ones(name):
    for select in npu_emu.set_product, npu_emu.product:
        with pytest.raises(ValueError, match=".*".join(SPELLINGS)):
            select(name)
    assert npu_emu.get_product() == "atlas_a2"


def test_overrides_nest_and_outrank_the_default():
    with npu_emu.product("310p"):
        with pytest.raises(KeyError), npu_emu.product("910"):
            raise KeyError(npu_emu.get_product())
        npu_emu.set_product("a3")
        assert npu_emu.get_product() == "atlas_inference"
    assert npu_emu.get_product() == "atlas_a3"


def test_an_override_decorates_a_function():
    decorated = npu_emu.product("910")(npu_emu.get_product)
    assert [decorated(), decorated(), npu_emu.get_product()] == ["atlas_training"] * 2 + [
        "atlas_a2"
    ]


@pytest.mark.parametrize("decorator", [npu_emu.product, npu_emu.emulate])
def test_a_decorated_generator_has_the_product_only_while_it_runs(decorator):
    @decorator("310p")
    def steps():
        sent = yield npu_emu.get_product()
        with pytest.raises(KeyError):
            yield sent, npu_emu.get_product()
        return npu_emu.get_product()

    running = steps()
    assert (next(running), npu_emu.get_product()) == ("atlas_inference", "atlas_a2")
    assert running.send(5) == (5, "atlas_inference")
    with pytest.raises(StopIteration, match="atlas_inference"):
        running.throw(KeyError())
    assert npu_emu.get_product() == "atlas_a2"


def test_interleaved_coroutines_keep_their_own_products():
    async def seen():
        before = npu_emu.get_product()
        await asyncio.sleep(0)
        return {before, npu_emu.get_product()}

    @npu_emu.product("a3")
    async def items():
        yield await seen()
        yield await seen()

    async def main():
        tasks = npu_emu.product("310p")(seen)(), npu_emu.product("910")(seen)(), seen()
        return *await asyncio.gather(*tasks), *[item async for item in items()]

    names = "inference", "training", "a2", "a3", "a3"
    assert asyncio.run(main()) == tuple({f"atlas_{name}"} for name in names)


def test_threads_may_share_one_override():
    shared, inside = npu_emu.product("310p"), threading.Barrier(2)

    def work(own):
        with npu_emu.product(own):
            with shared:
                inside.wait()
            return npu_emu.get_product()

    with ThreadPoolExecutor(2) as pool:
        assert tuple(pool.map(work, npu_emu.PRODUCTS * 8)) == npu_emu.PRODUCTS * 8


def test_a_class_is_not_decorated():
    with pytest.raises(TypeError, match="decorate its methods"):
        npu_emu.product("310p")(dict)


def test_other_threads_see_the_default_but_not_an_override():
    npu_emu.set_product("a3")
    with npu_emu.product("310p"), ThreadPoolExecutor() as pool:
        assert pool.submit(npu_emu.get_product).result() == "atlas_a3"


def test_the_environment_sets_the_default():
    program = "import npu_emu; print(npu_emu.get_product())"
    assert output_of(run_python("-c", program, NPU_EMU_PRODUCT="310P3")) == "atlas_inference\n"
    failed = run_python("-c", "import npu_emu", NPU_EMU_PRODUCT="h100")
    assert failed.returncode == 1
    assert re.search("NPU_EMU_PRODUCT: unknown product 'h100'.*atlas_a2", failed.stderr)


def test_a_dtype_refusal_word_for_word():
    x = torch.ones(2, dtype=torch.bfloat16)
    with npu_emu.product("310p"), refused("aclnnQuantize") as caught:
        torch.ops.npu_emu.quantize(x, x[:1])
    assert str(caught.value) == (
        "call aclnnQuantize failed, error code is 161002 (EZ1001): Tensor x not implemented for "
        "DT_BFLOAT16, should be in dtype support list [DT_FLOAT16,]. Emulating atlas_inference; "
        "atlas_a2, atlas_a3 and atlas_a5 accept bfloat16 here."
    )


def test_a_refused_combination_says_what_to_change():
    message = r"Tensor scales .* \[DT_FLOAT,DT_FLOAT16,\] when x is float32 and dtype is int8"
    with refused(message):
        npu_emu.quantize(torch.ones(2), torch.ones(1, dtype=torch.bfloat16))


def test_a_missing_operator_names_the_products_that_have_it():
    message = (
        "aclnnQuantize failed.*atlas_training; atlas_a2, atlas_a3, atlas_a5 and atlas_inference"
    )
    with npu_emu.product("910"), refused(message):
        npu_emu.quantize(torch.ones(2), torch.ones(1))


def test_supported_dtypes_names_what_it_knows():
    with pytest.raises(ValueError, match=r"unknown operator 'conv'.*quantize"):
        npu_emu.supported_dtypes("conv", "x")
    with pytest.raises(ValueError, match="x, scales, zero_points and dtype"):
        npu_emu.supported_dtypes("quantize", "input")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.to_sparse,
        torch.Tensor.to_sparse_csr,
        torch.Tensor.to_mkldnn,
        lambda x: torch.quantize_per_tensor(x, 1.0, 0, torch.qint8),
        lambda x: torch.nested.nested_tensor(list(x)),
    ],
)
def test_other_kinds_of_tensor_are_refused(convert):
    x = convert(torch.ones(2, 2))
    for call in (
        lambda: npu_emu.quantize(x, torch.ones(1)),
        lambda: npu_emu.dropout_do_mask(x, torch.ones(16, dtype=torch.uint8), 0.5),
        lambda: npu_emu.fill_(x, 1),
    ):
        with refused("must be a dense CPU or meta tensor"):
            call()


def test_a_cpu_result_cannot_come_from_a_meta_tensor():
    with refused("x is on the CPU, but scales is a meta tensor"):
        npu_emu.quantize(torch.ones(2), torch.ones(1, device="meta"))
