"""Which products take which calls of the fused functions, and what none may do."""

import pytest
import torch
from torch import bfloat16, float32, float64, int8, int32, int64

from helpers import products_that_take, refused
from npu.fused_calls import INFOS, run, sample
from opinfo.attention import COMPRESSED, qkv
from opinfo.fused import integers, normal
from opinfo.info import A2, A5, ALL, BEFORE_A5, INFERENCE, NONE, SERVING, TRAINING, tensors_in
from opinfo.transformer import apply_rotary_sample, norm_sample, static_sample, sum_sample

FUSION, INFER = "npu_fusion_attention", "npu_fused_infer_attention_score"
PROMPT, INCRE = "npu_prompt_flash_attention", "npu_incre_flash_attention"
STATIC, DYNAMIC = "npu_add_rms_norm_quant", "npu_add_rms_norm_dynamic_quant"
APPLY, SCATTER = "npu_apply_rotary_pos_emb", "npu_scatter_nd_update_"
HALVES_ONLY = {STATIC, DYNAMIC, INFER, PROMPT, INCRE, "_npu_paged_attention"}
HALVES_ONLY |= {"_npu_flash_attention", "_npu_flash_attention_unpad"}
HALVES_ONLY |= {"npu_fused_infer_attention_score_v2", "npu_sparse_flash_attention"}
HALVES_ONLY |= {"npu_lightning_indexer", "_npu_flash_attention_qlens", "_npu_matmul_add_fp32"}
HALVES_ONLY |= {"_npu_paged_attention_mla", "_npu_paged_attention_splitfuse"}
HALVES_ONLY |= {"npu_interleave_rope", "npu_kv_rmsnorm_rope_cache", "npu_gather_pa_kv_cache"}
HALVES_ONLY |= {"npu_quant_grouped_matmul_dequant"}
WITHOUT_BFLOAT16 = {
    "npu_sign_bits_pack",
    "npu_sign_bits_unpack",
    "npu_quant_grouped_matmul_dequant",
}
WRITERS = {"npu_scatter_pa_kv_cache", "_npu_reshape_and_cache"}


def rotary(*shape):
    return {name: normal(*shape) for name in ("self", "r1", "r2")}


def heads(count=2, kv_count=2, size=16, value_size=None, batch=2, rows=5, name=PROMPT):
    """An attention in BSND, without a mask."""
    counts = {"num_heads": count, "num_key_value_heads": kv_count}
    return {
        "query": normal(batch, rows, count, size),
        "key": normal(batch, 3, kv_count, size),
        "value": normal(batch, 3, kv_count, value_size or size),
        "atten_mask": None,
        **({"head_num": count} if name == FUSION else counts),
    }


def packed(name, queries, keys, size=16):
    """An attention in TND, of 5 queries and 3 keys."""
    call = heads(size=size, batch=1, name=name) | {"input_layout": "TND"}
    call |= {argument: call[argument][0] for argument in ("query", "key", "value")}
    if name == FUSION:
        return call | {"actual_seq_qlen": queries, "actual_seq_kvlen": keys}
    return call | {"actual_seq_lengths": queries, "actual_seq_lengths_kv": keys}


def paged(block_size=16, table=((0,), (1,)), lengths=(3, 4)):
    caches = {name: normal(2, block_size, 32) for name in ("key", "value")}
    call = heads(rows=1) | caches | {"block_table": integers(table), "block_size": block_size}
    return call | {"actual_seq_lengths_kv": lengths}


def scattered(dtype):
    return {"self": torch.zeros(5, 24, dtype=dtype), "updates": torch.ones(7, 24, dtype=dtype)}


def mask(*shape, dtype=torch.bool):
    return {"atten_mask": torch.zeros(shape, dtype=dtype)}


