#include "rules/messages.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "rules/prose.h"

namespace npu_emu {
namespace {

std::string emulating(Product product, Products others, std::string_view verb,
                      std::string_view object) {
  const std::vector<Product> members = others.members();
  return joined(" Emulating ", name_of(product), "; ",
                members.empty() ? "no product" : in_words(members, "and", name_of), " ", verb,
                members.size() > 1 ? " " : "s ", object, ".");
}

std::string advice_on(const Rules& rules, size_t index, Product product, Dtype given) {
  for (const Advice& advice : rules.advice) {
    if (advice.argument == rules.arguments[index] && advice.products.contains(product) &&
        advice.given.contains(given)) {
      return joined(" ", advice.text, ".");
    }
  }
  return {};
}

std::string device_complaint(std::string_view argument, Dtype given, Dtypes supported) {
  std::string list;
  for (const Dtype dtype : listed(supported)) list += device_name(dtype) + ",";
  if (list.empty()) return joined("Tensor ", argument, " is not supported, should be None");
  return joined("Tensor ", argument,
                given == kOmitted ? " is missing" : " not implemented for " + device_name(given),
                ", should be in dtype support list [", list, "]");
}

// The dtypes that argument `index` takes in the product's rows that are closest to the call.
// Empty if those rows all hold it as given.
Dtypes closest_alternatives(const Rules& rules, Product product, c10::ArrayRef<Dtype> given,
                            size_t index) {
  size_t fewest = given.size();
  for (const Row& row : rules.rows) {
    if (row.products.contains(product)) fewest = std::min(fewest, row.mismatches(given));
  }
  Dtypes alternatives;
  for (const Row& row : rules.rows) {
    if (row.products.contains(product) && row.mismatches(given) == fewest &&
        !row.dtypes[index].contains(given[index])) {
      alternatives |= row.dtypes[index];
    }
  }
  return alternatives;
}

std::string other_arguments(const Rules& rules, c10::ArrayRef<Dtype> given, size_t index) {
  std::vector<size_t> others;
  for (size_t i = 0; i < given.size(); ++i) {
    if (i != index && given[i] != kOmitted) others.push_back(i);
  }
  return in_words(others, "and", [&](size_t i) {
    return joined(rules.arguments[i], " is ", torch_name(given[i]));
  });
}

}  // namespace

std::string own_limit(const Rules& rules, const std::string& reason) {
  return joined(rules.name, ": ", reason, ".");
}

std::string invalid_parameter(const Rules& rules, const std::string& reason, int code) {
  if (rules.device_call.empty()) return own_limit(rules, reason);
  // The conversions in the format take as much room as the code's digits.
  std::string text(std::strlen(kDeviceError) + rules.device_call.size() + reason.size(), '\0');
  text.resize(std::snprintf(text.data(), text.size() + 1, kDeviceError, rules.device_call.c_str(),
                            code, reason.c_str()));
  return text;
}

std::string lacks_operator(const Rules& rules, Product product) {
  return joined("call ", rules.device_call.empty() ? rules.name : rules.device_call,
                " failed: the product lacks this operator.",
                emulating(product, rules.owners, "support", "it"),
                rules.if_lacking.empty() ? "" : joined(" ", rules.if_lacking, "."));
}

std::string wrong_dtypes(const Rules& rules, Product product, c10::ArrayRef<Dtype> given) {
  // First the dtypes that the product never takes for an argument, whatever the others are.
  for (size_t i = 0; i < given.size(); ++i) {
    const Dtypes supported = rules.supported(i, product);
    if (supported.contains(given[i])) continue;
    Products takers;
    for (const Product other : kProducts) {
      if (rules.supported(i, other).contains(given[i])) takers |= {other};
    }
    return joined(
        invalid_parameter(rules, device_complaint(rules.arguments[i], given[i], supported)),
        accepted_elsewhere(product, takers, torch_name(given[i]) + " here"),
        advice_on(rules, i, product, given[i]));
  }

  // Each dtype is legal alone. Later arguments are the lesser ones, so ask to change the last.
  for (size_t i = given.size(); i-- > 0;) {
    const Dtypes alternatives = closest_alternatives(rules, product, given, i);
    if (alternatives.empty()) continue;
    return joined(invalid_parameter(
                      rules, joined(device_complaint(rules.arguments[i], given[i], alternatives),
                                    " when ", other_arguments(rules, given, i))),
                  accepted_elsewhere(product, rules.accepting(given), "this combination"),
                  advice_on(rules, i, product, given[i]));
  }
  throw std::logic_error("a refused call must differ from its closest row");
}

std::string accepted_elsewhere(Product product, Products others, std::string_view what) {
  return emulating(product, others, "accept", what);
}

}  // namespace npu_emu
