from functools import partial

import torch
from torch import float32, int8

from helpers import random_values

from .attention import draw_block_table, draw_lengths, totals
from .fused import (
    draw_exactly,
    draw_float,
    draw_half,
    draw_values,
    fused,
    integers,
    normal,
    sometimes,
)
from .info import A2


def tables(batch, tokens):
    return {name: normal(batch, 1, tokens, 64) for name in ("cos", "sin")}


def draw_tables(chance, batch, tokens, dtype):
    shape = [batch, 1, chance.choice([1, tokens]), 64]
    return {name: draw_values(chance, shape, dtype) for name in ("cos", "sin")}


def interleave_sample(rows, _):
    return {"x": normal(2, 3, rows, 64), **tables(2, rows)}


def draw_interleave(chance):
    (batch, heads, tokens), dtype = (chance.randint(1, 3) for _ in range(3)), draw_half(chance)
    x = draw_values(chance, [batch, heads, tokens, 64], dtype)
    return {"x": x, **draw_tables(chance, batch, tokens, dtype)}


def latent_sample(rows, columns):
    return {
        "kv": normal(2, 1, rows, 576),
        "gamma": normal(512),
        **tables(2, rows),
        "index": torch.randperm(columns * 4)[: 2 * rows].view(2, rows),
        "k_cache": normal(columns, 4, 1, 64),
        "ckv_cache": normal(columns, 4, 1, 512),
        "cache_mode": "PA",
        "is_output_kv": True,
    }


def draw_latent(chance):
    batch, tokens, dtype = chance.randint(1, 2), chance.randint(1, 3), draw_half(chance)
    mode = chance.choice(["Norm", "PA", "PA_BNSD", "PA_NZ"])
    leading, room = ([batch, 1, 7], 7) if mode == "Norm" else ([3, 4, 1], 12)
    index = torch.tensor(
        [chance.integer(chance.randrange(-1, room)) for _ in range(batch * tokens)]
    )
    return {
        "kv": draw_values(chance, [batch, 1, tokens, 576], dtype),
        "gamma": draw_values(chance, [512], dtype),
        **draw_tables(chance, batch, tokens, dtype),
        "index": draw_exactly(chance, index.view(chance.choice([[-1], [batch, -1]]))),
        "k_cache": draw_values(chance, [*leading, 64], dtype, written=True),
        "ckv_cache": draw_values(chance, [*leading, 512], dtype, written=True),
        "cache_mode": mode,
        "is_output_kv": chance.random() < 0.7,
    }


def mrope_sample(rows, columns):
    return {
        "positions": torch.randint(columns, (3, rows)),
        "query": normal(rows, 60),
        "key": normal(rows, 20),
        "cos_sin_cache": normal(columns, 16),
        "head_size": 20,
        "mrope_section": [4, 2, 2],
    }


def draw_mrope(chance):
    dtype, tokens, size = draw_float(chance), chance.randint(1, 5), chance.choice([16, 21, 64])
    sections = chance.choice([None, [0, 0, 0], [4, 2, 2], [2, 3, 3], [1, 0, 3, 4]])
    rows = [len(sections)] if any(sections or []) else []
    positions = torch.randint(9, (*rows, tokens), dtype=chance.choice([torch.int32, torch.int64]))
    positions.view(-1)[0] = chance.integer(8) % 2**31
    return {
        "positions": draw_exactly(chance, positions),
        "query": draw_values(chance, [tokens, size * chance.randint(1, 3)], dtype),
        "key": draw_values(chance, [tokens, size], dtype),
        "cos_sin_cache": draw_values(chance, [9, 16], dtype),
        "head_size": chance.integer(size),
        "mrope_section": sections,
        "rotary_mode": chance.choice(["half", "interleave"]),
        "cache_mode": chance.choice(["default", "interleave"]) if rows == [3] else "default",
    }


def gather_sample(rows, columns):
    return {
        "key_cache": normal(columns, 16, 2, 8),
        "value_cache": normal(columns, 16, 2, 6),
        "block_tables": torch.randint(columns, (2, 3)).int(),
        "seq_lens": integers([rows - 2, 1]),
        "key": normal(rows, 2, 8),
        "value": normal(rows, 12),
    }


def draw_gather(chance):
    dtype, batch = chance.choice([draw_half(chance), int8]), chance.randint(1, 3)
    lengths, are_totals = draw_lengths(chance, batch, 30), chance.random() < 0.5
    offsets = [chance.randint(0, 31) for _ in lengths]
    table = draw_block_table(chance, [n + 16 for n in lengths])
    tokens = sum(lengths) + chance.choice([0, 2])
    return {
        "key_cache": draw_exactly(chance, random_values((9, 16, 2, 4), dtype)),
        "value_cache": draw_exactly(chance, random_values((9, 16, 2, 3), dtype)),
        "block_tables": draw_exactly(chance, table),
        "seq_lens": draw_exactly(
            chance, integers([0, *totals(lengths)] if are_totals else lengths)
        ),
        "key": draw_values(chance, [tokens, 2, 4], dtype, written=True),
        "value": draw_values(chance, [tokens, 6], dtype, written=True),
        "is_seq_lens_cumsum": are_totals,
    } | sometimes(chance, seq_offset=draw_exactly(chance, integers(offsets)))


