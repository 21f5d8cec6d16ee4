// Paged caches of keys and values. Whatever its layout, a cache is seen as its rows:
// [blocks, block_size, ...], where the rest flattens to one token's heads.
#pragma once

#include "ops/npu/fused.h"

namespace npu_emu {

// The heads of one token.
struct TokenShape {
  c10::SymInt heads;
  c10::SymInt head_size;
};

enum class CacheLayout : uint8_t {
  kPlain,   // [blocks, block_size, Nkv, D]
  kTiled,   // [blocks, Nkv * D / c, block_size, c], perhaps with Nkv split off
  kEither,  // told apart by shape, and else by format
};

Tensor checked_rows(Call& call, const char* name, const Tensor& cache, CacheLayout layout,
                    const TokenShape& token);

// For a cache of rank 4 or more whose last axis but one runs through a block.
inline Tensor rows_of_tiled(const Tensor& cache) {
  return cache.movedim(-2, 1);
}

void check_same_blocks(Call& call, const Tensor& key_rows, const Tensor& value_rows);

// `table` names the blocks of sequences of these lengths, which are not negative.
void check_block_table(Call& call, const Tensor& table, const Tensor& rows,
                       at::IntArrayRef lengths);

// The first `length` tokens in these blocks, as [length, Nkv * D].
Tensor gather_tokens(const Tensor& rows, const Tensor& blocks, int64_t length);

// Ends a body. Each token of [T, Nkv, D] goes to its slot of both caches, in order.
void write_tokens(Call& call, const Tensor& key, const Tensor& value, const Tensor& key_cache,
                  const Tensor& value_cache, const Tensor& slots, CacheLayout layout);

// For a composite. `write` takes these four tensors and then the options, and writes the caches.
void update_caches(const Operator& write, const Tensor& key, const Tensor& value,
                   const Tensor& key_cache, const Tensor& value_cache, const Stack& options);

}  // namespace npu_emu
