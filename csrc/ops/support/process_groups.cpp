#include "ops/support/process_groups.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/distributed/c10d/GroupRegistry.hpp>

namespace npu_emu {
namespace {

constexpr std::string_view kPrefixOfNames = "group_name_";

// 0 if there is no such hccl group.
int64_t size_of_group(const std::string& name) {
  try {
    const auto group = c10d::resolve_process_group(name);
    return group->getBackend(c10::kPrivateUse1)->getSize();
  } catch (const c10::Error&) {
    return 0;
  }
}

void call_functional(const char* op, Stack& stack) {
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(c10::str("_c10d_functional::", op).c_str(), "")
      .callBoxed(stack);
}

}  // namespace

Ranks::Ranks(Call& call, std::string_view hcom, std::optional<int64_t> size) {
  if (hcom.starts_with(kPrefixOfNames)) {
    name_ = hcom.substr(kPrefixOfNames.size());
    size_ = size_of_group(name_);
  }
  call.limit(kEveryProduct, size_ > 0, "hcom is '", hcom, "', expected the name of an hccl group",
             Fix{"Pass group._get_backend(torch.device('npu')).get_hccl_comm_name(rank)."});
  call.limit(kEveryProduct, size.value_or(size_) == size_, "the world size is given as ",
             size.value_or(0), ", expected that of the group, ", size_);
}

Tensor Ranks::run(const char* op, Stack arguments) const {
  const Unjudged part;
  arguments.emplace_back(name_);
  call_functional(op, arguments);
  call_functional("wait_tensor", arguments);
  return arguments[0].toTensor();
}

Tensor Ranks::all_gather(const Tensor& part) const {
  return run("all_gather_into_tensor", {part, size_});
}

Tensor Ranks::reduce_scatter(const Tensor& whole) const {
  return run("reduce_scatter_tensor", {whole, "sum", size_});
}

Tensor Ranks::all_reduce(const Tensor& addend) const {
  return run("all_reduce", {addend, "sum"});
}

Tensor Ranks::all_to_all(const Tensor& rows, at::IntArrayRef given, at::IntArrayRef taken) const {
  return run("all_to_all_single", {rows, taken, given});
}

}  // namespace npu_emu
