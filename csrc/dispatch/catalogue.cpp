#include "dispatch/catalogue.h"

#include <map>

#include "dispatch/registry.h"
#include "rules/prose.h"

namespace npu_emu {

std::vector<const Rules*> all_rules() {
  std::map<std::string_view, const Rules*> by_name;
  for (const Entry& entry : entries()) {
    const Rules& rules = entry.traits.rules;
    if (!rules.rows.empty()) by_name.emplace(rules.name, &rules);
  }
  std::vector<const Rules*> found;
  found.reserve(by_name.size());
  for (const auto& [name, rules] : by_name) found.push_back(rules);
  return found;
}

const Rules& rules_of(std::string_view op) {
  const std::vector<const Rules*> known = all_rules();
  for (const Rules* rules : known) {
    if (rules->name == op) return *rules;
  }
  throw std::invalid_argument(
      c10::str("unknown operator '", op, "'; the valid ones are ",
               in_words(known, "and", [](const Rules* rules) { return rules->name; })));
}

std::vector<TorchNpuFunction> torch_npu_functions() {
  std::vector<TorchNpuFunction> functions;
  for (const Entry& entry : entries()) {
    const Traits& traits = entry.traits;
    if (!traits.torch_npu_doc.empty()) functions.push_back({traits.schema, traits.torch_npu_doc});
  }
  return functions;
}

}  // namespace npu_emu
