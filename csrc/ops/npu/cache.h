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
  kEither,  // the shape decides, or the format if the shape fits both
};

Tensor checked_rows(Call& call, const char* name, const Tensor& cache, CacheLayout layout,
                    const TokenShape& token);

// The rows of a cache of rank 4 or more, whose axis -2 is block_size.
inline Tensor rows_of_tiled(const Tensor& cache) {
  return cache.movedim(-2, 1);
}

void check_same_blocks(Call& call, const Tensor& key_rows, const Tensor& value_rows);

// `table` names the blocks of sequences of these lengths, which are not negative.
void check_block_table(Call& call, const Tensor& table, const Tensor& rows,
                       at::IntArrayRef lengths);

// The first `length` tokens in these blocks, as [length, Nkv * D].
Tensor gather_tokens(const Tensor& rows, const Tensor& blocks, int64_t length);

// Writes each token of [T, Nkv, D] to its slot in both caches, in order. It calls `call.computes`,
// so a body must make all of its own checks first.
void write_tokens(Call& call, const Tensor& key, const Tensor& value, const Tensor& key_cache,
                  const Tensor& value_cache, const Tensor& slots, CacheLayout layout);

// For a composite. `write` takes these four tensors and then the options, and writes the caches.
void update_caches(const Operator& write, const Tensor& key, const Tensor& value,
                   const Tensor& key_cache, const Tensor& value_cache, const Stack& options);

}  // namespace npu_emu
