// Collectives inside an operator. They are torch's functional ones, which compilers can trace.
#pragma once

#include "dispatch/body.h"

namespace npu_emu {

class Ranks {
 public:
  // `hcom` is what get_hccl_comm_name returned. `size` is the caller's count of the ranks, if any.
  Ranks(Call& call, std::string_view hcom, std::optional<int64_t> size);

  // These work along the first dimension. The call that they belong to has been judged.
  Tensor all_gather(const Tensor& part) const;
  Tensor reduce_scatter(const Tensor& whole) const;
  Tensor all_reduce(const Tensor& addend) const;
  Tensor all_to_all(const Tensor& rows, at::IntArrayRef given, at::IntArrayRef taken) const;

 private:
  Tensor run(const char* op, Stack arguments) const;

  std::string name_;  // the group's name in torch
  int64_t size_ = 0;
};

}  // namespace npu_emu
