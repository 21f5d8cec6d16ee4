#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>
#include <c10/util/StringUtil.h>

#include <string>
#include <type_traits>

#include "judge/active_recorders.h"

namespace npu_emu {

using DtypeList = c10::SmallVector<Dtype, 8>;

// The dtypes of the tensors among the values. A list counts by its first member.
DtypeList dtypes_of(c10::ArrayRef<c10::IValue> values);

// A piece of a reason that says what to do. It goes to the report, and not into the message.
struct Fix {
  std::string_view text;
};

inline std::ostream& operator<<(std::ostream& message, const Fix& /*fix*/) {
  return message;
}

// One call on its way to a verdict. Each check narrows the products that accept it, and the call
// ends in an exception as soon as none is left. With no active recorder, only the running
// product is judged. The pieces of a reason are formatted only if the check fails.
class Call {
 public:
  // `only_forwards` marks a composite that has no rules. It leaves the verdict to its parts.
  Call(const Rules& rules, bool only_forwards);

  // Tells the recorders the dtypes of these tensors.
  void describe(c10::ArrayRef<c10::IValue> arguments);

  // The kernel does not depend on the checks, so a recorder may keep going when no product accepts.
  void can_run_anyway() { can_run_anyway_ = true; }

  void check_dtypes(c10::ArrayRef<Dtype> given) { check_dtypes(rules_, given, kEveryProduct); }

  // For an operator whose arguments each have rules of their own.
  void count_as_checked(Products products) { checked_ |= products; }
  void check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products);
  template <typename... Pieces>
  void refuse(const Rules& rules, Products products, const Pieces&... reason) {
    object(rules, products, Ground::kDevice, sentence_of(reason...));
  }

  // For a rule that may not bind these products. A doubt raises nothing, and only recorders see it.
  void doubt(Products products, Kind doubt, c10::function_ref<Reason(Product)> reason_for) {
    doubts_.object(products, doubt, reason_for);
  }

  // A check that is slow to make can ask first whether it could change anything.
  bool takes_doubts() const { return !recorders_.empty(); }
  bool judges_any_of(Products products) const { return !(verdict_.accepting() & products).empty(); }

  // Any card runs this call, so it is not counted among the calls that had no rule.
  void needs_no_rule() { needs_rule_ = false; }

  // The device refuses the call unless this holds.
  template <typename... Pieces>
  void require(bool holds, const Pieces&... reason) {
    require_on(kEveryProduct, holds, reason...);
  }

  template <typename... Pieces>
  void require_on(Products products, bool holds, const Pieces&... reason) {
    if (!holds) object(products, Ground::kDevice, sentence_of(reason...));
  }

  // As `require`, for a rule of which one part is an upper limit on a size.
  template <typename... Pieces>
  void require_with_limit(bool holds, bool is_within_limit, const Pieces&... reason) {
    require_on(holds ? kWithSizeLimits : kEveryProduct, holds && is_within_limit, reason...);
  }

  // A refusal whose reason is already worded.
  void refuse(Products products, const Reason& reason);

  // As `require_on`, for a limit that is ours or torch's, whose message has no error code.
  template <typename... Pieces>
  void limit(Products products, bool holds, const Pieces&... reason) {
    if (!holds) object(products, Ground::kOwnLimit, sentence_of(reason...));
  }

  // These products may run the call, but we lack it unless this holds.
  template <typename... Pieces>
  void emulate_only_if(Products products, bool holds, const Pieces&... reason) {
    if (!holds) object(products, Ground::kGap, sentence_of(reason...));
  }

  // Ends the checks, and tells whether `result` needs values: a meta or empty one does not.
  // A body must not write before it has called computes().
  bool computes(const at::Tensor& result);

  // Chooses the arithmetic, once the checks have ended.
  bool card_has(Capability capability) const { return has(running_, capability); }

  // Tells the recorders, and raises the running product's objection. Calling conclude() again does
  // nothing.
  void conclude();

 private:
  enum class Ground : uint8_t { kDevice, kOwnLimit, kGap };

  struct Sentence {
    std::string text;
    std::string cause;
    std::string advice;
  };

  // The cause keeps only the pieces that are strings, so calls that differ in a size share it.
  template <typename... Pieces>
  static Sentence sentence_of(const Pieces&... pieces) {
    Sentence sentence{c10::str(pieces...), {}, {}};
    const auto add_words = [&](const auto& piece) {
      if constexpr (std::is_convertible_v<decltype(piece), std::string_view>)
        sentence.cause += piece;
      if constexpr (std::is_same_v<decltype(piece), const Fix&>) sentence.advice = piece.text;
    };
    (add_words(pieces), ...);
    return sentence;
  }

  void object(Products products, Ground ground, const Sentence& sentence) {
    object(rules_, products, ground, sentence);
  }
  void object(const Rules& rules, Products products, Ground ground, const Sentence& sentence);
  void conclude_if_lost();

  const Rules& rules_;
  ActiveRecorders recorders_;
  DtypeList dtypes_;
  Product running_;
  Verdict verdict_;
  Verdict doubts_;
  bool needs_rule_;
  Products checked_;  // the products for which a rule was applied
  bool can_run_anyway_ = false;
  bool concluded_ = false;
};

// A whole call that these products refuse. A run that keeps going still makes the call.
void refuse_call(std::string_view op, Products products, const std::string& reason,
                 const std::string& advice);

}  // namespace npu_emu
