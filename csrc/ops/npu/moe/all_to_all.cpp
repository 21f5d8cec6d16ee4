// The grouped matmuls that are fused with an all-to-all. Each is a composite. It first calls a
// private operator, which judges the call and returns what this rank sends.
#include <c10/util/accumulate.h>

#include <numeric>

#include "ops/npu/indices.h"
#include "ops/npu/moe/groups.h"
#include "ops/support/few_rows.h"
#include "ops/support/process_groups.h"

namespace npu_emu::moe {
namespace {

// Numbers of rows. The count for one expert of one peer is at index peer * experts + expert.
using Counts = std::vector<int64_t>;

Tensor as_multiplied(const Tensor& weight, bool is_transposed) {
  return is_transposed ? weight.mT() : weight;
}

void check_exchange(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("gmm_x");
  const int64_t ranks = given.integer("ep_world_size");
  check_rank(call, "gmm_x", x, 2, 2);
  check_rank(call, "gmm_weight", given.tensor("gmm_weight"), 3, 3);
  const Tensor weight = as_multiplied(given.tensor("gmm_weight"), given.flag("trans_gmm_weight"));
  call.require(may_equal(weight.sym_size(1), x.sym_size(1)),
               "gmm_weight has K = ", weight.sym_size(1), ", expected ", x.sym_size(1));
  call.require(ranks == 8 || ranks == 16 || ranks == 32 || ranks == 64 || ranks == 128,
               "ep_world_size is ", ranks, ", expected 8, 16, 32, 64 or 128");
  for (const char* name : {"send_counts", "recv_counts"}) {
    const Counts counts = given[name].toIntVector();
    call.require(may_equal(weight.sym_size(0) * ranks, std::ssize(counts)) &&
                     std::all_of(counts.begin(), counts.end(),
                                 [](int64_t size) { return 0 <= size && size <= INT32_MAX; }),
                 name, " must have a size for each expert of each rank");
  }
  const int64_t sent = c10::sum_integers(given["send_counts"].toIntVector());
  call.require(may_equal(x.sym_size(0), sent), "gmm_x has ", x.sym_size(0),
               " rows, expected the sum of send_counts, ", sent);
  const OptionalTensor shared_x = given.optional("mm_x");
  const OptionalTensor shared_weight = given.optional("mm_weight");
  call.require(shared_x.has_value() == shared_weight.has_value(),
               "mm_x and mm_weight must come together");
  if (!shared_x || !shared_weight) return;
  check_rank(call, "mm_x", *shared_x, 2, 2);
  check_rank(call, "mm_weight", *shared_weight, 2, 2);
  const c10::SymInt depth =
      as_multiplied(*shared_weight, given.flag("trans_mm_weight")).sym_size(0);
  call.require(may_equal(depth, shared_x->sym_size(1)), "mm_weight has K = ", depth, ", expected ",
               shared_x->sym_size(1));
}

Counts rows_of_each_peer(const Counts& counts, int64_t ranks) {
  Counts rows(ranks);
  for (size_t i = 0; i < counts.size(); ++i) rows[i * ranks / counts.size()] += counts[i];
  return rows;
}

// Reorders rows that are grouped by peer, so that they are sorted by expert and then by peer.
struct ByExpert {
  ByExpert(const Counts& counts, int64_t experts) {
    Counts starts(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), int64_t{0});
    std::vector<int64_t> rows;
    for (int64_t expert = 0; expert < experts; ++expert) {
      const int64_t first = std::ssize(rows);
      for (size_t i = expert; i < counts.size(); i += experts) {
        for (int64_t row = 0; row < counts[i]; ++row) rows.push_back(starts[i] + row);
      }
      groups.push_back({expert, first, std::ssize(rows) - first});
    }
    places = index_tensor(rows);
  }

  Tensor multiply(const Tensor& sorted, const Tensor& weight) const {
    Tensor out = allocate({sorted.size(0), weight.size(2)}, sorted.scalar_type(), at::kCPU);
    for (const Group& group : groups) {
      if (group.size > 0)
        group.of(out).copy_(matmul_in_float32(group.of(sorted), weight[group.expert]));
    }
    return out;
  }

