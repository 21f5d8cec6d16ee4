// One rank's part in a call of hccl, as data. The other files of this folder judge it, compare it
// with the other ranks' calls, and carry it out.
#pragma once

#include <array>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "dispatch/body.h"

namespace npu_emu::device::hccl {

using c10d::ReduceOp;
using Tensors = std::vector<Tensor>;
using Counts = std::vector<int64_t>;
using Gloo = c10::intrusive_ptr<c10d::Backend>;

enum class Pattern : uint8_t {
  kBarrier,
  kBroadcast,
  kAllReduce,
  kReduce,
  kAllGather,
  kReduceScatter,
  kGather,
  kScatter,
  kAllToAll,
  kSend,
  kRecv
};

inline const char* name_of(Pattern pattern) {
  constexpr std::array kNames{"barrier",   "broadcast",      "allreduce", "reduce",
                              "allgather", "reduce_scatter", "gather",    "scatter",
                              "alltoall",  "send",           "recv"};
  return kNames.at(static_cast<size_t>(pattern));
}

inline const char* name_of(ReduceOp::RedOpType reduction) {
  constexpr std::array kNames{"SUM",  "AVG", "PRODUCT", "MIN",        "MAX",
                              "BAND", "BOR", "BXOR",    "PREMUL_SUM", "UNUSED"};
  return kNames.at(reduction);
}

struct Collective {
  std::string name() const { return std::string("HCCL ") + name_of(pattern); }
  bool is_in_place() const {
    return pattern == Pattern::kBroadcast || pattern == Pattern::kAllReduce ||
           pattern == Pattern::kReduce;
  }
  bool is_between_two() const { return pattern == Pattern::kSend || pattern == Pattern::kRecv; }

  Tensors tensors() const {
    Tensors all = inputs;
    all.insert(all.end(), outputs.begin(), outputs.end());
    return all;
  }

  Pattern pattern;
  Tensors inputs = {};  // treated as one flat array, as the outputs are
  Tensors outputs = {};
  Counts gives = {};  // the number of elements for each rank
  Counts takes = {};  // the number of elements from each rank
  std::optional<ReduceOp::RedOpType> reduction = {};
  Tensor factor = {};                // of PREMUL_SUM
  std::optional<int64_t> root = {};  // for send and recv, the other rank
  int64_t calls_in_batch = 1;
};

}  // namespace npu_emu::device::hccl
