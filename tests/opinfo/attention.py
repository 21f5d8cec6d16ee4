from functools import partial
from itertools import accumulate

import torch
from torch import float16, int8, uint8

from helpers import INF, NAN
from reference import attention

from .chance import Chance
from .fused import (
    assert_gradient_close,
    draw_atb_form,
    draw_exactly,
    draw_float,
    draw_half,
    draw_values,
    fused,
    integers,
    normal,
    sometimes,
    tiled,
)
from .info import A2, BEFORE_A5, INFERENCE

COMPRESSED = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def shape_in(layout, batch, heads, length, size):
    sizes = {"B": batch, "N": heads, "S": length, "T": length, "D": size, "H": heads * size}
    return [sizes[axis] for axis in layout.upper()]


def totals(lengths):
    return list(accumulate(lengths))


def draw_heads(chance):
    kv_heads = chance.randint(1, 2)
    return kv_heads * chance.randint(1, 3), kv_heads


def draw_lengths(chance, count, highest):
    """Some are 0, but not the first."""
    return [chance.randint(0 if b else 2, highest) for b in range(count)]


def draw_mask(chance, mode, full_shapes, dtypes):
    dtype = chance.choice(dtypes)
    if mode >= 2:
        return COMPRESSED.view(dtype)
    return draw_exactly(chance, (torch.rand(chance.choice(full_shapes)) < 0.4).to(dtype))


def draw_block_table(chance, lengths):
    """For a cache of 9 blocks of 16 rows. What a length does not reach is no block at all."""
    blocks = iter(chance.sample(range(9), 9))
    table = [[next(blocks) if 16 * i < n else -7 for i in range(3)] for n in lengths]
    table[0][0] = chance.integer(table[0][0])
    return torch.tensor(table).int()


def draw_cache(table, heads, size, dtype):
    """A plain one, with NaN in the blocks that are not used."""
    if dtype == int8:
        return torch.randint(-128, 128, (9, 16, heads, size), dtype=int8)
    cache = normal(9, 16, heads, size, dtype=dtype)
    cache[[block not in table for block in range(9)]] = NAN
    return cache


def qkv(rows, columns, heads=4):
    return {
        "query": normal(2, rows, heads, 16),
        "key": normal(2, columns, 2, 16),
        "value": normal(2, columns, 2, 16),
    }


def fusion_sample(rows, columns):
    options = {"head_num": 4, "input_layout": "BSND", "atten_mask": torch.rand(rows, columns) < 0.3}
    return qkv(rows, columns) | options


def draw_fusion(chance):
    dtype, (heads, kv_heads), batch = draw_float(chance), draw_heads(chance), chance.randint(1, 3)
    layout = chance.choice(["BSH", "SBH", "BSND", "bnsd", "TND", "TND"])
    size, value_size = chance.choice([(8, 8), (16, 16), (12, 5)])
    sq, skv = rows, columns = chance.randint(1, 9), chance.randint(2, 9)
    call = {"head_num": chance.integer(heads), "input_layout": layout}
    if layout == "TND":
        queries, keys = draw_lengths(chance, batch, 6), draw_lengths(chance, batch, 6)
        padding, spare = chance.choice([[], [], [0]]), chance.choice([0, 0, 2])
        sq, skv, rows, columns = max(queries), max(keys), sum(queries) + spare, sum(keys) + spare
        call["actual_seq_qlen"] = totals(queries) + padding
        call["actual_seq_kvlen"] = [*totals(keys)[:-1], chance.integer(sum(keys)), *padding]
        call |= sometimes(chance, softmax_layout="TND")
        masks = [[sq, skv]]
    else:
        biases = [1, heads, sq, skv], [batch, heads, sq, skv], [batch, heads, 1, skv]
        call |= sometimes(chance, 0.3, pse=draw_values(chance, chance.choice(biases), dtype))
        masks = [[*lead, sq, skv] for lead in ([], [1, 1], [batch, 1], [batch, heads])]
    mode = call["sparse_mode"] = chance.choice([0, 0, 0, 1, 2, 3, 4])
    call |= sometimes(chance, 0.7, atten_mask=draw_mask(chance, mode, masks, [torch.bool, uint8]))
    if mode == 4:
        call |= {"pre_tockens": chance.randint(0, 3), "next_tockens": chance.randint(0, 2)}
    call |= sometimes(chance, 0.7, scale=0.3) | sometimes(chance, 0.2, keep_prob=0.75)
    return call | {
        "query": draw_values(chance, shape_in(layout, batch, heads, rows, size), dtype),
        "key": draw_values(chance, shape_in(layout, batch, kv_heads, columns, size), dtype),
        "value": draw_values(chance, shape_in(layout, batch, kv_heads, columns, value_size), dtype),
    }


