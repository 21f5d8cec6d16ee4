#pragma once

#include <unistd.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "dispatch/recorder.h"

namespace npu_emu {

// The recorder behind npu_emu.check. It keeps one objection for each place, operator, product and
// cause, so it does not grow with the length of a run.
class C10_EXPORT SiteLog : public Recorder {
 public:
  struct Site {
    std::string location;
    std::string op;
    std::vector<Objection> objections;
  };

  // `locate` names the place of the current call. `stop` throws whatever ends the run.
  // `changed` is called whenever the log holds something new.
  SiteLog(std::function<std::string()> locate, std::function<void()> stop,
          std::function<void()> changed)
      : locate_(std::move(locate)), stop_(std::move(stop)), changed_(std::move(changed)) {}

  void hear(const JudgedCall& call, Products wanted) override;
  void give_up() override;

  // Nobody reads a forked child's copy of the log, so its refusals must be raised.
  bool keeps_going() const override { return getpid() == process_; }

  // In the order of the run.
  std::vector<Site> sites() const;

  // The place of the first call that no product accepted.
  std::optional<std::string> stopped_at() const;

 private:
  bool is_known(std::string_view op, const Verdict& verdict) const;

  std::function<std::string()> locate_;
  std::function<void()> stop_;
  std::function<void()> changed_;
  pid_t process_ = getpid();
  mutable std::mutex mutex_;
  std::vector<Site> sites_;
  std::map<std::pair<std::string, std::string>, size_t> index_;
  std::optional<std::string> stopped_at_;
};

}  // namespace npu_emu
