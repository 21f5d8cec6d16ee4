#include "device/recipes/attention.h"

#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>
#include <ATen/ops/_scaled_dot_product_attention_math.h>

#include <cmath>

#include "device/bridge/conditions.h"
#include "device/bridge/registration.h"
#include "ops/support/checks.h"

namespace npu_emu::device {
namespace {

constexpr int64_t kLargestFusedHead = 512;
constexpr int64_t kMostFusedHeads = 2048;
constexpr int64_t kHeads = -3;

struct Attention {
  explicit Attention(const Boxed& call)
      : query(call[0].toTensor()),
        key(call[1].toTensor()),
        value(call[2].toTensor()),
        mask(call.named("attn_mask").toOptional<Tensor>().value_or(Tensor())),
        dropout(call.named("dropout_p").toDouble()),
        is_causal(call.named("is_causal").toBool()) {}

  // A malformed call is left to torch, which raises its own error.
  bool is_well_formed() const {
    return key.dtype() == query.dtype() && value.dtype() == query.dtype() &&
           std::min({query.dim(), key.dim(), value.dim()}) >= 2;
  }

  // A single key head does not count, since broadcasting shares it.
  bool has_grouped_heads() const {
    if (std::min({query.dim(), key.dim(), value.dim()}) < 3) return false;
    const c10::SymInt heads = key.sym_size(kHeads);
    return !is_one(heads) && !may_equal(heads, query.sym_size(kHeads)) &&
           may_divide(heads, query.sym_size(kHeads));
  }

  bool has_mask_of_numbers() const { return mask.defined() && mask.scalar_type() != at::kBool; }

  Products products_that_fuse() const {
    return has_mask_of_numbers() ? Products{} : products_that_fuse_with_bool_mask();
  }

  Products products_that_fuse_with_bool_mask() const {
    if (query.dim() != 4 || key.dim() != 4 || value.dim() != 4) return {};
    const c10::SymInt head_size = query.sym_size(-1);
    const bool fuses = may_hold(head_size.sym_le(kLargestFusedHead)) &&
                       (query.scalar_type() != at::kFloat || may_divide(4, head_size)) &&
                       may_hold(query.sym_size(kHeads).sym_le(kMostFusedHeads)) &&
                       may_divide(key.sym_size(kHeads), query.sym_size(kHeads));
    return fuses ? products_with(Capability::kFusedAttention) : Products{};
  }

  // The mask, as numbers to add to the scores. The result holds the causal mask too, for a run that
  // keeps going.
  OptionalTensor bias() const {
    if (!mask.defined()) return std::nullopt;
    const auto hiding = [](const Tensor& numbers, const Tensor& visible) {
      return numbers.where(visible, -INFINITY);
    };
    Tensor given = mask.scalar_type() == at::kBool ? hiding(query.new_zeros({}), mask) : mask;
    if (!is_causal) return given;
    return hiding(given,
                  query.new_ones_symint({query.sym_size(-2), key.sym_size(-2)}, at::kBool).tril());
  }

  Tensor query;
  Tensor key;
  Tensor value;
  Tensor mask;
  double dropout;
  bool is_causal;
};

void note_unfused(const Boxed& attention, Products products) {
  const Reason reason = Reason::plain(
      "With a mask of numbers the card does not fuse attention, and holds all of its scores.",
      "If the mask only hides positions, pass it as bool, with True where a position takes part.");
  ActiveRecorders().record(
      {Kind::kUnfused, attention.op.schema().name(), reason, dtypes_of(attention.values())},
      products);
}

}  // namespace

void check_attention(Call& call, const Boxed& attention) {
  const Attention given(attention);
  if (!given.is_well_formed()) return;
  const Dtype dtype = given.query.scalar_type();
  if (kFloats.contains(dtype)) call.count_as_checked(kEveryProduct);
  if (given.mask.defined()) {
    const Dtype of_mask = given.mask.scalar_type();
    call.limit(kEveryProduct, of_mask == at::kBool || of_mask == dtype, "attn_mask is ",
               torch_name(of_mask), ", expected bool or the query's dtype, ", torch_name(dtype),
               Fix{"Pass a bool mask, or mask.to(query.dtype)."});
    call.limit(kEveryProduct, !given.is_causal,
               "attn_mask is given, expected None with is_causal=True",
               Fix{"Put the causal part into the mask, and leave is_causal out."});
    if (of_mask == dtype) note_unfused(attention, given.products_that_fuse_with_bool_mask());
  }
  call.limit(kEveryProduct - given.products_that_fuse(),
             !given.has_grouped_heads() || attention.named("enable_gqa").toBool(),
             "key has fewer heads than query, expected enable_gqa=True",
             Fix{"Pass enable_gqa=True."});
  if (given.dropout > 0 && dtype != at::kBFloat16) doubt_dropout(call);
}

std::optional<Workspace> workspace_of_attention(const Boxed& attention) {
  const Attention given(attention);
  if (!given.is_well_formed() || given.query.numel() == 0) return std::nullopt;
  const int64_t rows = given.query.numel() / given.query.size(-1);
  const int64_t scores = rows * given.key.size(-2);
  const bool drops = given.dropout > 0;

  // The fused kernel keeps two statistics, each as 8 floats for a row, and for dropout a bit for a
  // score.
  const Products fusing = given.products_that_fuse();
  const ProductBytes fused = ProductBytes::on(fusing, 2 * rows * 8 * 4 + (drops ? scores / 8 : 0));

  // torch's formula works in float32, with a copy of the key and the value for each head.
  const int64_t width = std::max<int64_t>(given.query.element_size(), 4);
  const int64_t keys = scores / given.query.size(-2);
  const int64_t copies =
      (given.query.numel() + keys * (given.key.size(-1) + given.value.size(-1))) * width;
  const int64_t matrix = scores * width;
  const int64_t of_dropout = drops ? matrix + scores : 0;  // its result and its mask
  const auto unfused = [&](int64_t bytes) {
    return ProductBytes::on(kEveryProduct - fusing, bytes);
  };
  return Workspace{.during_call = fused + unfused(copies + 2 * matrix + of_dropout),
                   .until_backward = fused + unfused(copies + matrix + of_dropout),
                   .during_backward = unfused(2 * matrix)};
}

void run_attention(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const Attention given(call);
  if (!given.is_well_formed()) return run_composite(op, stack);
  // torch's fused kernel would read past the shorter of key and value.
  TORCH_CHECK(may_equal(given.key.sym_size(-2), given.value.sym_size(-2)), "key has ",
              given.key.sym_size(-2), " tokens, but value has ", given.value.sym_size(-2));
  IValue& shares_heads = call.named("enable_gqa");
  if (given.has_grouped_heads()) shares_heads = true;
  const bool is_fused = given.products_that_fuse().contains(current_scope().running());
  if (is_fused && !(given.is_causal && given.mask.defined())) return run_composite(op, stack);
  call.give(std::get<0>(at::_scaled_dot_product_attention_math(
      given.query, given.key, given.value, given.bias(), given.dropout,
      given.is_causal && !given.mask.defined(), /*dropout_mask=*/std::nullopt,
      call.named("scale").toOptional<double>(), shares_heads.toBool())));
}

void register_attention_choice() {
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(
      at::native::_fused_sdp_choice_cpp);
}

}  // namespace npu_emu::device