def backward_of(call):
    """As in ring attention, the statistics and the output are not this block's alone."""
    out, largest, total, _ = attention.npu_fusion_attention(**call)
    call = {"scale_value" if name == "scale" else name: value for name, value in call.items()}
    call |= {"dy": torch.randn_like(out), "attention_in": torch.randn_like(out)}
    return call | {"softmax_max": largest.clamp(min=-9) + 1, "softmax_sum": total + 0.5}


def fusion_grad_sample(rows, columns):
    call = fusion_sample(rows, columns)
    statistics = {"softmax_max": 9, "softmax_sum": 1}
    return {
        **{name: call.pop(name) for name in ("query", "key", "value")},
        "dy": normal(2, rows, 4, 16),
        **call,
        # Alike along the last axis, however a test rolls or flips them.
        **{name: torch.full((2, 4, rows, 8), float(x)) for name, x in statistics.items()},
        "attention_in": normal(2, rows, 4, 16),
    }


class Unspoiled(Chance):
    def spoils(self, odds=0):
        return False


def draw_fusion_grad(chance):
    call = backward_of(draw_fusion(Unspoiled(chance.randrange(2**32))))
    for name in "key", "dy", "attention_in", "softmax_sum":
        if chance.spoils():
            call[name] = call[name][1:]
        call[name] = draw_exactly(chance, call[name])
    return call | {"seed": chance.randrange(2**40), "offset": chance.randrange(9)}


def infer_sample(rows, columns):
    options = {"num_heads": 4, "input_layout": "BSND", "num_key_value_heads": 2}
    return qkv(rows, columns) | {"atten_mask": torch.rand(2, rows, columns) < 0.3} | options


INFER_LAYOUTS = ["BSH", "BSND", "BNSD", "TND", "TND", "NTD", "BNSD_BSND", "BSH_BNSD", "BSND_BNSD"]
INFER_LAYOUTS += ["NTD_TND", "TND_NTD", "BSH_NBSD", "BSND_NBSD", "BNSD_NBSD"]
CACHE_FORMS = [
    lambda cache: cache.flatten(2),
    lambda cache: cache.transpose(1, 2),
    lambda cache: tiled(cache).unflatten(1, (cache.size(2), -1)),
]


def draw_inference(chance, layouts, sq, *, pages, modes, simple=False, extras=False):
    """In the names of npu_fused_infer_attention_score. Simple is no lengths and no shared keys."""
    dtype, (heads, kv_heads), batch = draw_half(chance), draw_heads(chance), chance.randint(1, 3)
    kv_heads = heads if simple else kv_heads
    call = {"num_heads": chance.integer(heads), "input_layout": chance.choice(layouts)}
    call["num_key_value_heads"] = 0 if kv_heads == heads else kv_heads
    layout, is_paged = call["input_layout"].split("_")[0], pages and chance.random() < 0.4
    rows, columns = sq, skv = sq, 48 if is_paged else 7
    queries, keys = draw_lengths(chance, batch, max(sq, 2)), draw_lengths(chance, batch, skv)
    if "T" in layout:
        sq, rows, columns = max(queries), sum(queries), sum(keys)
        call["actual_seq_lengths"] = totals(queries)
        call["actual_seq_lengths_kv"] = keys if is_paged else totals(keys)
    elif not simple:
        call |= sometimes(chance, actual_seq_lengths=chance.choice([queries, queries[:1]]))
        lengths = [*keys[:-1], chance.integer(keys[-1])]
        call |= sometimes(chance, 0.5 + is_paged, actual_seq_lengths_kv=lengths)
    if is_paged:
        table, form = draw_block_table(chance, keys), chance.choice(CACHE_FORMS)
        call |= {"block_table": draw_exactly(chance, table), "block_size": chance.integer(16)}

    def of_queries(size):
        return draw_values(chance, shape_in(layout, batch, heads, rows, size), dtype)

    def of_keys(size, dtype):
        if is_paged:
            return draw_exactly(chance, form(draw_cache(table, kv_heads, size, dtype)))
        shape = shape_in(layout, batch, kv_heads, columns, size)
        return chance.tensor(shape, int8) if dtype == int8 else draw_values(chance, shape, dtype)

    extra = chance.choice([None, None, "rope", "int8"]) if extras else None
    call["query"] = of_queries(32)
    for name, size in ("key", 32), ("value", chance.choice([32, 32, 64])):
        call[name] = of_keys(size, int8 if extra == "int8" else dtype)
        if extra == "int8":
            shape = chance.choice([[1], [kv_heads * size], [kv_heads, 1, size]])
            call[f"{name}_antiquant_scale"] = ((torch.rand(shape) + 1) / 128).to(dtype)
            call[f"{name}_antiquant_offset"] = chance.optional(shape, dtype, extremes=False)
    if extra == "rope":
        call |= {"query_rope": of_queries(64), "key_rope": of_keys(64, dtype)}

    mode, spare = chance.choice(modes), chance.choice([0, 0, 3])
    masks = [[*lead, sq + spare, skv + spare] for lead in ([1], [batch], [1, 1], [batch, 1])]
    masks.append([batch if sq == 1 else sq, skv])
    if mode or chance.random() < 0.5:
        call["atten_mask"] = draw_mask(chance, mode, masks, [torch.bool, uint8, int8])
    if mode == 4:
        call |= {"pre_tokens": chance.randint(0, 3), "next_tokens": chance.randint(0, 2)}
    if chance.on_a2 and chance.random() < 0.3:
        shape = [chance.choice([1, batch]), heads, sq + spare, skv + spare]
        call["pse_shift"] = draw_values(chance, shape, dtype)
    return call | {"sparse_mode": mode, "scale": chance.choice([1.0, 0.2, 0.2])}


