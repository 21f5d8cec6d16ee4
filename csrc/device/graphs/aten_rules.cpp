#include "device/graphs/aten_rules.h"

#include <algorithm>

#include "device/bridge/jit_route.h"
#include "device/bridge/searches.h"
#include "device/memory/allocator.h"
#include "device/memory/pinned.h"
#include "judge/capturing.h"
#include "ops/support/formats.h"
#include "rules/options.h"

namespace npu_emu::device {
namespace {

bool is_upload(const Boxed& call) {
  return call.op.schema().name() == "aten::copy_" && call[1].toTensor().is_cpu();
}

bool has_internal_operand(const Boxed& call) {
  return std::ranges::any_of(all_tensors(call.values()), has_internal_format);
}

}  // namespace

bool is_blocking_upload(const Boxed& call) {
  return is_upload(call) && !call[2].toBool();
}

bool is_pinned_upload(const Boxed& call) {
  return is_upload(call) && call[2].toBool() && is_pinned(call[1].toTensor().storage().data());
}

void check_capture(const Boxed& call, Route route) {
  const std::string& op = call.op.schema().name();
  if (waits_for_card(call)) return refuse_waiting(op);
  if (is_blocking_upload(call)) {
    return refuse_capture(op, kEveryProduct, "it is a blocking copy from the host",
                          "Make the tensor before the capture, or copy it from pinned memory with "
                          "non_blocking=True.");
  }
  if (route.is_on_host) {
    return refuse_capture(
        op, kEveryProduct, "it runs on the host",
        "Call it before or after the capture, or use operators that the card has.");
  }
  if (route.only_copies && has_internal_operand(call)) {
    refuse_capture(op, products_with(Option::kAllowInternalFormat),
                   "it copies a tensor in an internal format, by the card's older route",
                   "Copy it before the capture, or keep it in the ND format.");
  }
  if (route.has_jit_row) {
    refuse_capture(op, taking_jit_route(), "with jit_compile=True it takes the card's older route",
                   "Call torch.npu.set_compile_mode(jit_compile=False) first.");
  }
}

}  // namespace npu_emu::device
