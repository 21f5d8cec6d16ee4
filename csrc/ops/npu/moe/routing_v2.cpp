// npu_moe_init_routing_v2: a router that also counts each expert's rows, and may quantize them.
#include "judge/warnings.h"
#include "ops/npu/dynamic_quantization.h"
#include "ops/npu/moe/routing.h"
#include "ops/npu/mx.h"

namespace npu_emu::moe {
namespace {

ExpertRange checked_range(Call& call, at::IntArrayRef given, int64_t experts) {
  call.limit(kEveryProduct, experts <= kMostExperts, "expert_num is ", experts,
             ", expected at most ", kMostExperts);
  if (given.empty()) return {0, std::max<int64_t>(experts, 0)};
  call.require(given.size() == 2 && 0 <= given[0] && given[0] <= given[1] &&
                   given[1] <= (experts > 0 ? experts : kMostExperts),
               "active_expert_range is ", given, ", expected [start, end) within the experts");
  return {given[0], given[1]};
}

using Routed = std::tuple<Tensor, Tensor, Tensor, Tensor>;

bool has_older_router() {
  return !has(current_scope().running(), Capability::kExpertRanges);
}

// The values of quant_mode.
constexpr int64_t kUnquantized = -1;
constexpr int64_t kInt8PerToken = 1;

std::optional<Dtype> mx_codes_of(int64_t quant_mode) {
  if (quant_mode == 2) return Dtype::Float8_e5m2;
  if (quant_mode == 3) return Dtype::Float8_e4m3fn;
  return quant_mode == 9 ? std::optional(Dtype::Float4_e2m1fn_x2) : std::nullopt;
}

// The routed rows and their scales, which quant_mode decides.
class Payload {
 public:
  Payload(Call& call, const NamedArguments& given)
      : x_(given.tensor("x")),
        held_(carried_dtype(x_.scalar_type(), given.optional<Dtype>("x_dtype"))),
        scale_(given.optional("scale")),
        mode_(given.integer("quant_mode")),
        mx_codes_(mx_codes_of(mode_)) {
    call.require_on(k310P, mode_ == kUnquantized, "quant_mode is ", mode_, ", expected -1");
    call.require_on(kBefore950, !mx_codes_, "quant_mode is ", mode_,
                    ", expected no float8 or float4");
    call.emulate_only_if(kEveryProduct,
                         mode_ == kUnquantized || mode_ == kInt8PerToken || mx_codes_,
                         "quant_mode ", mode_, " is not emulated");
    call.emulate_only_if(
        kEveryProduct, !mx_codes_ || ((kF16 | kBF16).contains(held_) && !scale_),
        "MX with a scale, or of an x that is not float16 or bfloat16, is not emulated");
    call.require(mode_ == kUnquantized || kFloats.contains(held_), "x is ", torch_name(held_),
                 ", expected quant_mode -1 with it");
    call.require(!kFloat4.contains(mx_codes_.value_or(kOmitted)) || may_divide(2, x_.sym_size(1)),
                 "x has shape ", x_.sym_sizes(),
                 ", expected an even last dimension for packed float4");
  }

  void check_scale(Call& call, int64_t experts) const {
    if (!scale_ || !may_hold(x_.sym_size(0).sym_gt(0))) return;
    if (mode_ == kUnquantized) {
      check_shape(call, "scale", *scale_, shape_of_scales(x_.sym_size(0)));
    } else if (!has_shape(*scale_, {1, x_.sym_size(1)})) {
      check_shape(call, "scale", *scale_, {experts, x_.sym_size(1)});
    }
  }

  // Narrow floats are held as bytes until `finished`, since torch's operators do not take them.
  TensorPair allocate(const c10::SymInt& rows) const {
    const Dtype codes = mode_ == kInt8PerToken ? at::kChar : mx_codes_.value_or(held_);
    const c10::SymInt width = x_.sym_size(1) / (mx_codes_ ? codes_per_element(codes) : 1);
    return {allocate_zeros({rows, width}, is_narrow_float(codes) ? at::kByte : codes, x_.device()),
            allocate_zeros(shape_of_scales(rows), has_mx_scales() ? at::kByte : at::kFloat,
                           x_.device())};
  }

