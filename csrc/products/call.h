#pragma once

#include <c10/util/ArrayRef.h>
#include <c10/util/StringUtil.h>

#include <string>
#include <string_view>

#include "products/table.h"

namespace npu_emu {

// One call of an operator on the current product. Its methods refuse as the device does: they
// throw a one-line std::runtime_error that starts with the device's own words.
class Call {
 public:
  // Refuses if the product lacks the operator. `device_op` replaces the table's name for it.
  explicit Call(std::string_view op, std::string_view device_op = {});

  // Takes one dtype for each of the table's arguments, in its order.
  void check_dtypes(c10::ArrayRef<Dtype> given) const;

  // The pieces of the reason are formatted only on refusal.
  template <typename... Pieces>
  void require(bool holds, const Pieces&... reason) const {
    if (!holds) refuse(c10::str(reason..., "."));
  }

  bool has(Trait trait) const { return products_with(trait).contains(product_); }

  // Refuses a call that needs a trait, and names the products that have it.
  [[noreturn]] void refuse_without(Trait trait, const std::string& reason) const;

  // The table's advice on this argument, after a space; empty if it has none.
  std::string advice_on(std::string_view argument) const;

  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  [[noreturn]] void refuse_dtypes(c10::ArrayRef<Dtype> given) const;
  std::string emulating(Products others, std::string_view verb, std::string_view object) const;

  const Rules& rules_;
  std::string_view device_op_;
  Product product_;
};

}  // namespace npu_emu
