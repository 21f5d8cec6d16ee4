"""The second versions of the attentions, sparse attention, and ATB's further paged forms."""

from functools import partial

import torch
from torch import float32

from helpers import INF
from reference import attention

from .attention import (
    BAD_FUSION,
    draw_block_table,
    draw_cache,
    draw_fusion,
    draw_heads,
    draw_infer,
    draw_lengths,
    draw_out,
    draw_paged,
    fusion_sample,
    infer_sample,
    paged_sample,
    totals,
)
from .fused import (
    draw_atb_form,
    draw_exactly,
    draw_float,
    draw_half,
    draw_values,
    fused,
    integers,
    normal,
    sometimes,
)
from .info import A2, SERVING


def as_v2(call):
    return {attention.NAMES_OF_V2.get(name, name): value for name, value in call.items()}


def infer_v2_sample(rows, columns):
    return as_v2(infer_sample(rows, columns) | {"sink": normal(4)})


def draw_infer_v2(chance):
    call = draw_infer(chance)
    if "softmax_lse_flag" not in call and 0 < call["num_heads"] < 9:
        call |= sometimes(chance, sink=draw_values(chance, [call["num_heads"]], draw_float(chance)))
    return as_v2(call)


def fusion_v2_sample(rows, columns):
    return fusion_sample(rows, columns) | {"sink": normal(4, dtype=float32)}


def draw_fusion_v2(chance):
    call = {name.replace("tockens", "tokens"): x for name, x in draw_fusion(chance).items()}
    if 0 < call["head_num"] < 9:
        call |= sometimes(chance, sink=draw_values(chance, [call["head_num"]], float32))
    if call["input_layout"] == "TND" and chance.random() < 0.5:
        for name in "query", "key":
            call[f"{name}_rope"] = draw_values(chance, [*call[name].shape[:2], 4], call[name].dtype)
    return call | {"pse_type": chance.integer(chance.choice([0, 1]))}


def update_sample(rows, columns):
    lse = [normal(rows, dtype=float32) for _ in range(3)]
    return {"lse": lse, "local_out": [normal(rows, columns) for _ in lse], "update_type": 1}


def draw_update(chance):
    rows, size, dtype = chance.randint(1, 9), chance.choice([1, 8, 13]), draw_float(chance)
    parts = range(chance.randint(1, 3))
    lse = [torch.randn(rows).masked_fill(torch.rand(rows) < 0.3, INF) for _ in parts]
    return {
        "lse": [draw_exactly(chance, x) for x in lse],
        "local_out": [draw_values(chance, [rows, size], dtype) for _ in parts],
        "update_type": chance.integer(chance.choice([0, 1])),
    }


def whole(*shape, dtype=torch.float16):
    """Small whole numbers, whose scores are exact, and so have one order."""
    return torch.randint(-2, 3, shape).to(dtype)


def indexer_sample(rows, columns):
    call = {"query": whole(2, rows, 3, 128), "key": whole(2, columns, 1, 128)}
    return call | {"weights": whole(2, rows, 3), "sparse_count": 7, "return_value": True}


def draw_sparse_layout(chance, key_suffix):
    """The arguments that say where the tokens are, and the leading sizes of queries and keys."""
    layout, batch, is_paged = (
        chance.choice(["BSND", "TND"]),
        chance.randint(1, 3),
        chance.random() < 0.4,
    )
    queries, keys = (
        draw_lengths(chance, batch, 4),
        draw_lengths(chance, batch, 48 if is_paged else 9),
    )
    call = {"layout_query": layout, f"layout_{key_suffix}": "PA_BSND" if is_paged else layout}
    call["sparse_mode"] = chance.integer(chance.choice([0, 3]))
    of_queries, of_keys = (
        [sum(x)] if layout == "TND" else [batch, max(x)] for x in (queries, keys)
    )
    if is_paged:
        call["block_table"], of_keys = draw_exactly(chance, draw_block_table(chance, keys)), [9, 16]
    for name, lengths in ("query", queries), (key_suffix, keys):
        form = call[f"layout_{name}"]
        values = totals(lengths) if form == "TND" else lengths
        values = chance.choice([values, values[:1], None]) if form == "BSND" else values
        call[f"actual_seq_lengths_{name}"] = values and draw_exactly(chance, integers(values))
    return call, of_queries, of_keys


