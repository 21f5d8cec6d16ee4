#include "device/runtime/stored_format.h"

#include <torch/csrc/jit/serialization/pickler_helper.h>

#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

// torch stores only flags beside a tensor, so the format's number is a part of the flag's name.
using Flags = std::unordered_map<std::string, bool>;
constexpr std::string_view kPrefix = "npu_emu_format_";

void save_format(const at::Tensor& tensor, Flags& flags) {
  const Mark* mark = Mark::of(tensor);
  if (mark == nullptr || (mark->format == kNd && format_of_new_tensor(tensor.dim()) == kNd)) return;
  flags[c10::str(kPrefix, mark->format)] = true;
}

void load_format(const at::Tensor& tensor, Flags& flags) {
  Mark* mark = Mark::of(tensor);
  for (const auto& [name, is_set] : flags) {
    if (mark != nullptr && name.rfind(kPrefix, 0) == 0)
      mark->format = std::stoll(name.substr(kPrefix.size()));
  }
}

}  // namespace

void register_stored_format() {
  torch::jit::TensorBackendMetaRegistry(c10::DeviceType::PrivateUse1, save_format, load_format);
}

}  // namespace npu_emu::device
