#include "device/shapes/routers.h"

#include <ATen/ops/arange.h>

#include "device/bridge/bridge.h"
#include "device/shapes/uncomputed.h"
#include "rules/contains.h"

namespace npu_emu::device {

Routing::Routing(const Boxed& call) {
  constexpr int64_t kMostExperts = 512;
  constexpr std::array<std::string_view, 4> kChoosers{"aten::topk", "aten::sort", "aten::max",
                                                      "aten::argmax"};
  const std::string& name = call.op.schema().name();
  const bool is_gate = name.starts_with("npu_emu::npu_moe_gating");
  if (!is_gate && !contains(kChoosers, name)) return;
  const Tensor& scores = call[0].toTensor();
  const IValue* dim = call.find("dim");
  const bool chooses_in_rows =
      is_gate || (dim != nullptr && (*dim == -1 || *dim == scores.dim() - 1));
  if (!chooses_in_rows || scores.dim() < 2 || scores.numel() == 0 ||
      scores.size(-1) > kMostExperts || !scores.is_floating_point() || !is_uncomputed(scores))
    return;
  experts_ = scores.size(-1);
  tokens_ = scores.numel() / experts_;
}

void Routing::spread_choices(const Boxed& results) const {
  if (experts_ == 0) return;
  const Tensor& choices = results[results.values().size() > 1 ? 1 : 0].toTensor();
  if (is_large(choices)) return;
  const int64_t each = choices.numel() / tokens_;
  const auto guard = below_autograd();
  // A sort names every expert for each token, so only the expert that comes first can change.
  const Tensor firsts =
      at::arange(tokens_, at::kLong).mul_(each < experts_ ? each : 1).unsqueeze(1);
  Crossing().to_host(choices).copy_(
      firsts.add(at::arange(each, at::kLong)).remainder_(experts_).view(choices.sizes()));
}

}  // namespace npu_emu::device