def draw_indexer(chance):
    (call, of_queries, of_keys), dtype = draw_sparse_layout(chance, "key"), draw_half(chance)
    heads = chance.randint(1, 3)
    return call | {
        "query": draw_exactly(chance, whole(*of_queries, heads, 128, dtype=dtype)),
        "key": draw_exactly(chance, whole(*of_keys, 1, 128, dtype=dtype)),
        "weights": draw_exactly(
            chance, whole(*of_queries, heads, dtype=chance.choice([dtype, float32]))
        ),
        "sparse_count": chance.integer(chance.choice([1, 5, 64])),
        "return_value": "block_table" not in call and chance.random() < 0.7,
    }


def sparse_sample(rows, columns):
    return {
        "query": normal(2, rows, 3, 512),
        "key": normal(2, columns, 1, 512),
        "value": normal(2, columns, 1, 512),
        "sparse_indices": torch.rand(2, rows, 1, columns).argsort()[..., :7].int(),
        "scale_value": 0.05,
        "query_rope": normal(2, rows, 3, 64),
        "key_rope": normal(2, columns, 1, 64),
        "attention_mode": 2,
        "return_softmax_lse": True,
    }


def draw_sparse(chance):
    (call, of_queries, of_keys), dtype = draw_sparse_layout(chance, "kv"), draw_half(chance)
    heads, indices = chance.randint(1, 3), torch.rand(*of_queries, 1, 6).argsort()[..., :4].int()
    indices[..., -1] = -1
    return call | {
        "query": draw_values(chance, [*of_queries, heads, 512], dtype),
        "key": draw_values(chance, [*of_keys, 1, 512], dtype),
        "value": draw_values(chance, [*of_keys, 1, 512], dtype),
        "sparse_indices": draw_exactly(chance, indices),
        "scale_value": 0.05,
        "query_rope": draw_values(chance, [*of_queries, heads, 64], dtype),
        "key_rope": draw_values(chance, [*of_keys, 1, 64], dtype),
        "sparse_block_size": chance.integer(chance.choice([1, 2, 8])),
        "attention_mode": chance.integer(2),
        "return_softmax_lse": "block_table" not in call and chance.random() < 0.5,
    }


def for_mla(call, size):
    del call["value_cache"]
    return call | {"mla_vheadsize": size}


def mla_sample(rows, columns):
    return for_mla(paged_sample(rows, columns) | {"out": normal(rows, 6, 20)}, 20)


