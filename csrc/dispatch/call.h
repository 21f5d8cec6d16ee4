#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>
#include <c10/util/StringUtil.h>

#include <string>
#include <type_traits>

#include "dispatch/audience.h"

namespace npu_emu {

using DtypeList = c10::SmallVector<Dtype, 8>;

// Those of the tensors among the values. A list counts by its first member.
DtypeList dtypes_of(c10::ArrayRef<c10::IValue> values);

// One call on its way to a verdict. Each check narrows the products that accept it, and the call
// ends in an exception as soon as none is left. With no recorder listening, only the running
// product is judged. The pieces of a reason are formatted only if the check fails.
class Call {
 public:
  // `is_step` marks a composite that has no rules. It leaves the verdict to its parts.
  Call(const Rules& rules, bool is_step);

  // For the recorders, who hear the dtypes of these tensors.
  void describe(c10::ArrayRef<c10::IValue> arguments);

  // Its kernel does not depend on the checks, so a recorder may keep going when no product accepts.
  void can_run_anyway() { can_run_anyway_ = true; }

  void check_dtypes(c10::ArrayRef<Dtype> given) { check_dtypes(rules_, given, kEveryProduct); }

  // For an operator whose arguments each have rules of their own.
  void count_as_checked(Products products) { checked_ |= products; }
  void check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products);
  template <typename... Pieces>
  void refuse(const Rules& rules, Products products, const Pieces&... reason) {
    object(rules, products, Ground::kDevice, reason_of(reason...));
  }

  // For the rules that may not bind a product. Their objections raise nothing; recorders hear them.
  Verdict& doubts() { return doubts_; }

  // The device refuses the call unless this holds.
  template <typename... Pieces>
  void require(bool holds, const Pieces&... reason) {
    require_on(kEveryProduct, holds, reason...);
  }

  template <typename... Pieces>
  void require_on(Products products, bool holds, const Pieces&... reason) {
    if (!holds) object(products, Ground::kDevice, reason_of(reason...));
  }

  // The same for a limit that is ours or torch's, whose message has no error code.
  template <typename... Pieces>
  void limit(Products products, bool holds, const Pieces&... reason) {
    if (!holds) object(products, Ground::kOwnLimit, reason_of(reason...));
  }

  // These products may run the call, but we lack it unless this holds.
  template <typename... Pieces>
  void emulate_only_if(Products products, bool holds, const Pieces&... reason) {
    if (!holds) object(products, Ground::kGap, reason_of(reason...));
  }

  // Ends the checks, and tells whether `result` needs values: a meta or empty one does not.
  // A body must not write before it has asked.
  bool computes(const at::Tensor& result);

  // Whose arithmetic to use, once the checks have ended.
  bool runs_on(Products products) const { return products.contains(running_); }

  // Tells the recorders, and raises the running product's objection. Only the first call counts.
  void conclude();

 private:
  enum class Ground : uint8_t { kDevice, kOwnLimit, kGap };

  struct Reason {
    std::string text;
    std::string cause;
  };

  // The cause is the reason without its figures.
  template <typename... Pieces>
  static Reason reason_of(const Pieces&... pieces) {
    Reason reason{c10::str(pieces...), {}};
    const auto add_words = [&](const auto& piece) {
      if constexpr (std::is_convertible_v<decltype(piece), std::string_view>) reason.cause += piece;
    };
    (add_words(pieces), ...);
    return reason;
  }

  void object(Products products, Ground kind, const Reason& reason) {
    object(rules_, products, kind, reason);
  }
  void object(const Rules& rules, Products products, Ground kind, const Reason& reason);
  void conclude_if_lost();

  const Rules& rules_;
  Audience audience_;
  DtypeList dtypes_;
  Product running_;
  Verdict verdict_;
  Verdict doubts_;
  bool is_step_;
  Products checked_;  // those for which a rule was applied
  bool can_run_anyway_ = false;
  bool concluded_ = false;
};

}  // namespace npu_emu
