#include "device/bridge/conditions.h"

#include <map>

#include "device/bridge/jit_route.h"
#include "device/recipes/attention.h"
#include "dispatch/catalogue.h"
#include "ops/support/checks.h"
#include "ops/support/formats.h"
#include "ops/support/fractal_nz.h"
#include "rules/aten.h"

namespace npu_emu::device {
namespace {

const Rules& rules_of_cast() {
  static const Rules& rules = *[] {
    auto* made = new Rules;
    made->device_call = "aclnnCast";
    made->accept(kEveryProduct,
                 {{"self", kTabulated | kWideUnsigned}, {"out", kTabulated | kWideUnsigned}});
    made->accept(k950, {{"self", kFloats}, {"out", kFloat8}});
    made->accept(k950, {{"self", kFloat8}, {"out", kFloats}});
    const Advice on_host{"", kEveryProduct, "Cast it on the CPU", kFloat8 | kE8M0};
    for (const std::string_view argument : made->arguments)
      made->advice.emplace_back(on_host).argument = argument;
    return made;
  }();
  return rules;
}

void check_cast(Call& call, const Tensor& target, const Tensor& source) {
  static const AtenRow& from = *new AtenRow(bfloat16_row("self", "aclnnCast"));
  static const AtenRow& to = *new AtenRow(bfloat16_row("out", "aclnnCast"));
  const Dtypes both{source.scalar_type(), target.scalar_type()};
  if (!(both & kPartlyJudged).empty() && (both - kPartlyJudged - kTabulated).empty() &&
      source.dim() > 0) {
    call.count_as_checked(kEveryProduct);
    check_dtypes_by_route(call, rules_of_cast(), {source.scalar_type(), target.scalar_type()},
                          taking_jit_route());
  }
  if (source.scalar_type() == at::kBFloat16)
    call.check_dtypes(from.rules, at::kBFloat16, kEveryProduct);
  if (target.scalar_type() == at::kBFloat16)
    call.check_dtypes(to.rules, at::kBFloat16, kEveryProduct);
}

void check_copy(Call& call, const Boxed& copy) {
  const Tensor& target = copy[0].toTensor();
  const Tensor& source = copy[1].toTensor();
  if (casts_on_device(copy)) check_cast(call, target, source);
  call.limit(products_with(Capability::kFractalNzOnRequest),
             target.is_cpu() || !(is_fractal_nz(target) || is_fractal_nz(source)),
             "The copy_ operator with internal format tensors is not supported on Ascend950",
             Fix{"Cast the tensor to the ND format first, with npu_format_cast(tensor, 2)."});
}

// Our fill_ operator judges only the calls that it runs. ATen's kernel fills float8, which is
// therefore judged here.
void check_fill(Call& call, const Boxed& fill) {
  const Tensor& self = fill[0].toTensor();
  if (!(kFloat8 | kE8M0).contains(self.scalar_type()) || self.dim() == 0) return;
  check_dtypes_by_route(call, rules_of("fill_"), {self.scalar_type(), kOmitted},
                        taking_jit_route());
  call.count_as_checked(kEveryProduct);
}

void check_scaled_matmul(Call& call, const Boxed& matmul) {
  const auto is_e5m2 = [&](size_t i) {
    return matmul[i].toTensor().scalar_type() == Dtype::Float8_e5m2;
  };
  call.count_as_checked(kEveryProduct);
  call.limit(kBefore950, false, "_scaled_mm is supported only on the Ascend950 platform and after",
             Fix{"It needs atlas_a5. On this card, use int8 and npu_quant_matmul."});
  call.limit(k950, !(is_e5m2(0) && is_e5m2(1)),
             "both operands are float8_e5m2, expected at most one",
             Fix{"Quantize one of them to float8_e4m3fn."});
}

template <size_t Position>
void check_weight(Call& call, const Boxed& matmul) {
  static const AtenRow& row = *new AtenRow(bfloat16_row("mat2", "aclnnMatmulWeightNz"));
  const Tensor& weight = matmul[Position].toTensor();
  if (!is_too_narrow_for_fractal_nz(weight) || !is_fractal_nz(weight)) return;
  call.refuse(row.rules, refusing_fractal_nz(kA2, kTooNarrowForFractalNz), kTooNarrowForFractalNz,
              Fix{"Keep this weight in the ND format."});
}

// The rules of dropout_do_mask, except that 310P takes 910's dtypes.
const Rules& rules_of_dropout() {
  static const Rules& rules = *[] {
    const Rules& masking = rules_of("dropout_do_mask");
    auto* made = new Rules;
    made->name = "aten::native_dropout";
    made->device_call = masking.device_call;
    made->accept(kA2, {{"self", masking.supported(0, kA2)}});
    made->accept(k310P | k910, {{"self", masking.supported(0, k910)}});
    made->advice = {use_float16("self")};
    return made;
  }();
  return rules;
}

void check_dropout(Call& call, const Boxed& dropout) {
  const IValue* is_training = dropout.find("train");
  if (is_training != nullptr && !is_training->toOptional<bool>().value_or(true)) return;
  const Tensor& x = dropout[0].toTensor();
  call.count_as_checked(kEveryProduct);
  call.check_dtypes(rules_of_dropout(), x.scalar_type(), kEveryProduct);
  if (x.dim() > kMaxRank) {
    call.refuse(rules_of_dropout(), kEveryProduct, "self has rank ", x.dim(), ", expected 0 to ",
                kMaxRank, Fix{kMergeDimensions});
  }
  if (x.scalar_type() == at::kHalf || x.scalar_type() == at::kFloat) doubt_dropout(call);
}

}  // namespace

// A move from or to the host converts on the host.
bool casts_on_device(const Boxed& call) {
  if (call.op.schema().name() != "aten::copy_") return false;
  const Tensor& target = call[0].toTensor();
  const Tensor& source = call[1].toTensor();
  return target.dtype() != source.dtype() && !target.is_cpu() && !source.is_cpu();
}

Condition condition_of(std::string_view family) {
  static const auto& conditions = *new std::map<std::string_view, Condition>{
      {"copy_", check_copy},
      {"fill_", check_fill},
      {"_scaled_mm", check_scaled_matmul},
      {"mm", check_weight<1>},
      {"matmul", check_weight<1>},
      {"addmm", check_weight<2>},
      {"native_dropout", check_dropout},
      {"native_dropout_backward", check_dropout},
      {"scaled_dot_product_attention", check_attention},
  };
  const auto found = conditions.find(family);
  return found == conditions.end() ? nullptr : found->second;
}

bool condition_judges_all_dtypes(std::string_view family) {
  return family == "copy_" || family == "fill_" || family == "_scaled_mm";
}

void doubt_dropout(Call& call) {
  call.doubt(products_without(Capability::kDropout), Kind::kSourcesDisagree,
             [](Product /*product*/) {
               return Reason::plain(
                   "Huawei's newer documents list this card for dropout, and older ones do not.",
                   "Try it on a card, or set p=0, also in attention. Eval mode drops nothing.");
             });
}

}  // namespace npu_emu::device
