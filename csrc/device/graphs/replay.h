// One run of a recording, which can stop at an ExternalEvent and go on later.
#pragma once

#include "device/graphs/recording.h"

namespace npu_emu::device {

class Replay {
 public:
  // Takes the recording's share of random numbers from the generators.
  explicit Replay(const std::shared_ptr<const Recording>& recording);

  // Runs steps up to an event that is not set. Returns whether the replay has ended.
  bool advance();

  // Whether this thread is inside advance().
  static bool is_running();

  const Recording& recording() const { return *recording_; }

  // Whether the next step waits for an event that is not set.
  bool must_wait() const;

  // These two look only at the steps that have not run yet.
  bool will_write(const c10::Storage& storage) const { return is_among(&Step::written, storage); }
  bool will_use(const c10::Storage& storage) const { return is_among(&Step::used, storage); }

 private:
  Replay(std::shared_ptr<const Recording> recording, PrivateDraws draws);

  bool run_steps();
  void run(const Step& step);
  void store(const Tensor& stand_in, const Tensor& result);
  Tensor with_memory(const Tensor& tensor);
  bool is_among(std::vector<size_t> Step::* places, const c10::Storage& storage) const;

  std::shared_ptr<const Recording> recording_;
  PrivateDraws draws_;
  std::vector<c10::Storage> memory_;  // of each place
  size_t next_ = 0;
};

}  // namespace npu_emu::device
