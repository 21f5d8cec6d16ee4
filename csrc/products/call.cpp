#include "products/call.h"

#include <algorithm>
#include <stdexcept>

#include "products/prose.h"

namespace npu_emu {
namespace {

// The number of arguments that the row does not hold as given.
size_t mismatches(const Row& row, c10::ArrayRef<Dtype> given) {
  size_t count = 0;
  for (size_t i = 0; i < given.size(); ++i) count += row.dtypes[i].contains(given[i]) ? 0 : 1;
  return count;
}

template <typename Predicate>
Products products_where(const Rules& rules, Predicate holds) {
  Products found;
  for (const Row& row : rules.rows) {
    if (holds(row)) found |= row.products;
  }
  return found;
}

// The dtypes that argument `index` takes in the product's rows that are closest to the call.
// Empty if those rows all hold it as given.
Dtypes closest_alternatives(const Rules& rules, Product product, c10::ArrayRef<Dtype> given,
                            size_t index) {
  size_t fewest = given.size();
  for (const Row& row : rules.rows) {
    if (row.products.contains(product)) fewest = std::min(fewest, mismatches(row, given));
  }
  Dtypes alternatives;
  for (const Row& row : rules.rows) {
    if (row.products.contains(product) && mismatches(row, given) == fewest &&
        !row.dtypes[index].contains(given[index])) {
      alternatives |= row.dtypes[index];
    }
  }
  return alternatives;
}

std::string device_complaint(std::string_view argument, Dtype given, Dtypes supported) {
  std::string list;
  for (const Dtype dtype : listed(supported)) list += device_name(dtype) + ",";
  if (list.empty()) return c10::str("Tensor ", argument, " is not supported, should be None");
  return c10::str("Tensor ", argument,
                  given == kOmitted ? " is missing" : " not implemented for " + device_name(given),
                  ", should be in dtype support list [", list, "]");
}

std::string other_arguments(const Rules& rules, c10::ArrayRef<Dtype> given, size_t index) {
  std::vector<size_t> others;
  for (size_t i = 0; i < given.size(); ++i) {
    if (i != index && given[i] != kOmitted) others.push_back(i);
  }
  return in_words(others, "and", [&](size_t i) {
    return c10::str(rules.arguments[i], " is ", torch_name(given[i]));
  });
}

}  // namespace

Call::Call(std::string_view op, std::string_view device_op)
    : rules_(rules_of(op)),
      device_op_(device_op.empty() ? rules_.device_op : device_op),
      product_(current_product()) {
  const Products owners = products_where(rules_, [](const Row&) { return true; });
  if (!owners.contains(product_)) {
    throw std::runtime_error(c10::str("call ", device_op_,
                                      " failed: the product lacks this operator.",
                                      emulating(owners, "support", "it")));
  }
}

void Call::check_dtypes(c10::ArrayRef<Dtype> given) const {
  const auto holds_call = [&](const Row& row) { return mismatches(row, given) == 0; };
  if (!products_where(rules_, holds_call).contains(product_)) refuse_dtypes(given);
}

void Call::refuse_dtypes(c10::ArrayRef<Dtype> given) const {
  // First the dtypes that the product never takes for an argument, whatever the others are.
  for (size_t i = 0; i < given.size(); ++i) {
    const std::string_view argument = rules_.arguments[i];
    const Dtypes supported = supported_dtypes(rules_.op, argument, product_);
    if (supported.contains(given[i])) continue;
    const Products takers =
        products_where(rules_, [&](const Row& row) { return row.dtypes[i].contains(given[i]); });
    refuse(c10::str(device_complaint(argument, given[i], supported), ".",
                    emulating(takers, "accept", torch_name(given[i]) + " here"),
                    advice_on(argument)));
  }

  // Each dtype is legal alone. Later arguments are the lesser ones, so ask to change the last.
  for (size_t i = given.size(); i-- > 0;) {
    const Dtypes alternatives = closest_alternatives(rules_, product_, given, i);
    if (alternatives.empty()) continue;
    const Products takers =
        products_where(rules_, [&](const Row& row) { return mismatches(row, given) == 0; });
    refuse(c10::str(device_complaint(rules_.arguments[i], given[i], alternatives), " when ",
                    other_arguments(rules_, given, i), ".",
                    emulating(takers, "accept", "this combination"),
                    advice_on(rules_.arguments[i])));
  }
  throw std::logic_error("a refused call must differ from its closest row");
}

std::string Call::advice_on(std::string_view argument) const {
  for (const Advice& advice : rules_.advice) {
    if (advice.argument == argument && advice.products.contains(product_)) {
      return c10::str(" ", advice.text);
    }
  }
  return {};
}

void Call::refuse(const std::string& reason) const {
  throw std::runtime_error(
      c10::str("call ", device_op_, " failed, error code is 161002 (EZ1001): ", reason));
}

void Call::refuse_without(Trait trait, const std::string& reason) const {
  refuse(reason + emulating(products_with(trait), "accept", "it"));
}

std::string Call::emulating(Products others, std::string_view verb, std::string_view object) const {
  const std::vector<Product> members = others.members();
  return c10::str(" Emulating ", name_of(product_), "; ",
                  members.empty() ? "no product" : in_words(members, "and", name_of), " ", verb,
                  members.size() > 1 ? " " : "s ", object, ".");
}

}  // namespace npu_emu