  // `experts` are numbered from the first active expert.
  void write(const Tensor& tokens, const Tensor& experts, const Tensor& rows,
             const OptionalTensor& scales) const {
    const auto of_tokens = [&](const Tensor& all, const Tensor& like) {
      return (all.dtype() == like.dtype() ? all : all.view(at::kByte)).index_select(0, tokens);
    };
    if (mode_ == kUnquantized) {
      rows.copy_(of_tokens(x_, rows));
      if (scale_ && scales) scales->copy_(of_tokens(*scale_, *scales));
      return;
    }
    const Tensor values = x_.index_select(0, tokens);
    if (mx_codes_) return MxQuantizer{*mx_codes_}(values, rows, scales.value());
    if (!scale_) return quantize_rows(f32(values), rows, scales.value());
    const Tensor smooth = scale_->size(0) == 1 ? *scale_ : scale_->index_select(0, experts);
    quantize_rows(f32(values).mul(smooth), rows, scales.value());
  }

  TensorPair finished(const Tensor& rows, const Tensor& scales) const {
    if (mode_ == kUnquantized && is_narrow_float(held_))
      return {rows.view(x_.scalar_type()), scales};
    if (!kFloat8.contains(mx_codes_.value_or(kOmitted))) return {rows, scales};
    return {rows.view(mx_codes_.value()), scales.flatten(1).view(Dtype::Float8_e8m0fnu)};
  }

 private:
  bool has_mx_scales() const { return mx_codes_ || (scale_ && scale_->element_size() == 1); }

  c10::SymDimVector shape_of_scales(const c10::SymInt& rows) const {
    if (!has_mx_scales()) return {rows};
    return MxQuantizer{held_}.shape_of_scales({rows, x_.sym_size(1) * codes_per_element(held_)});
  }

