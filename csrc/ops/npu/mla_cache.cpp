// npu_kv_rmsnorm_rope_cache, which prepares and stores the two parts of an MLA key.

#include "ops/npu/cache.h"
#include "ops/npu/indices.h"
#include "ops/npu/mla_sizes.h"
#include "ops/npu/normalization.h"
#include "ops/npu/rotary.h"

namespace npu_emu {
namespace {

// The rotated last columns, and the normalized first ones.
TensorPair rope_and_latent(Call& call, const Tensor& kv, const Tensor& gamma, const Tensor& cos,
                           const Tensor& sin, double epsilon) {
  check_rank(call, "kv", kv, 4, 4);
  check_shape(call, "kv", kv, {kv.sym_size(0), 1, kv.sym_size(2), kLatentSize + kRopeSize});
  check_shape(call, "gamma", gamma, {kLatentSize});
  check_interleave_tables(call, kv, cos, sin);
  const Tensor rope = allocate_like(kv.slice(3, kLatentSize));
  const Tensor latent = allocate_like(kv.slice(3, 0, kLatentSize));
  if (!call.computes(rope)) return {rope, latent};
  rotate_interleaved_into(rope, kv.slice(3, kLatentSize), cos, sin);
  rms_norm_into(latent, kv.slice(3, 0, kLatentSize), gamma, epsilon);
  return {rope, latent};
}

// In 'Norm' each sequence is one block, and `index` counts within it.
void write_by_sequence(Call& call, const TensorPair& tokens, const TensorPair& caches,
                       const Tensor& index, const c10::SymInt& batches) {
  const auto& [k_cache, ckv_cache] = caches;
  const c10::SymInt length = k_cache.sym_size(2);
  check_shape(call, "k_cache", k_cache, {batches, 1, length, kRopeSize});
  check_shape(call, "ckv_cache", ckv_cache, {batches, 1, length, kLatentSize});
  std::vector<int64_t> slots = to_integers(index);
  for (int64_t i = 0, count = std::ssize(slots); i < count; ++i) {
    call.limit(kEveryProduct, slots[i] < k_cache.size(2), "index holds ", slots[i],
               ", expected one of the cache's ", length, " rows");
    if (slots[i] >= 0) slots[i] += i / (count / k_cache.size(0)) * k_cache.size(2);
  }
  write_tokens(call, std::get<0>(tokens), std::get<1>(tokens), k_cache.transpose(1, 2),
               ckv_cache.transpose(1, 2), index.is_meta() ? index : index_tensor(slots),
               CacheLayout::kPlain);
}

// In 'PA_NZ' a cache has the plain shape, but each block holds its elements in the tiled order.
void write_as_tiles(Call& call, const TensorPair& tokens, const TensorPair& caches,
                    const Tensor& index) {
  constexpr int64_t kTile = 16;
  const auto tiles_of = [](const Tensor& cache) {
    return cache.reshape_symint(
        {cache.sym_size(0), cache.sym_size(3) / kTile, cache.sym_size(1), kTile});
  };
  const auto& [k_cache, ckv_cache] = caches;
  const Tensor k_tiles = tiles_of(k_cache);
  const Tensor ckv_tiles = tiles_of(ckv_cache);
  write_tokens(call, std::get<0>(tokens), std::get<1>(tokens), k_tiles, ckv_tiles, index,
               CacheLayout::kTiled);
  for (const auto& [cache, tiles] :
       {TensorPair(k_cache, k_tiles), TensorPair(ckv_cache, ckv_tiles)}) {
    if (!cache.is_meta() && !tiles.is_alias_of(cache)) cache.copy_(tiles.view_as(cache));
  }
}

void write_latent(Call& call, const Tensor& k, const Tensor& c, const Tensor& k_cache,
                  const Tensor& ckv_cache, const Tensor& index, std::string_view mode) {
  call.emulate_only_if(kEveryProduct, mode != "PA_BLK_BNSD" && mode != "PA_BLK_NZ", "cache_mode '",
                       mode, "' is not emulated");
  call.require(mode == "Norm" || mode == "PA" || mode == "PA_BNSD" || mode == "PA_NZ",
               "cache_mode is '", mode, "', expected 'Norm', 'PA', 'PA_BNSD' or 'PA_NZ'");
  check_rank(call, "k_cache", k_cache, 4, 4);
  const c10::SymInt count = k.sym_size(0) * k.sym_size(2);
  call.require(may_equal(index.sym_numel(), count), "index has shape ", index.sym_sizes(),
               ", expected ", count, " elements");
  const TensorPair tokens{k.transpose(1, 2).flatten(0, 1), c.transpose(1, 2).flatten(0, 1)};
  if (mode == "Norm")
    return write_by_sequence(call, tokens, {k_cache, ckv_cache}, index.flatten(), k.sym_size(0));
  check_shape(call, "k_cache", k_cache, {k_cache.sym_size(0), k_cache.sym_size(1), 1, kRopeSize});
  check_shape(call, "ckv_cache", ckv_cache,
              {k_cache.sym_size(0), k_cache.sym_size(1), 1, kLatentSize});
  check_writable(call, "k_cache", k_cache);
  check_writable(call, "ckv_cache", ckv_cache);
  if (mode == "PA_NZ") return write_as_tiles(call, tokens, {k_cache, ckv_cache}, index.flatten());
  write_tokens(call, std::get<0>(tokens), std::get<1>(tokens), k_cache, ckv_cache, index.flatten(),
               CacheLayout::kPlain);
}

std::tuple<Tensor, Tensor, Tensor, Tensor> kv_rmsnorm_rope_cache(Call& call,
                                                                 const NamedArguments& given) {
  static const Operator prepare("_kv_rmsnorm_rope");
  static const Operator write("_write_latent_cache");
  call.conclude();
  const Tensor& k_cache = given.tensor("k_cache");
  const Tensor& ckv_cache = given.tensor("ckv_cache");
  const auto [k, c] = prepare.call<TensorPair>(given["kv"], given["gamma"], given["cos"],
                                               given["sin"], given["epsilon"]);
  update_caches(write, k, c, k_cache, ckv_cache, {given["index"], given["cache_mode"]});
  if (given.flag("is_output_kv") && given.text("cache_mode") != "Norm")
    return {k_cache, ckv_cache, k, c};
  const Unjudged part;
  return {k_cache, ckv_cache, k.new_zeros_symint(k.sym_sizes()), c.new_zeros_symint(c.sym_sizes())};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr std::string_view kByParts =
      "Call npu_rms_norm and npu_rotary_mul, and write the caches by index";
  define(m, declare<rope_and_latent>(
                "_kv_rmsnorm_rope(Tensor kv, Tensor gamma, Tensor cos, Tensor sin, "
                "float epsilon) -> (Tensor, Tensor)")
                .device_call("aclnnKvRmsNormRopeCache", kTilingError)
                .accepts(kA2, {{"kv", kF16 | kBF16},
                               {"gamma", same_as("kv")},
                               {"cos", same_as("kv")},
                               {"sin", same_as("kv")}})
                .advises_if_lacking(kByParts)
                .reported_as("npu_kv_rmsnorm_rope_cache"));

  define(m, declare<write_latent>(
                "_write_latent_cache(Tensor k, Tensor c, Tensor(a!) k_cache, Tensor(b!) ckv_cache, "
                "Tensor index, str cache_mode) -> ()")
                .device_call("aclnnKvRmsNormRopeCache", kTilingError)
                .accepts(kA2, {{"k", kF16 | kBF16},
                               {"k_cache", same_as("k")},
                               {"ckv_cache", same_as("k")},
                               {"index", kI64}})
                .advises_if_lacking(kByParts)
                .does_not_emulate(kA2, {{"k_cache", kI8}})
                .does_not_emulate(kA2, {{"ckv_cache", kI8}})
                .reported_as("npu_kv_rmsnorm_rope_cache")
                .gradient(Gradient::kNone));

  define(
      m,
      declare<kv_rmsnorm_rope_cache>(
          "npu_kv_rmsnorm_rope_cache(Tensor kv, Tensor gamma, Tensor cos, Tensor sin, "
          "Tensor index, Tensor(a!) k_cache, Tensor(b!) ckv_cache, *, Tensor? k_rope_scale=None, "
          "Tensor? c_kv_scale=None, Tensor? k_rope_offset=None, Tensor? c_kv_offset=None, "
          "Tensor? v=None, float epsilon=1e-05, str cache_mode='Norm', "
          "bool is_output_kv=False) -> (Tensor(a!), Tensor(b!), Tensor, Tensor)")
          .does_not_emulate({"k_rope_scale", "c_kv_scale", "k_rope_offset", "c_kv_offset", "v"})
          .composite()
          .in_torch_npu(
              "Rotate the last 64 columns of ``kv`` and normalize the others, and write both to "
              "their caches. Return ``k_cache, ckv_cache, k, c``."));
}

}  // namespace npu_emu