def batch_sample(rows, columns):
    return {
        "input": normal(rows, 4, columns),
        "weight": normal(4, columns, 7),
        "perm_x1": [1, 0, 2],
    }


def draw_batches(chance):
    dtype, (m, k, n) = draw_float(chance), (chance.randint(1, 20) for _ in range(3))
    first, second = chance.choice([None, [0, 1, 2], [1, 0, 2]]), chance.choice([None, [0, 2, 1]])
    return {
        "input": draw_values(chance, [[4, m, k][i] for i in first or range(3)], dtype),
        "weight": draw_values(chance, [[4, k, n][i] for i in second or range(3)], dtype),
        "perm_x1": first,
        "perm_x2": second,
        "batch_split_factor": chance.integer(chance.choice([1, 2, 4])),
    } | sometimes(chance, perm_y=[1, 0, 2])


def add_sample(rows, columns):
    return {
        "x": normal(rows, 7),
        "weight": normal(rows, columns),
        "C": normal(7, columns, dtype=float32),
    }


def draw_add(chance):
    dtype, (m, k, n) = draw_half(chance), (chance.randint(1, 20) for _ in range(3))
    operands = {
        "x": draw_values(chance, [k, m], dtype),
        "weight": draw_values(chance, [k, n], dtype),
    }
    return operands | {"C": draw_values(chance, [m, n], float32, written=True)}


on_a2 = partial(fused, products=A2, checks_values=True)

OPINFOS = [
    on_a2(
        "npu_interleave_rope",
        interleave_sample,
        draw_interleave,
        {
            "561002.*head size 32": {"x": normal(2, 3, 5, 32)},
            "cos has shape": tables(1, 5),
            "not empty": {"x": normal(2, 0, 5, 64)},
        },
    ),
    on_a2(
        "npu_kv_rmsnorm_rope_cache",
        latent_sample,
        draw_latent,
        {
            "561002.*kv has shape": {"kv": normal(2, 1, 5, 512)},
            "k_cache has shape": {
                "k_cache": normal(24, 4, 1, 512),
                "ckv_cache": normal(24, 4, 1, 64),
            },
            "a slot is 96": {"index": torch.full((10,), 96)},
            "cache_mode is 'NZ'": {"cache_mode": "NZ"},
            "'PA_BLK_NZ' is not emulated": {"cache_mode": "PA_BLK_NZ"},
            "int8, which is not emulated": {"k_cache": torch.zeros(24, 4, 1, 64, dtype=int8)},
            "v is not emulated": {"v": normal(1)},
        },
        through=["_kv_rmsnorm_rope", "_write_latent_cache"],
    ),
    on_a2(
        "npu_mrope",
        mrope_sample,
        draw_mrope,
        {
            "'interleaved'": {"rotary_mode": "interleaved"},
            "add up to 8": {"mrope_section": [4, 2, 3]},
            "cache_mode": {"cache_mode": "other"},
            "query has rank 3": {"query": normal(5, 3, 20)},
            "DT_FLOAT": {"cos_sin_cache": normal(24, 16, dtype=float32)},
        },
    ),
    on_a2(
        "npu_gather_pa_kv_cache",
        gather_sample,
        draw_gather,
        {
            "have room for": {"seq_lens": integers([4, 2])},
            "seq_lens has shape": {"is_seq_lens_cumsum": True},
            "block_table holds 24": {"block_tables": integers([[0] * 3, [24] * 3])},
        },
        exact=True,
        through=["_gather_pa_kv_cache"],
    ),
    on_a2(
        "npu_transpose_batchmatmul",
        batch_sample,
        draw_batches,
        {
            "perm_y": {"perm_y": [0, 1, 2]},
            "perm_x2": {"perm_x2": [1, 0, 2]},
            "bias is given": {"bias": normal(7)},
            "divisor of B": {"batch_split_factor": 3},
            "scale is not emulated": {"scale": normal(7)},
            "at most 65535": {"weight": normal(1).expand(4, 24, 65536)},
        },
    ),
    on_a2(
        "_npu_matmul_add_fp32",
        add_sample,
        draw_add,
        {
            "LinearOperation.*C has shape": {"C": normal(24, 7, dtype=float32)},
            "DT_FLOAT16": {"C": normal(7, 24)},
        },
        through=["_matmul_add_fp32"],
    ),
]
