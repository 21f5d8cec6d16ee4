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

bool applies(const Advice& advice, Product product, Dtype given, Dtypes supported) {
  return advice.products.contains(product) && advice.given.contains(given) &&
         (advice.offered - supported).empty();
}

std::string declared_advice(const Rules& rules, size_t index, Product product, Dtype given,
                            Dtypes supported) {
  for (const Advice& advice : rules.advice) {
    if (advice.argument == rules.arguments[index] && applies(advice, product, given, supported))
      return joined(advice.text, ".");
  }
  return {};
}

// Prefers a dtype of the same kind as `given`, integer or not, and then float32 or int32.
Dtype nearest_dtype(Dtype given, const std::vector<Dtype>& supported) {
  const auto rank = [&](Dtype dtype) {
    const auto is_whole = [](Dtype one) { return c10::isIntegralType(one, /*includeBool=*/true); };
    return std::pair(is_whole(dtype) != is_whole(given),
                     dtype != Dtype::Float && dtype != Dtype::Int);
  };
  return *std::min_element(supported.begin(), supported.end(),
                           [&](Dtype a, Dtype b) { return rank(a) < rank(b); });
}

std::string usual_advice(std::string_view argument, Product product, Dtype given,
                         Dtypes supported) {
  const std::vector<Dtype> taken = listed(supported);
  if (taken.empty()) return joined("Leave ", argument, " out.");
  const std::string nearest = torch_name(nearest_dtype(given, taken));
  if (given == kOmitted) return joined("Pass ", argument, ", in ", nearest, ".");
  if (const Advice advice = use_float16(argument); applies(advice, product, given, supported))
    return joined(advice.text, ".");
  if (c10::isComplexType(given)) {
    return joined("Compute the real and the imaginary part apart, in ", nearest,
                  ", or do this step on the CPU.");
  }
  return joined("Use ", nearest, " in place of ", torch_name(given), " there, as in x.to(torch.",
                nearest, ").");
}

std::string refused_dtype(std::string_view argument, Dtype given, Dtypes supported) {
  if (listed(supported).empty())
    return joined("Tensor ", argument, " is not supported, should be None");
  return joined("Tensor ", argument,
                given == kOmitted ? " is missing" : " not implemented for " + device_name(given));
}

std::string support_list(Dtypes supported) {
  std::string list;
  for (const Dtype dtype : listed(supported)) list += device_name(dtype) + ",";
  return list.empty() ? "" : joined(", should be in dtype support list [", list, "]");
}

// Ends the complaint with the products that accept the call, and then with the advice.
Reason completed(Reason reason, const std::string& elsewhere) {
  reason.message =
      joined(reason.complaint, elsewhere, reason.advice.empty() ? "" : " ", reason.advice);
  return reason;
}

// `condition` names the other arguments, if the dtype is refused only in combination with them.
Reason dtype_reason(const Rules& rules, size_t index, Product product, Dtype given,
                    Dtypes supported, const std::string& condition, const std::string& elsewhere) {
  const std::string refused = refused_dtype(rules.arguments[index], given, supported);
  Reason reason;
  reason.complaint = invalid_parameter(rules, refused + support_list(supported) + condition);
  reason.cause = invalid_parameter(rules, refused + condition);
  reason.advice = declared_advice(rules, index, product, given, supported);
  reason.argument = rules.arguments[index];
  if (condition.empty() && given != kOmitted && !listed(supported).empty()) reason.dtype = given;
  reason = completed(reason, elsewhere);
  // The message lists the dtypes already, so only the report gets this advice.
  if (reason.advice.empty())
    reason.advice = usual_advice(reason.argument, product, given, supported);
  return reason;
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

Reason lacks_operator(const Rules& rules, Product product) {
  const std::string& call = rules.device_call.empty() ? rules.name : rules.device_call;
  const auto& [retired_on, retirement] = rules.retired;
  const std::string complaint =
      retired_on.contains(product)
          ? joined(retirement, ".")
          : joined("call ", call, " failed: the product lacks this operator.");
  return completed(
      Reason::plain(complaint, rules.if_lacking.empty() ? "" : joined(rules.if_lacking, ".")),
      emulating(product, rules.owners, "support", "it"));
}

Reason wrong_dtypes(const Rules& rules, Product product, c10::ArrayRef<Dtype> given) {
  // First the dtypes that the product never takes for an argument, whatever the others are.
  for (size_t i = 0; i < given.size(); ++i) {
    const Dtypes supported = rules.supported(i, product);
    if (supported.contains(given[i])) continue;
    Products takers;
    for (const Product other : kEveryProduct.members()) {
      if (rules.supported(i, other).contains(given[i])) takers |= {other};
    }
    return dtype_reason(rules, i, product, given[i], supported, "",
                        accepted_elsewhere(product, takers, torch_name(given[i]) + " here"));
  }

  // Each dtype is legal alone. Later arguments matter less, so ask to change the last one.
  for (size_t i = given.size(); i-- > 0;) {
    const Dtypes alternatives = closest_alternatives(rules, product, given, i);
    if (alternatives.empty()) continue;
    const std::string condition = " when " + other_arguments(rules, given, i);
    return dtype_reason(rules, i, product, given[i], alternatives, condition,
                        accepted_elsewhere(product, rules.accepting(given), "this combination"));
  }
  throw std::logic_error("a refused call must differ from its closest row");
}

std::string accepted_elsewhere(Product product, Products others, std::string_view what) {
  return emulating(product, others, "accept", what);
}

}  // namespace npu_emu