def draw_infer(chance):
    sq, modes = chance.choice([1, 2, 6]), [0, 0, 0, 0, 1, 2, 3, 4]
    call = draw_inference(chance, INFER_LAYOUTS, sq, pages=True, modes=modes, extras=True)
    return call | sometimes(chance, softmax_lse_flag=True)


def draw_prompt(chance):
    layouts = ["BSH", "BSND", "BNSD", "BNSD_BSND", *chance.only_a2("TND")]
    modes = [0, 0, 0, *chance.only_a2(1, 2, 3, 4)]
    call = draw_inference(chance, layouts, 5, pages=False, modes=modes, simple=not chance.on_a2)
    call["sparse_mode"] += chance.choice([0, *chance.only_a2(10)])
    call["scale_value"] = call.pop("scale")
    return {"next_tokens": attention.ALL} | call


def draw_incre(chance):
    call = draw_inference(chance, ["BSH", "BSND", "BNSD"], 1, pages=True, modes=[0])
    del call["sparse_mode"]
    call["actual_seq_lengths"] = call.pop("actual_seq_lengths_kv", None)
    call["scale_value"] = call.pop("scale")
    return call


def paged_sample(rows, columns):
    return {
        "query": normal(rows, 6, 32),
        "key_cache": normal(columns, 4, 16, 16),
        "value_cache": normal(columns, 4, 16, 16),
        "num_kv_heads": 2,
        "num_heads": 6,
        "scale_value": 0.25,
        "block_table": torch.randint(columns, (rows, 3)).int(),
        "context_lens": torch.randint(1, 49, (rows,)).int(),
        "out": normal(rows, 6, 32),
    }


def draw_out(chance, tokens, heads, size, dtype):
    shape = chance.choice([[tokens, heads, size], [tokens, heads * size]])
    return draw_values(chance, shape, dtype, written=True)


def draw_paged(chance):
    dtype, (heads, kv_heads), batch = draw_half(chance), draw_heads(chance), chance.randint(1, 3)
    lengths, value_size = draw_lengths(chance, batch, 48), chance.choice([16, 32])
    table = draw_block_table(chance, lengths)
    form = draw_atb_form(chance, not chance.on_a2 or chance.random() < 0.5)
    return {
        "query": draw_values(chance, [batch, heads, 32], dtype),
        "key_cache": draw_exactly(chance, form(draw_cache(table, kv_heads, 32, dtype))),
        "value_cache": draw_exactly(chance, form(draw_cache(table, kv_heads, value_size, dtype))),
        "num_kv_heads": chance.integer(kv_heads),
        "num_heads": chance.integer(heads),
        "scale_value": 0.2,
        "block_table": draw_exactly(chance, table),
        "context_lens": draw_exactly(chance, integers(lengths)),
        "out": draw_out(chance, batch, heads, value_size, dtype),
    }


def flash_sample(rows, _, masked=True):
    return {
        "query": normal(rows, 6, 16),
        "key": normal(rows, 3, 16),
        "value": normal(rows, 3, 16),
        **({"mask": normal(rows, rows)} if masked else {}),
        "seq_len": integers([rows - 1, 1]),
        "scale_value": 0.25,
        "num_heads": 6,
        "num_kv_heads": 3,
        "out": normal(rows, 6, 16),
    }