@pytest.mark.parametrize("name", INFOS)
def test_dtypes(name):
    def products(dtype):
        call = sample(name, dtype)
        if name == PROMPT:
            call |= {n: x.to(dtype) if torch.is_tensor(x) else x for n, x in heads().items()}
        if name == "npu_sign_bits_unpack":
            call |= {"dtype": dtype}
        if name in WRITERS and dtype == float32:
            call |= {f"{n}_cache": torch.zeros(24, 8, 16, 8) for n in ("key", "value")}
        return products_that_take(run, name, call)

    those_of_a2 = BEFORE_A5 if name in (PROMPT, INCRE) else A2
    assert products(torch.float16) == INFOS[name].products
    assert products(bfloat16) == (NONE if name in WITHOUT_BFLOAT16 else those_of_a2)
    assert products(float32) == (NONE if name in HALVES_ONLY else INFOS[name].products)
    assert products(float64) == NONE


RULES = [
    ("npu_rms_norm", {"gamma": torch.ones(24)}, A2),
    ("npu_rms_norm", norm_sample(2, 15), A2 + TRAINING),
    ("npu_rms_norm", norm_sample(2, 16), ALL),
    ("npu_rms_norm", {"self": torch.ones(2, 8), "gamma": torch.ones(8)}, ALL),
    ("npu_rms_norm", {"self": normal(*[1] * 8, 24)}, NONE),
    ("npu_gemma_rms_norm", {"gamma": torch.ones(24)}, NONE),
    ("npu_add_rms_norm", sum_sample(2, 15), SERVING),
    (STATIC, static_sample(2, 15), A2),
    (STATIC, {"zero_points1": torch.zeros(24, dtype=int32)}, SERVING),
    (STATIC, {"scales1": normal(24), "zero_points1": normal(24)}, SERVING),
    (DYNAMIC, {"x1": normal(24), "x2": normal(24)}, NONE),
    (DYNAMIC, {"gamma": normal(5, 24)}, NONE),
    ("npu_swiglu", {"self": normal(2, 48)}, A2),
    ("npu_swiglu", {"self": torch.ones(2, 48)}, SERVING),
    ("npu_rotary_mul", rotary(2, 3, 4), A2),
    ("npu_rotary_mul", rotary(3, 4), NONE),
    ("npu_rotary_mul", rotary(1, 1, 1, 3), NONE),
    ("npu_rotary_mul", rotary(1, 1, 1, 894), ALL),
    ("npu_rotary_mul", rotary(1, 1, 1, 896), A5 + INFERENCE + TRAINING),
    ("npu_rotary_mul", {"rotary_mode": "interleave"}, A2),
    (APPLY, apply_rotary_sample(2, 0, size=128), SERVING),
    (APPLY, apply_rotary_sample(2, 0, size=32), NONE),
    (APPLY, apply_rotary_sample(2, 0, size=96), NONE),
    (APPLY, apply_rotary_sample(0, 0), NONE),
    (APPLY, {"layout": "anything", "rotary_mode": "interleave"}, SERVING),
    (FUSION, heads(size=768, name=FUSION), A2),
    (FUSION, heads(size=769, name=FUSION), A5),
    (FUSION, heads(value_size=32, name=FUSION), NONE),
    (FUSION, heads(256, name=FUSION), A2),
    (FUSION, heads(258, name=FUSION), A5),
    (FUSION, heads(3, name=FUSION), NONE),
    (FUSION, mask(5, 24, dtype=int8), NONE),
    (FUSION, mask(5, 24, dtype=torch.float16), NONE),
    (FUSION, mask(2, 5, 24), NONE),
    (FUSION, mask(6, 24), NONE),
    (FUSION, {"keep_prob": 1.5}, NONE),
    (FUSION, packed(FUSION, [5], None), NONE),
    (FUSION, packed(FUSION, [2, 5], [3]), NONE),
    (INFER, heads(size=512), A2),
    (INFER, heads(size=528), A5),
    (INFER, heads(130), A2),
    (INFER, mask(5, 24, dtype=int8), A2),
    (INFER, mask(5, 24, dtype=torch.float16), NONE),
    (INFER, {"atten_mask": COMPRESSED[None, None], "sparse_mode": 3}, A2),
    *((INFER, {"atten_mask": None, "sparse_mode": mode}, NONE) for mode in range(1, 5)),
    (INFER, heads(batch=3) | {"actual_seq_lengths_kv": [1, 2]}, NONE),
    (INFER, {"actual_seq_lengths_kv": [1, 2, 3]}, A2),
    (INFER, {"block_size": 7}, A2),
    (INFER, {"query_rope": normal(2, 5, 4, 64)}, NONE),
    (INFER, packed(INFER, [5], [3], size=256), A2),
    (INFER, packed(INFER, [5], [3], size=272), A2),
    (INFER, packed(INFER, [4], [3]), NONE),
    (INFER, packed(INFER, [5], None), NONE),
    (INFER, paged(1024), A2),
    (INFER, paged(1040), A5),
    (INFER, paged(24), A2),
    (INFER, paged(lengths=None), NONE),
    (INFER, paged() | {"block_table": torch.zeros(2, 1, dtype=int64)}, NONE),
    (PROMPT, heads(), BEFORE_A5 + INFERENCE),
    (PROMPT, heads(128), BEFORE_A5),
    (PROMPT, heads(130), NONE),
    (PROMPT, heads(batch=128), BEFORE_A5 + INFERENCE),
    (PROMPT, heads(batch=129), BEFORE_A5),
    (PROMPT, heads() | {"pse_shift": normal(1, 2, 5, 3)}, BEFORE_A5),
    (PROMPT, heads() | {"actual_seq_lengths": [2]}, BEFORE_A5),
    (PROMPT, heads() | {"actual_seq_lengths_kv": [2]}, BEFORE_A5),
    (PROMPT, heads() | {"atten_mask": COMPRESSED, "sparse_mode": 2}, BEFORE_A5),
    (PROMPT, heads() | {"input_layout": "BSND_BNSD"}, NONE),
    (INCRE, heads(128, rows=1), BEFORE_A5 + INFERENCE),
    (INCRE, heads(130, rows=1), NONE),
    (INCRE, {"pse_shift": normal(1, 4, 1, 24)}, BEFORE_A5),
    (INCRE, {"input_layout": "BSND_BNSD"}, NONE),
    ("npu_scatter_pa_kv_cache", {"slot_mapping": torch.arange(5)}, A2),
    ("_npu_reshape_and_cache", {"slot_indices": torch.arange(5)}, NONE),
    ("_npu_paged_attention", {"context_lens": torch.ones(5, dtype=int64)}, NONE),
    ("_npu_flash_attention", {"seq_len": torch.tensor([5])}, NONE),
    ("npu_top_k_top_p", {"p": torch.ones(5)}, NONE),
    ("npu_top_k_top_p", {"k": torch.ones(5, dtype=int64)}, NONE),
    (SCATTER, scattered(torch.bool), ALL),
    (SCATTER, scattered(int64), A2),
    (SCATTER, scattered(int8), A2),
    (SCATTER, scattered(int32), NONE),
    (SCATTER, {"indices": integers([0]), "updates": normal(24)}, NONE),
]


