// One rank's end of a process group. It takes each call through the steps of this folder, or
// records it in a graph.
#pragma once

#include <map>
#include <mutex>

#include "device/hccl/transport.h"

namespace npu_emu::device::hccl {

using Work = c10::intrusive_ptr<c10d::Work>;

class Group : public std::enable_shared_from_this<Group> {
 public:
  explicit Group(Gloo gloo) : gloo_(std::move(gloo)) {}

  const Gloo& gloo() const { return gloo_; }

  // The collectives are done when this returns.
  void run(const std::vector<Collective>& batch,
           std::chrono::milliseconds timeout = c10d::kUnsetTimeout);

  // For a send or a recv.
  Work start(const Collective& collective, int tag);

  // As the group ends: records the sends and recvs that failed, and that nobody waited for.
  void report_unawaited();

 private:
  Values agree(const Collective& collective, std::chrono::milliseconds timeout);
  void record(const Collective& collective, std::function<void(const Collective&)> again);

  Gloo gloo_;
  std::atomic<bool> has_told_of_card_{false};
  std::mutex mutex_;
  std::vector<c10::intrusive_ptr<Transfer>> transfers_;
  std::map<std::tuple<Pattern, int64_t, int>, uint32_t> messages_;  // so far, by peer and tag
};

}  // namespace npu_emu::device::hccl
