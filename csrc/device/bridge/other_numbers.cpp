#include "device/bridge/other_numbers.h"

#include "device/bridge/running_node.h"
#include "device/recipes/widening.h"
#include "rules/contains.h"
#include "rules/options.h"

namespace npu_emu::device {

void note_other_numbers(const Boxed& call, Products products, const char* difference,
                        const char* way_out) {
  const ActiveRecorders recorders;
  if (recorders.empty() || (recorders.judged_products() & products).empty()) return;
  if (is_autograds_own()) return;  // the forward call was reported already
  recorders.record({Kind::kNumbers, call.op.schema().name(), Reason::plain(difference, way_out),
                    dtypes_of(call.values())},
                   products);
}

Products taking_tanh_unasked(const Boxed& call) {
  if (call.named("approximate") != "none") return {};
  return products_without(Capability::kExactGelu) - products_with(Option::kCompatibleImpl);
}

namespace {

void note_gelu(const Boxed& call) {
  note_other_numbers(
      call, taking_tanh_unasked(call),
      "The card's gelu uses the tanh formula, also where the exact one is asked for.",
      "Call torch.npu.use_compatible_impl(True), or set TORCH_NPU_USE_COMPATIBLE_IMPL=1.");
}

bool uses_matrix_unit(std::string_view family) {
  constexpr std::array<std::string_view, 13> kFamilies{
      "mm",       "bmm",       "addmm",       "addmm_",       "baddbmm",
      "baddbmm_", "matmul",    "convolution", "_convolution", "scaled_dot_product_attention",
      "lstm",     "lstm_cell", "gru"};
  return contains(kFamilies, family);
}

// Only the program's own float32 counts, not what a recipe widens.
void note_rounded_operands(const Boxed& call) {
  if (leading_dtype(call) != at::kFloat) return;
  note_other_numbers(
      call, products_without(Capability::kFloat32Matmul),
      "This card rounds the float32 operands of matmuls and convolutions to float16.",
      "Expect about three correct digits, and keep the operands below 65504. If a step needs "
      "more digits, compute it on the CPU.");
}

}  // namespace

NumbersNote numbers_note_of(std::string_view family) {
  if (family == "gelu" || family == "gelu_") return note_gelu;
  return uses_matrix_unit(family) ? note_rounded_operands : nullptr;
}

}  // namespace npu_emu::device