  std::vector<Group> groups;
  Tensor places;  // for each sorted row, its index among the rows grouped by peer
};

Tensor rows_to_dispatch(Call& call, const NamedArguments& given) {
  check_exchange(call, given);
  Tensor rows = allocate_like(given.tensor("gmm_x"));
  return call.computes(rows) ? rows.copy_(given.tensor("gmm_x")) : rows;
}

// The matmul's result, and the sorted rows.
TensorPair multiply_arrived(Call& call, const Tensor& arrived, const Tensor& weight,
                            at::IntArrayRef counts) {
  check_rank(call, "weight", weight, 3, 3);
  check_shape(call, "arrived", arrived, {c10::sum_integers(counts), weight.sym_size(1)});
  call.conclude();
  if (arrived.is_meta())
    return {arrived.new_empty_symint({arrived.sym_size(0), weight.sym_size(2)}),
            allocate_like(arrived)};
  const ByExpert order(counts.vec(), weight.size(0));
  const Tensor sorted = arrived.index_select(0, order.places);
  return {order.multiply(sorted, weight), sorted};
}

Tensor products_to_return(Call& call, const NamedArguments& given) {
  check_exchange(call, given);
  const Tensor& x = given.tensor("gmm_x");
  const Tensor weight = as_multiplied(given.tensor("gmm_weight"), given.flag("trans_gmm_weight"));
  Tensor out = allocate({x.sym_size(0), weight.sym_size(2)}, x.scalar_type(), x.device());
  if (!call.computes(out)) return out;
  const ByExpert order(given["send_counts"].toIntVector(), weight.size(0));
  return out.index_copy_(0, order.places, order.multiply(x, weight));
}

// Has `judged` prepare this rank's rows, and returns those that arrive.
Tensor exchange(Call& call, const Operator& judged, const NamedArguments& given) {
  const int64_t size = given.integer("ep_world_size");
  const Ranks ranks(call, given.text("hcom"), size);
  call.conclude();
  const Tensor sent = judged.call(given["gmm_x"], given["gmm_weight"], size, given["send_counts"],
                                  given["recv_counts"], given["mm_x"], given["mm_weight"],
                                  given["trans_gmm_weight"], given["trans_mm_weight"]);
  return ranks.all_to_all(sent, rows_of_each_peer(given["send_counts"].toIntVector(), size),
                          rows_of_each_peer(given["recv_counts"].toIntVector(), size));
}

// Returns an undefined tensor if mm_x is None.
Tensor product_of_shared_expert(const NamedArguments& given) {
  static const Operator multiply("_local_product");
  if (given["mm_x"].isNone()) return {};
  const Unjudged parts;
  const Tensor& x = given.tensor("mm_x");
  const c10::IValue none;
  return multiply
      .call(x, as_multiplied(given.tensor("mm_weight"), given.flag("trans_mm_weight")), none, none,
            none)
      .to(x.scalar_type());
}

TensorTriple alltoallv_gmm(Call& call, const NamedArguments& given) {
  static const Operator judged("_alltoallv_gmm_rows");
  static const Operator multiply("_multiply_arrived");
  const Tensor arrived = exchange(call, judged, given);
  const Unjudged parts;
  const auto [product, sorted] = multiply.call<TensorPair>(
      arrived, as_multiplied(given.tensor("gmm_weight"), given.flag("trans_gmm_weight")),
      given["recv_counts"]);
  return {product, product_of_shared_expert(given),
          given.flag("permute_out_flag") ? sorted : Tensor()};
}

TensorPair gmm_alltoallv(Call& call, const NamedArguments& given) {
  static const Operator judged("_gmm_alltoallv_products");
  const Tensor returned = exchange(call, judged, given);
  return {returned, product_of_shared_expert(given)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  const std::string of_judged =
      "(Tensor gmm_x, Tensor gmm_weight, int ep_world_size, int[] send_counts, int[] recv_counts, "
      "Tensor? mm_x, Tensor? mm_weight, bool trans_gmm_weight, bool trans_mm_weight) -> Tensor";
  const std::string of_public =
      "(Tensor gmm_x, Tensor gmm_weight, str hcom, int ep_world_size, int[] send_counts, "
      "int[] recv_counts, *, Tensor? send_counts_tensor=None, Tensor? recv_counts_tensor=None, "
      "Tensor? mm_x=None, Tensor? mm_weight=None, bool trans_gmm_weight=False, "
      "bool trans_mm_weight=False, ";
  define(m, declare<rows_to_dispatch>("_alltoallv_gmm_rows" + of_judged)
                .device_call("aclnnAlltoAllvGroupedMatMul")
                .accepts(products_with(Capability::kAllToAllMatmul),
                         {{"gmm_x", kF16 | kBF16},
                          {"gmm_weight", same_as("gmm_x")},
                          {"mm_x", same_as("gmm_x") | kNone},
                          {"mm_weight", same_as("gmm_x") | kNone}})
                .advises_if_lacking("Call all_to_all_single and npu_grouped_matmul")
                .reported_as("npu_alltoallv_gmm"));

  define(m,
         declare<multiply_arrived>(
             "_multiply_arrived(Tensor arrived, Tensor weight, int[] counts) -> (Tensor, Tensor)")
             .reported_as("npu_alltoallv_gmm"));

  define(
      m,
      declare<alltoallv_gmm>(
          "npu_alltoallv_gmm" + of_public +
          "bool permute_out_flag=False, str? comm_mode=None) -> (Tensor, Tensor, Tensor)")
          .does_not_emulate({"send_counts_tensor", "recv_counts_tensor", "comm_mode"})
          .composite()
          .in_torch_npu(
              "Send each row to its expert's rank, sort what arrives by expert, and multiply it. "
              "Return ``y, mm_y, rows``."));

  define(m, declare<products_to_return>("_gmm_alltoallv_products" + of_judged)
                .follows("_alltoallv_gmm_rows")
                .device_call("aclnnGroupedMatMulAlltoAllv")
                .reported_as("npu_gmm_alltoallv"));

  define(m, declare<gmm_alltoallv>("npu_gmm_alltoallv" + of_public +
                                   "str? comm_mode=None) -> (Tensor, Tensor)")
                .does_not_emulate({"send_counts_tensor", "recv_counts_tensor", "comm_mode"})
                .composite()
                .in_torch_npu("Multiply rows that are sorted by expert, and return each to its "
                              "rank. Return ``y, mm_y``."));
}

}  // namespace npu_emu::moe
