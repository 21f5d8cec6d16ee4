#pragma once

#include "device/bridge/conditions.h"
#include "device/bridge/other_numbers.h"
#include "rules/aten.h"

namespace npu_emu::device {

// The rules of one ATen overload, found by name in its schema, once.
class AtenJudge {
 public:
  explicit AtenJudge(const c10::FunctionSchema& schema);
  AtenJudge(const AtenJudge&) = delete;
  AtenJudge& operator=(const AtenJudge&) = delete;

  bool has_rules() const { return !bound_.empty(); }

  // Whether the running product is known to take this dtype for the first argument that has a rule.
  bool lists(Dtype dtype) const;

  // Gives the verdict, or warns that the device runs this on the host.
  void operator()(const Boxed& call) const;

  bool runs_on_host() const { return runs_on_host_; }

 private:
  struct Bound {
    const AtenRow* row;
    std::vector<size_t> positions;
  };

  void bind(const std::vector<const AtenRow*>& rows, const c10::FunctionSchema& schema);
  void bind_bfloat16(const c10::FunctionSchema& schema);
  void refuse_bfloat16(Call& call, const Boxed& boxed) const;
  void warn_of_fallback(const Boxed& call) const;

  Rules named_;  // only the name
  std::string overload_;
  std::vector<Bound> bound_;
  std::vector<std::pair<size_t, Rules>> without_bfloat16_;  // by an argument's position
  Condition condition_ = nullptr;
  bool runs_on_host_ = false;
  bool only_moves_data_ = false;
  bool only_copies_ = false;
  bool judges_all_dtypes_ = false;  // see kPartlyJudged
  NumbersNote note_numbers_ = nullptr;
};

}  // namespace npu_emu::device