@pytest.mark.parametrize(("name", "changes", "products"), RULES)
def test_a_rule(name, changes, products):
    assert products_that_take(run, name, sample(name) | changes) == products


@pytest.mark.parametrize(
    ("name", "device_call"),
    [
        ("npu_rms_norm", "aclnnRmsNorm"),
        (STATIC, "aclnnAddRmsNormQuantV2"),
        ("npu_swiglu", "aclnnSwiGlu"),
        ("npu_rotary_mul", "aclnnRotaryPositionEmbedding"),
        (APPLY, "aclnnApplyRotaryPosEmbV2"),
        ("_npu_rotary_embedding", "RopeOperation"),
        (FUSION, "aclnnFlashAttentionScore"),
        (INFER, "aclnnFusedInferAttentionScoreV3"),
        (PROMPT, "aclnnPromptFlashAttentionV3"),
        (INCRE, "aclnnIncreFlashAttentionV4"),
        ("npu_scatter_pa_kv_cache", "aclnnScatterPaKvCache"),
        ("_npu_reshape_and_cache", "ReshapeCacheOperation"),
        (SCATTER, "aclnnScatterNdUpdate"),
    ],
)
def test_a_refusal_names_the_device_call(name, device_call):
    with refused(f"^call {device_call} failed"):
        run(name, sample(name, float64))


