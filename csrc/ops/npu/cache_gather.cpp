// npu_gather_pa_kv_cache, which undoes the cache writers.
#include <c10/util/accumulate.h>

#include <numeric>

#include "dispatch/in_place.h"
#include "ops/npu/cache.h"
#include "ops/npu/indices.h"
#include "ops/support/formats.h"

namespace npu_emu {
namespace {

Tensor rows_for(Call& call, const char* name, const Tensor& cache, bool is_tiled,
                const Tensor& tokens) {
  check_rank(call, name, cache, 4, 4);
  check_rank(call, "key or value", tokens, 2, 3);
  check_writable(call, "key or value", tokens);
  Tensor rows = is_tiled ? rows_of_tiled(cache) : cache;
  const c10::SymInt width = c10::multiply_integers(tokens.sym_sizes().slice(1));
  call.require(may_equal(rows.sym_size(2) * rows.sym_size(3), width), name, " has shape ",
               cache.sym_sizes(), ", expected ", width, " elements for each token");
  return rows;
}

std::vector<int64_t> plain_lengths(Call& call, const Tensor& given, bool are_totals) {
  std::vector<int64_t> lengths = to_integers(given);
  if (are_totals && !lengths.empty()) {
    call.limit(kEveryProduct, lengths[0] == 0, "seq_lens starts with ", lengths[0],
               ", expected running totals from 0");
    std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
    lengths.erase(lengths.begin());
  }
  return lengths;
}

// Copies of `key` and `value`, with the gathered tokens in their first rows.
TensorPair gather_sequences(Call& call, const NamedArguments& given) {
  const Tensor& table = given.tensor("block_tables");
  const Tensor& key = given.tensor("key");
  const Tensor& value = given.tensor("value");
  const OptionalTensor offsets = given.optional("seq_offset");
  const bool are_totals = given.flag("is_seq_lens_cumsum");
  const bool is_tiled = is_fractal_nz(given.tensor("key_cache"));
  const Tensor key_rows = rows_for(call, "key_cache", given.tensor("key_cache"), is_tiled, key);
  const Tensor value_rows =
      rows_for(call, "value_cache", given.tensor("value_cache"), is_tiled, value);
  check_same_blocks(call, key_rows, value_rows);
  check_rank(call, "block_tables", table, 2, 2);
  check_shape(call, "seq_lens", given.tensor("seq_lens"),
              {table.sym_size(0) + (are_totals ? 1 : 0)});
  if (offsets) check_shape(call, "seq_offset", *offsets, {table.sym_size(0)});

  const std::vector<int64_t> lengths = plain_lengths(call, given.tensor("seq_lens"), are_totals);
  const std::vector<int64_t> skipped =
      offsets ? to_integers(*offsets) : std::vector<int64_t>(lengths.size());
  std::vector<Tensor> blocks;
  for (int64_t i = 0, total = 0; i < std::ssize(lengths); total += lengths[i++]) {
    const int64_t room = std::min(key.size(0), value.size(0)) - total;
    call.limit(kEveryProduct, 0 <= lengths[i] && lengths[i] <= room && skipped[i] >= 0,
               "a sequence has ", lengths[i], " tokens after ", skipped[i],
               ", expected at most the ", room, " that key and value have room for");
    blocks.push_back(table[i].slice(0, skipped[i] / std::max<int64_t>(key_rows.size(1), 1)));
    check_block_table(call, blocks.back().unsqueeze(0), key_rows, lengths[i]);
  }
  const TensorPair out{allocate_like(key), allocate_like(value)};
  call.conclude();
  const auto fill = [&](const Tensor& result, const Tensor& before, const Tensor& rows) {
    if (!result.is_meta()) result.copy_(before);
    for (int64_t i = 0, total = 0; i < std::ssize(lengths); total += lengths[i++])
      result.flatten(1)
          .narrow(0, total, lengths[i])
          .copy_(gather_tokens(rows, blocks[i], lengths[i]));
  };
  fill(std::get<0>(out), key, key_rows);
  fill(std::get<1>(out), value, value_rows);
  return out;
}

void gather_pa_kv_cache(Call& call, const NamedArguments& given) {
  static const Operator gather("_gather_pa_kv_cache");
  call.conclude();
  Stack stack = given.values().vec();
  gather.dispatch(stack);
  store_both(given.tensor("key"), given.tensor("value"),
             {stack[0].toTensor(), stack[1].toTensor()});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  const std::string before =
      "(Tensor key_cache, Tensor value_cache, Tensor block_tables, Tensor seq_lens, ";
  const std::string after = ", *, Tensor? seq_offset=None, bool is_seq_lens_cumsum=False) -> ";
  define(m, declare<gather_sequences>("_gather_pa_kv_cache" + before + "Tensor key, Tensor value" +
                                      after + "(Tensor, Tensor)")
                .device_call("aclnnGatherPaKvCache")
                .accepts(kA2, {{"key_cache", kF16 | kBF16 | kI8},
                               {"value_cache", same_as("key_cache")},
                               {"block_tables", kI32},
                               {"seq_lens", kI32},
                               {"key", same_as("key_cache")},
                               {"value", same_as("key_cache")},
                               {"seq_offset", kI32 | kNone}})
                .advises_if_lacking("Read the rows by index, as in cache.flatten(0, 1)[slots]")
                .reported_as("npu_gather_pa_kv_cache"));

  define(
      m,
      declare<gather_pa_kv_cache>("npu_gather_pa_kv_cache" + before +
                                  "Tensor(a!) key, Tensor(b!) value" + after + "()")
          .composite()
          .in_torch_npu(
              "Copy the first tokens of each sequence, end to end, into ``key`` and ``value``."));
}

}  // namespace npu_emu
