// Composites that the device has kernels for. Each is judged whole, and nothing inside it is.

#include <map>

#include "device/bridge/aten_judge.h"
#include "device/bridge/registration.h"
#include "device/recipes/attention.h"
#include "device/recipes/whole_calls.h"
#include "rules/aten_lists.h"

namespace npu_emu::device {
namespace {

using Runner = void (*)(const OperatorHandle&, Stack&);

Runner runner_for(std::string_view family) {
  static const std::map<std::string_view, Runner> runners{
      {"matmul", run_matmul},
      {"one_hot", run_one_hot},
      {"lstm", run_lstm},
      {"stft", run_stft},
      {"gru", run_in_float32},
      {"conv_tbc_backward", run_in_float32},
      {"logsumexp", run_in_float32},
      {"inverse", run_in_float32},
      {"linalg_cholesky", run_in_float32},
      {"scaled_dot_product_attention", run_attention},
  };
  const auto found = runners.find(family);
  return found == runners.end() ? run_composite : found->second;
}

// A card computes pooling to 1 x 1 as a mean, so the rules of mean apply.
bool pools_to_one(std::string_view family, const Boxed& call) {
  if (family != "adaptive_avg_pool2d" || call.find("out") != nullptr) return false;
  return call.named("output_size").toIntVector() == std::vector<int64_t>{1, 1};
}

}  // namespace

void register_composite(const OperatorHandle& op) {
  const bool is_implicit = op.hasKernelForDispatchKey(Key::CompositeImplicitAutograd);
  if (!is_implicit && !op.hasKernelForDispatchKey(Key::CompositeExplicitAutograd) &&
      !op.hasKernelForDispatchKey(Key::CompositeExplicitAutogradNonFunctional)) {
    return;
  }
  const std::string spelling = c10::toString(op.operator_name());
  const AtenName name(spelling);
  if (rows_of_overload(name).empty() && !is_judged_whole(name)) return;
  const auto judge = std::make_shared<AtenJudge>(op.schema());
  if (!judge->has_rules() && !is_judged_whole(name)) return;
  const Kernel kernel = [judge, family = std::string(name.family), run = runner_for(name.family)](
                            const OperatorHandle& op, Stack& stack) {
    const Boxed call(op, stack);
    if (!has_only_plain_tensors(call) || pools_to_one(family, call)) return run(op, stack);
    (*judge)(call);
    const auto workspace = run == run_attention ? workspace_of_attention(call) : std::nullopt;
    run_as_one_kernel(call, workspace, [&] { run(op, stack); });
  };
  add_kernel(op, {Key::PrivateUse1}, kernel);
  if (is_implicit) add_kernel(op, {Key::AutogradPrivateUse1}, kernel);
}

}  // namespace npu_emu::device
