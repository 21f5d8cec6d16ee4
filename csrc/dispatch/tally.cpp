#include "dispatch/tally.h"

#include <ATen/MapAllocator.h>

#include <atomic>

#include "dispatch/scope.h"

namespace npu_emu {
namespace {

class Tally : public Recorder {
 public:
  explicit Tally(const std::string& path)
      : file_(path, at::ALLOCATOR_MAPPED_SHARED | at::ALLOCATOR_MAPPED_NOCREATE, sizeof(Counts)) {}

  Products products() const override { return {}; }
  bool keeps_going(const Verdict& /*verdict*/) override { return false; }

  void hear(std::string_view /*op*/, const Verdict& verdict, bool /*in_gradient*/) override {
    auto* counts = static_cast<Counts*>(file_.data());
    ++(verdict.is_unchecked() ? counts->unchecked : counts->judged);
  }

 private:
  struct Counts {
    std::atomic<int64_t> judged;
    std::atomic<int64_t> unchecked;
  };

  at::MapAllocator file_;
};

}  // namespace

void count_into(const std::string& path) {
  set_process_recorder(new Tally(path));
}

}  // namespace npu_emu