def test_packed_training_attention_is_another_device_call():
    with refused("^call aclnnFlashAttentionVarLenScore failed"):
        run(FUSION, sample(FUSION) | packed(FUSION, [5], None))


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("_npu_rotary_embedding", {"positions": torch.tensor([0, 1, 2, 3, 24])}),
        ("_npu_rotary_embedding", {"positions": torch.tensor([0, 1, 2, 3, -1])}),
        ("npu_scatter_pa_kv_cache", {"slot_mapping": torch.tensor([0, 1, 2, 3, 2**32])}),
        ("_npu_reshape_and_cache", {"slot_indices": integers([0, 1, 2, 3, 384])}),
        (SCATTER, {"indices": integers([[0]] * 6 + [[5]])}),
        ("_npu_paged_attention", {"context_lens": integers([1, 1, 1, 1, 49])}),
        ("_npu_paged_attention", {"context_lens": integers([1, 1, 1, 1, -1])}),
        ("_npu_paged_attention", {"block_table": integers([[0] * 3] * 4 + [[-1] * 3])}),
        ("_npu_flash_attention", {"seq_len": integers([4, 2])}),
        ("_npu_flash_attention_unpad", {"seq_len": integers([6, -1])}),
        (FUSION, packed(FUSION, [2, 6], [1, 3])),
        (FUSION, packed(FUSION, [2, 5], [3, 2])),
        (INFER, {"actual_seq_lengths": [5, 6]}),
        (INFER, {"actual_seq_lengths_kv": [25]}),
        (INFER, packed(INFER, [5], [4])),
        (INFER, paged(table=[[0], [2]])),
        (INFER, paged(lengths=[3, 17])),
        (INCRE, {"actual_seq_lengths": [-1, 3]}),
    ],
)
def test_out_of_bounds_is_our_own_error_and_writes_nothing(name, changes):
    call = sample(name) | changes
    with refused("expected", *tensors_in(call)) as caught:
        run(name, call)
    assert "61002" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (STATIC, {"dst_type": torch.float8_e4m3fn}),
        (DYNAMIC, {"y_dtype": torch.float8_e4m3fn}),
        ("npu_rotary_mul", {"rotate": normal(24, 24)}),
        (APPLY, {"rotary_mode": "quarter"}),
        (FUSION, {"sparse_mode": 6}),
        (FUSION, {"prefix": [1, 1]}),
        (FUSION, {"seed": 1}),
        (FUSION, packed(FUSION, [5], [3]) | {"pse": normal(1, 2, 5, 3)}),
        (INFER, {"quant_scale2": torch.ones(1)}),
        (INFER, {"key_shared_prefix": qkv(1, 1)["key"]}),
        (INFER, {"input_layout": "NSD"}),
        (PROMPT, {"deq_scale1": torch.ones(1)}),
        (INCRE, {"kv_padding_size": torch.ones(1, dtype=int64)}),
        ("npu_scatter_pa_kv_cache", {"compress_lens": integers([1])}),
    ],
)
def test_what_is_not_emulated_is_no_refusal(name, changes):
    with refused("not emulated", error=NotImplementedError):
        run(name, sample(name) | changes)