def draw_mla(chance):
    call = draw_paged(chance)
    tokens = len(call["context_lens"]) * max(call["num_heads"], 1)
    return for_mla(call, chance.integer(call["out"].numel() // tokens))


def chunks_sample(rows, columns, mask_shape=None):
    return paged_sample(rows, columns) | {
        "block_table": torch.randint(columns, (2, 3)).int(),
        "context_lens": integers([41, 35]),
        "mask": normal(*(mask_shape or (rows, 48))),
        "seq_len": integers([rows - 1, 1]),
    }


def draw_chunks(chance, is_causal=False):
    dtype, (heads, kv_heads), batch = draw_half(chance), draw_heads(chance), chance.randint(1, 3)
    new = draw_lengths(chance, batch, 5)
    lengths, value_size = [n + chance.randint(0, 40) for n in new], chance.choice([16, 32])
    table = draw_block_table(chance, lengths)
    form = draw_atb_form(chance, not chance.on_a2 or chance.random() < 0.5)
    mask = normal(
        *((128, 128) if is_causal else (sum(new) + chance.choice([0, 3]), 48)), dtype=dtype
    )
    if not is_causal and chance.random() < 0.5:
        mask = mask.unflatten(1, (3, 16)).transpose(0, 1)[None]
    return {
        "query": draw_values(chance, [sum(new), heads, 32], dtype),
        "key_cache": draw_exactly(chance, form(draw_cache(table, kv_heads, 32, dtype))),
        "value_cache": draw_exactly(chance, form(draw_cache(table, kv_heads, value_size, dtype))),
        "block_table": draw_exactly(chance, table),
        "context_lens": draw_exactly(chance, integers(lengths)),
        "mask": draw_exactly(chance, mask),
        "seq_len": draw_exactly(chance, integers(new)),
        "num_kv_heads": chance.integer(kv_heads),
        "num_heads": chance.integer(heads),
        "scale_value": 0.2,
        "out": draw_out(chance, sum(new), heads, value_size, dtype),
    }


on_a2 = partial(fused, products=A2, checks_values=True)
PAGED = {"block_table": integers([[0], [0]]), "key": whole(2, 16, 1, 128), "layout_key": "PA_BSND"}

OPINFOS = [
    on_a2(
        "npu_fused_infer_attention_score_v2",
        infer_v2_sample,
        draw_infer_v2,
        {
            "ScoreV4.*561002.*with 2 heads": {"num_query_heads": 2},
            "learnable_sink has shape": {"learnable_sink": normal(2)},
            "learnable_sink with return_softmax_lse is not emulated": {"return_softmax_lse": True},
            "sparse_mode 9 is not emulated": {"sparse_mode": 9},
            "key_quant_mode is not emulated": {"key_quant_mode": 1},
            "out_dtype is not emulated": {"out_dtype": 5},
        },
    ),
    on_a2(
        "npu_fusion_attention_v2",
        fusion_v2_sample,
        draw_fusion_v2,
        BAD_FUSION
        | {
            "aclnnFlashAttentionScoreV2.*sink": {"sink": normal(4)},
            "expected the TND layout": {
                "query_rope": normal(2, 5, 4, 4),
                "key_rope": normal(2, 24, 2, 4),
            },
            "must come together": {"query_rope": normal(2, 5, 4, 4)},
            "pse_type 2 is not emulated": {"pse_type": 2},
            "q_start_idx is not emulated": {"q_start_idx": [1]},
        },
        differentiable=True,
        through=["_npu_fusion_attention_v2"],
    ),
    on_a2(
        "npu_attention_update",
        update_sample,
        draw_update,
        {
            "update_type": {"update_type": 2},
            "equally many": {"lse": [normal(5, dtype=float32)]},
            "DT_FLOAT16": {"lse": [normal(5)] * 3},
        },
        through=["_attention_update"],
    ),
    on_a2(
        "npu_lightning_indexer",
        indexer_sample,
        draw_indexer,
        {
            "561002.*sparse_count": {"sparse_count": 2049},
            "key has shape": {"key": whole(2, 24, 2, 128)},
            "at most 64": {"query": whole(2, 5, 65, 128)},
            "their defaults": {"pre_tokens": 9},
            "only with it": {"block_table": integers([[0], [0]])},
            "lengths is None": PAGED,
            "PA_BSND is not emulated": PAGED | {"actual_seq_lengths_key": integers([1, 1])},
        },
        through=["_lightning_indexer"],
    ),
    on_a2(
        "npu_sparse_flash_attention",
        sparse_sample,
        draw_sparse,
        {
            "561002.*attention_mode is 0": {"attention_mode": 0},
            "sinks is given": {"sinks": normal(3)},
            "power of 2": {"sparse_block_size": 3},
            "sparse_mode is 2": {"sparse_mode": 2},
            "without the ropes is not emulated": {"query_rope": None, "key_rope": None},
        },
        differentiable=True,
        through=["_sparse_flash_attention_grad"],
    ),
    on_a2(
        "_npu_paged_attention_mla",
        mla_sample,
        draw_mla,
        {"mla_vheadsize is 33": {"mla_vheadsize": 33}, "at most 576": {"query": normal(5, 6, 592)}},
        through=["_paged_attention_mla"],
    ),
    on_a2(
        "_npu_paged_attention_splitfuse",
        chunks_sample,
        draw_chunks,
        {
            r"at least \[5, 41\]": {"mask": normal(4, 48)},
            "mask has shape": {"mask": normal(2, 5, 48)},
        },
        products=SERVING,
        through=["_paged_attention_splitfuse"],
    ),
    on_a2(
        "_npu_flash_attention_qlens",
        partial(chunks_sample, mask_shape=(128, 128)),
        partial(draw_chunks, is_causal=True),
        {r"SelfAttentionOperation.*expected \[128, 128\]": {"mask": normal(2048, 2048)}},
        through=["_flash_attention_qlens"],
    ),
]