  Tensor x_;
  Dtype held_;
  OptionalTensor scale_;
  int64_t mode_;
  std::optional<Dtype> mx_codes_;
};

Routed route_in_form(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const Tensor& experts = given.tensor("expert_idx");
  const int64_t active_rows = given.integer("active_num");
  const int64_t expert_num = given.integer("expert_num");
  const std::vector<int64_t> given_range = given["active_expert_range"].toIntVector();
  int64_t count_type = given.integer("expert_tokens_num_type");
  int64_t index_type = given.integer("row_idx_type");
  TORCH_CHECK(
      given.flag("for_310p") == has_older_router(),
      "npu_moe_init_routing_v2 has other results on atlas_inference, and this graph was traced for "
      "another product. Compile it again, with torch.compiler.config.force_disable_caches = True");
  check_choices(call, x, experts);
  const Payload payload(call, given);
  call.require_on(kA2, 0 <= count_type && count_type <= 2, "expert_tokens_num_type is ", count_type,
                  ", expected 0 to 2");
  call.require_on(kA2, index_type == 0 || index_type == 1, "row_idx_type is ", index_type,
                  ", expected 0 or 1");
  call.require_on(kA2, count_type != 2 || expert_num > 0, "expert_num is ", expert_num,
                  ", expected the number of experts with expert_tokens_num_type 2");
  ExpertRange range = checked_range(call, given_range, expert_num);
  payload.check_scale(call, range.size());
  call.conclude();

  // The older operator routes every choice, whatever the range of active experts is.
  const bool is_older = !call.card_has(Capability::kExpertRanges);
  if (is_older) {
    range = {0, range.size()};
    count_type = index_type = 0;
  }
  const c10::SymInt length =
      active_rows > 0 ? experts.sym_numel().min(active_rows) : experts.sym_numel();
  auto [rows, scales] = payload.allocate(length);
  const Tensor index = allocate_zeros({experts.sym_numel()}, at::kInt, x.device());
  const Tensor counts = allocate_zeros(
      count_type == 2 ? c10::SymDimVector{expert_num, 2} : c10::SymDimVector{range.size()},
      is_older ? at::kInt : at::kLong, x.device());
  if (is_older) scales = allocate_zeros({std::max<int64_t>(expert_num, 0)}, at::kInt, x.device());
  const auto [given_rows, given_scales] = payload.finished(rows, scales);
  if (!call.computes(index)) return {given_rows, index, counts, given_scales};

  const Tensor flat = experts.flatten();
  Tensor order = sorted_choices(flat);
  if (!is_older && (expert_num > 0 || !given_range.empty()))
    order = order.masked_select(range.holds(flat.index_select(0, order)));
  if (index_type == 0) {
    invert_into(index.fill_(-1), order);
  } else {
    index.slice(0, 0, order.size(0)).copy_(order);
  }
  count_experts(counts, flat, range, count_type);

  const Tensor taken = order.slice(0, 0, rows.size(0));
  if (taken.size(0) < rows.size(0))
    warn_of_undefined("npu_moe_init_routing_v2's rows after those of the active experts");
  const auto first_of = [&](const Tensor& all) { return all.slice(0, 0, taken.size(0)); };
  payload.write(taken.floor_divide(experts.size(1)), flat.index_select(0, taken).sub(range.start),
                first_of(rows), is_older ? OptionalTensor() : first_of(scales));
  return {given_rows, index, counts, given_scales};
}

const Operator kRouteInForm("_moe_init_routing_v2");

// The results' shapes and dtypes depend on the product, so a graph records the form that it was
// traced for.
Routed init_routing_v2(Call& call, const NamedArguments& given) {
  const auto x_dtype = given.optional<Dtype>("x_dtype");
  call.emulate_only_if(kEveryProduct, !x_dtype || given.integer("quant_mode") == kUnquantized,
                       "an x_dtype with quantization is not emulated");
  call.conclude();
  const auto results = kRouteInForm.call<Stack>(
      given["x"], given["expert_idx"], given["scale"], given["active_num"], given["expert_num"],
      given["expert_tokens_num_type"], given["quant_mode"], given["active_expert_range"],
      given["row_idx_type"], has_older_router(), number_of(x_dtype));
  if (!given.flag("expert_tokens_num_flag") && !has_older_router())
    warn_of_undefined("Without expert_tokens_num_flag=True, npu_moe_init_routing_v2's counts");
  return {results[0].toTensor(), results[1].toTensor(), results[2].toTensor(),
          results[3].toTensor()};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<route_in_form>(
          "_moe_init_routing_v2(Tensor x, Tensor expert_idx, Tensor? scale, int active_num, "
          "int expert_num, int expert_tokens_num_type, int quant_mode, int[] active_expert_range, "
          "int row_idx_type, bool for_310p, "
          "ScalarType? x_dtype=None) -> (Tensor, Tensor, Tensor, Tensor)")
          .device_call("aclnnMoeInitRoutingV3")
          .device_call_if(
              "for_310p", [](const c10::IValue& flag) { return flag.toBool(); },
              "aclnnMoeInitRoutingV2")
          .accepts(kA2 | k310P,
                   {{"x", kFloats | kI8}, {"expert_idx", kI32}, {"scale", kF32 | kNone}})
          .bfloat16_only_on_cards_that_have_it()
          .accepts(
              k950,
              {{"x", kFloat8 | kE2M1}, {"expert_idx", kI32}, {"scale", kU8 | kE8M0 | kF32 | kNone}})
          .carries("x", "x_dtype")
          .advises_if_lacking(kSortByExpert)
          .advises(kA2 | k310P, "expert_idx", kUseInt32)
          .reported_as("npu_moe_init_routing_v2"));

  define(
      m,
      declare<init_routing_v2>(
          "npu_moe_init_routing_v2(Tensor x, Tensor expert_idx, *, Tensor? scale=None, "
          "Tensor? offset=None, int active_num=-1, int expert_capacity=-1, int expert_num=-1, "
          "int drop_pad_mode=0, int expert_tokens_num_type=0, bool expert_tokens_num_flag=False, "
          "int quant_mode=-1, int[2] active_expert_range=[], int row_idx_type=0, "
          "ScalarType? x_dtype=None) -> (Tensor, Tensor, Tensor, Tensor)")
          .ignores({"offset", "expert_capacity"})
          .does_not_emulate({"drop_pad_mode"})
          .takes_narrow_floats()
          .composite()
          .in_torch_npu("Return the rows sorted by expert, the position of each choice by row, the "
                        "counts, and the scales."));
}

}  // namespace npu_emu::moe
