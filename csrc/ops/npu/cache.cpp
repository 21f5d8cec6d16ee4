#include "ops/npu/cache.h"

#include <unordered_set>

#include "dispatch/in_place.h"
#include "kernels/job.h"
#include "ops/npu/indices.h"
#include "ops/support/formats.h"

namespace npu_emu {
namespace {

constexpr int64_t kTileBytes = 32;

bool fits_plain(const Tensor& cache, const TokenShape& token) {
  return cache.dim() == 4 && may_equal(cache.sym_size(2), token.heads) &&
         may_equal(cache.sym_size(3), token.head_size);
}

bool fits_tiled(const Tensor& cache, const TokenShape& token) {
  if (cache.dim() != 4 && cache.dim() != 5) return false;
  const c10::SymInt tiles =
      cache.dim() == 4 ? cache.sym_size(1) : cache.sym_size(1) * cache.sym_size(2);
  return may_equal(cache.sym_size(-1) * cache.element_size(), kTileBytes) &&
         may_equal(tiles * cache.sym_size(-1), token.heads * token.head_size);
}

}  // namespace

Tensor checked_rows(Call& call, const char* name, const Tensor& cache, CacheLayout layout,
                    const TokenShape& token) {
  const bool plain = layout != CacheLayout::kTiled && fits_plain(cache, token);
  const bool tiled = layout != CacheLayout::kPlain && fits_tiled(cache, token);
  call.require(plain || tiled, name, " has shape ", cache.sym_sizes(), ", expected ",
               layout == CacheLayout::kTiled ? "" : "[blocks, block_size, Nkv, D]",
               layout == CacheLayout::kEither ? " or " : "",
               layout == CacheLayout::kPlain
                   ? ""
                   : "[blocks, Nkv * D / c, block_size, c] with c elements in 32 bytes",
               ", for Nkv = ", token.heads, " and D = ", token.head_size);
  return tiled && (!plain || is_fractal_nz(cache)) ? rows_of_tiled(cache) : cache;
}

void check_same_blocks(Call& call, const Tensor& key_rows, const Tensor& value_rows) {
  call.require(may_equal(key_rows.sym_size(0), value_rows.sym_size(0)) &&
                   may_equal(key_rows.sym_size(1), value_rows.sym_size(1)),
               "value_cache has shape ", value_rows.sym_sizes(),
               ", expected the blocks of key_cache, ", key_rows.sym_sizes());
}

void check_block_table(Call& call, const Tensor& table, const Tensor& rows,
                       at::IntArrayRef lengths) {
  check_rank(call, "block_table", table, 2, 2);
  call.require(may_hold(rows.sym_size(1).sym_gt(0)),
               "the cache has empty blocks, expected a block_size above 0");
  const auto sequences = static_cast<int64_t>(lengths.size());
  call.require(table.size(0) >= sequences, "block_table has ", table.size(0), " rows, expected ",
               sequences);
  const std::vector<int64_t> blocks = to_integers(table);
  for (int64_t i = 0; i < sequences; ++i) {
    const int64_t used = kernels::divide_rounding_up(lengths[i], rows.size(1));
    call.limit(kEveryProduct, used <= table.size(1), "a sequence has ", lengths[i],
               " keys, expected at most the ", table.size(1) * rows.size(1),
               " that block_table has room for");
    for (const int64_t block : at::IntArrayRef(blocks).slice(i * table.size(1), used)) {
      call.limit(kEveryProduct, 0 <= block && block < rows.size(0), "block_table holds ", block,
                 ", expected one of the cache's ", rows.size(0), " blocks");
    }
  }
}

Tensor gather_tokens(const Tensor& rows, const Tensor& blocks, int64_t length) {
  const Tensor used = blocks.slice(0, 0, kernels::divide_rounding_up(length, rows.size(1)));
  return rows.index({used}).flatten(2).flatten(0, 1).slice(0, 0, length);
}

namespace {

// A later token overwrites an earlier one in its slot, and a negative slot takes no token.
Tensor last_token_of_each_slot(const std::vector<int64_t>& slots) {
  std::vector<int64_t> tokens;
  std::unordered_set<int64_t> taken;
  for (auto token = static_cast<int64_t>(slots.size()); token-- > 0;) {
    if (slots[token] >= 0 && taken.insert(slots[token]).second) tokens.push_back(token);
  }
  return index_tensor(tokens);
}

}  // namespace

void write_tokens(Call& call, const Tensor& key, const Tensor& value, const Tensor& key_cache,
                  const Tensor& value_cache, const Tensor& slots, CacheLayout layout) {
  check_rank(call, "key", key, 3, 3);
  check_rank(call, "value", value, 3, 3);
  check_shape(call, "value", value, {key.sym_size(0), key.sym_size(1), value.sym_size(2)});
  check_shape(call, "the slots", slots, {key.sym_size(0)});
  const Tensor key_rows =
      checked_rows(call, "key_cache", key_cache, layout, {key.sym_size(1), key.sym_size(2)});
  const Tensor value_rows =
      checked_rows(call, "value_cache", value_cache, layout, {key.sym_size(1), value.sym_size(2)});
  check_same_blocks(call, key_rows, value_rows);
  check_writable(call, "key_cache", key_cache);
  check_writable(call, "value_cache", value_cache);
  const std::vector<int64_t> places = to_integers(slots);
  for (const int64_t slot : places) {
    const int64_t room = key_rows.size(0) * key_rows.size(1);
    call.limit(kEveryProduct, slot < room, "a slot is ", slot, ", expected one of the cache's ",
               room);
  }
  if (!call.computes(key_cache)) return;
  const Tensor tokens = last_token_of_each_slot(places);
  const Tensor chosen = slots.index_select(0, tokens).to(at::kLong);
  const int64_t block_size = std::max<int64_t>(key_rows.size(1), 1);
  const c10::List<OptionalTensor> rows{chosen.floor_divide(block_size),
                                       chosen.remainder(block_size)};
  const auto shaped_for = [&](const Tensor& cache, const Tensor& all) {
    c10::DimVector shape(cache.sizes().slice(1));
    shape[0] = tokens.size(0);
    return all.index_select(0, tokens).reshape(shape);
  };
  // Both are copied before either is written, since they may be views of a cache.
  const Tensor keys = shaped_for(key_rows, key);
  const Tensor values = shaped_for(value_rows, value);
  key_rows.index_put_(rows, keys);
  value_rows.index_put_(rows, values);
}

namespace {

// Links the written copy of a cache to its inputs in autograd's graph, so that backward raises.
Tensor written_cache(const Tensor& written, const Tensor& /*cache*/, const Tensor& /*tokens*/) {
  return written.clone();
}

const Operator kWrittenCache("_written_cache");

}  // namespace

void update_caches(const Operator& write, const Tensor& key, const Tensor& value,
                   const Tensor& key_cache, const Tensor& value_cache, const Stack& options) {
  const auto write_to = [&](const Tensor& keys, const Tensor& values) {
    Stack stack{key, value, keys, values};
    stack.insert(stack.end(), options.begin(), options.end());
    write.dispatch(stack);
  };
  if (needs_gradient(key_cache) || needs_gradient(value_cache)) {
    const auto copy_of = [](const Tensor& cache) {
      const Unjudged part;
      return keeping_format(cache.detach().clone(), cache);
    };
    const Tensor keys = copy_of(key_cache);
    const Tensor values = copy_of(value_cache);
    write_to(keys, values);
    const Tensor tied_values = kWrittenCache.call(values, value_cache, value);
    check_may_store(value_cache, tied_values);
    store_in(key_cache, kWrittenCache.call(keys, key_cache, key));
    store_in(value_cache, tied_values);
    return;
  }
  update(key_cache, [&](const Tensor& keys) {
    update(value_cache, [&](const Tensor& values) { write_to(keys, values); });
  });
}

namespace {

void scatter(Call& call, const Tensor& key, const Tensor& value, const Tensor& key_cache,
             const Tensor& value_cache, const Tensor& slots, std::string_view mode) {
  call.require(mode == "Norm" || mode == "PA_NZ", "cache_mode is '", mode,
               "', expected 'Norm' or 'PA_NZ'");
  write_tokens(call, key, value, key_cache, value_cache, slots,
               mode == "Norm" ? CacheLayout::kPlain : CacheLayout::kTiled);
}

const Operator kScatter("_scatter_pa_kv_cache");

void scatter_pa_kv_cache(const Tensor& key, const Tensor& value, const Tensor& key_cache,
                         const Tensor& value_cache, const Tensor& slots,
                         std::optional<std::string_view> mode) {
  update_caches(kScatter, key, value, key_cache, value_cache, {slots, mode.value_or("Norm")});
}

void write_either(Call& call, const Tensor& key, const Tensor& value, const Tensor& key_cache,
                  const Tensor& value_cache, const Tensor& slots) {
  write_tokens(call, key, value, key_cache, value_cache, slots, CacheLayout::kEither);
}

const Operator kWriteEither("_reshape_and_cache");

void reshape_and_cache(const Tensor& key, const Tensor& value, const Tensor& key_cache,
                       const Tensor& value_cache, const Tensor& slots) {
  update_caches(kWriteEither, key, value, key_cache, value_cache, {slots});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr std::string_view kWriteByIndex =
      "Write the rows by index, as in cache.flatten(0, 1)[slots] = key";
  define(m, declare<written_cache>(
                "_written_cache(Tensor written, Tensor cache, Tensor tokens) -> Tensor")
                .reported_as("a cache writer"));

  define(m, declare<scatter>("_scatter_pa_kv_cache(Tensor key, Tensor value, Tensor(a!) key_cache, "
                             "Tensor(b!) value_cache, Tensor slot_mapping, str cache_mode) -> ()")
                .device_call("aclnnScatterPaKvCache")
                .accepts(kA2, {{"key", kFloats | kI8},
                               {"value", same_as("key")},
                               {"key_cache", same_as("key")},
                               {"value_cache", same_as("key")},
                               {"slot_mapping", kI32 | kI64}})
                .advises_if_lacking(kWriteByIndex)
                .reported_as("npu_scatter_pa_kv_cache")
                .gradient(Gradient::kNone));

  define(
      m,
      declare<scatter_pa_kv_cache>(
          "npu_scatter_pa_kv_cache(Tensor key, Tensor value, Tensor(a!) key_cache, "
          "Tensor(b!) value_cache, Tensor slot_mapping, *, Tensor? compress_lens=None, "
          "Tensor? compress_seq_offsets=None, Tensor? seq_lens=None, "
          "str? cache_mode='PA_NZ') -> ()")
          .does_not_emulate({"compress_lens", "compress_seq_offsets", "seq_lens"})
          .composite()
          .in_torch_npu(
              "Copy each token to its slot, unless that is negative. The caches are tiled, unless "
              "``cache_mode`` is 'Norm'."));

  define(m,
         declare<write_either>("_reshape_and_cache(Tensor key, Tensor value, Tensor(a!) key_cache, "
                               "Tensor(b!) value_cache, Tensor slot_indices) -> ()")
             .device_call("ReshapeCacheOperation")
             .accepts(kA2 | k310P, {{"key", kFloats | kI8},
                                    {"value", same_as("key")},
                                    {"key_cache", same_as("key")},
                                    {"value_cache", same_as("key")},
                                    {"slot_indices", kI32}})
             .advises_if_lacking(kWriteByIndex)
             .bfloat16_only_on_cards_that_have_it()
             .reported_as("_npu_reshape_and_cache")
             .gradient(Gradient::kNone));

  define(m,
         declare<reshape_and_cache>(
             "_npu_reshape_and_cache(Tensor key, Tensor value, Tensor(a!) key_cache, "
             "Tensor(b!) value_cache, Tensor slot_indices) -> ()")
             .composite()
             .in_atb()
             .in_torch_npu(
                 "Copy each token to its slot of plain or tiled caches, unless that is negative."));
}

}  // namespace npu_emu