def draw_flash(chance, masked=True):
    dtype, (heads, kv_heads), batch = draw_half(chance), draw_heads(chance), chance.randint(1, 3)
    lengths, value_size = draw_lengths(chance, batch, 20), chance.choice([8, 16])
    tokens = sum(lengths) + chance.choice([0, 0, 2])
    mask = (torch.rand(chance.choice([1, batch]), 32, 32) < 0.3).to(dtype)
    if dtype == float16:
        mask = normal(*mask.shape).masked_fill(mask == 1, -INF)
    in_tiles = mask.unflatten(2, (2, 16)).transpose(1, 2)
    mask = chance.choice([mask[0], mask.expand(batch, 32, 32), in_tiles])
    return {
        "query": draw_values(chance, [tokens, heads, 16], dtype),
        "key": draw_values(chance, [tokens, kv_heads, 16], dtype),
        "value": draw_values(chance, [tokens, kv_heads, value_size], dtype),
        **({"mask": draw_exactly(chance, mask)} if masked else {}),
        "seq_len": draw_exactly(chance, integers(lengths)),
        "scale_value": 0.3,
        "num_heads": chance.integer(heads),
        "num_kv_heads": chance.integer(kv_heads),
        "out": draw_out(chance, tokens, heads, value_size, dtype),
    }


BAD_FUSION = {
    "with 2 heads": {"head_num": 2},
    "input_layout": {"input_layout": "NTD"},
    "atten_mask": {"atten_mask": torch.zeros(2, 1, 1, 24, dtype=torch.bool)},
    "2048": {"sparse_mode": 3},
    "keep_prob": {"keep_prob": 0.0},
    "softmax_layout": {"softmax_layout": "TND"},
}
BAD_INFERENCE = {
    "with 2 heads": {"num_heads": 2},
    "input_layout": {"input_layout": "SBH"},
    "atten_mask": {"atten_mask": torch.zeros(2, 5, 23, dtype=torch.bool)},
}
BAD_FLASH = {
    "at most.* 5 tokens": {"seq_len": integers([4, 2])},
    "SelfAttentionOperation": {"num_heads": 3, "num_kv_heads": 6},
    "out has": {"out": normal(5, 6, 8)},
}

OPINFOS = [
    fused(
        "npu_fusion_attention",
        fusion_sample,
        draw_fusion,
        BAD_FUSION,
        products=A2,
        differentiable=True,
        through=["_npu_fusion_attention"],
        checks_values=True,
    ),
    fused(
        "npu_fusion_attention_grad",
        fusion_grad_sample,
        draw_fusion_grad,
        BAD_FUSION | {"dy has shape": {"dy": normal(2, 4, 4, 16)}},
        products=A2,
        compare=assert_gradient_close,
        through=["_npu_fusion_attention_grad"],
        checks_values=True,
    ),
    fused(
        "npu_fused_infer_attention_score",
        lambda *size: infer_sample(*size) | {"softmax_lse_flag": True},
        draw_infer,
        BAD_INFERENCE | {"sparse_mode": {"sparse_mode": 5}, "561002": {"key": normal(2, 24, 2, 8)}},
        products=A2,
        checks_values=True,
    ),
    fused(
        "npu_prompt_flash_attention",
        lambda *size: infer_sample(*size) | {"next_tokens": attention.ALL},
        draw_prompt,
        BAD_INFERENCE,
        products=BEFORE_A5 + INFERENCE,
        checks_values=True,
    ),
    fused(
        "npu_incre_flash_attention",
        lambda _, columns: infer_sample(1, columns),
        draw_incre,
        BAD_INFERENCE | {"one token": {"query": normal(2, 3, 4, 16), "atten_mask": None}},
        products=BEFORE_A5 + INFERENCE,
        checks_values=True,
    ),
    fused(
        "_npu_paged_attention",
        paged_sample,
        draw_paged,
        {
            "49 keys": {"context_lens": integers([1, 1, 1, 1, 49])},
            "block_table": {"block_table": integers([[0] * 3] * 4 + [[24] * 3])},
            "PagedAttentionOperation": {"num_heads": 2, "num_kv_heads": 6},
        },
        products=A2 + INFERENCE,
        through=["_paged_attention"],
        checks_values=True,
    ),
    fused(
        "_npu_flash_attention",
        flash_sample,
        draw_flash,
        BAD_FLASH | {"mask (is|has)": {"mask": normal(3, 3)}},
        products=A2 + INFERENCE,
        through=["_flash_attention"],
        checks_values=True,
    ),
    fused(
        "_npu_flash_attention_unpad",
        partial(flash_sample, masked=False),
        partial(draw_flash, masked=False),
        BAD_FLASH,
        products=A2 + INFERENCE,
        through=["_flash_attention"],
        checks_values=True,
    ),
]
