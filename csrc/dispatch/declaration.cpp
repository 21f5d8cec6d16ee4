#include "dispatch/declaration.h"

#include "dispatch/registry.h"

namespace npu_emu {

Declaration::Declaration(const std::string& schema, Body body) {
  traits_.schema = schema;
  traits_.body = body;
  traits_.rules.name = schema.substr(0, schema.find_first_of(".("));
}

Declaration& Declaration::device_call(const char* name, int code_of_shape_errors) {
  traits_.rules.code_of_shape_errors = code_of_shape_errors;
  traits_.rules.device_call = name;
  return *this;
}

Declaration& Declaration::device_call_if(std::string_view argument,
                                         bool (*applies)(const c10::IValue&), const char* name) {
  traits_.other_call = {argument, applies, name};
  return *this;
}

Declaration& Declaration::accepts(Products products, std::initializer_list<ArgumentRule> by_name) {
  traits_.rules.accept(products, by_name);
  return *this;
}

Declaration& Declaration::bfloat16_only_on_cards_that_have_it() {
  traits_.rules.withdraw(kBF16, products_without(Capability::kBFloat16));
  for (const std::string_view argument : traits_.rules.arguments) {
    traits_.rules.advice.push_back(use_float16(argument));
  }
  return *this;
}

Declaration& Declaration::takes_narrow_floats() {
  traits_.takes_narrow_floats = true;
  return *this;
}

Declaration& Declaration::carries(std::string_view tensor, std::string_view told_by) {
  traits_.rules.index_of(tensor);  // throws for a misspelt name
  traits_.carriers.emplace_back(tensor, told_by);
  return takes_narrow_floats();
}

Declaration& Declaration::lists_every_dtype() {
  traits_.lists_every_dtype = true;
  return *this;
}

Declaration& Declaration::retired_on(Products products, std::string_view reason) {
  traits_.rules.retire(products, reason);
  return *this;
}

Declaration& Declaration::advises(Products products, std::string_view argument,
                                  std::string_view text) {
  traits_.rules.index_of(argument);  // throws for a misspelt name
  traits_.rules.advice.push_back({argument, products, text});
  return *this;
}

Declaration& Declaration::advises_if_lacking(std::string_view text) {
  traits_.rules.if_lacking = text;
  return *this;
}

Declaration& Declaration::reads(std::string_view argument, c10::ArrayRef<Alias> aliases) {
  traits_.rules.index_of(argument);  // throws for a misspelt name
  for (const Alias alias : aliases) traits_.aliases.emplace_back(argument, alias);
  return *this;
}

Declaration& Declaration::does_not_emulate(std::initializer_list<std::string_view> arguments) {
  traits_.not_emulated = arguments;
  return *this;
}

Declaration& Declaration::does_not_emulate(Products products,
                                           std::initializer_list<ArgumentRule> by_name) {
  traits_.gaps.push_back({products, by_name});
  return *this;
}

Declaration& Declaration::ignores(std::initializer_list<std::string_view> arguments) {
  traits_.ignored = arguments;
  return *this;
}

Declaration& Declaration::on_host(std::initializer_list<std::string_view> arguments) {
  traits_.on_host = arguments;
  return *this;
}

Declaration& Declaration::with_backward(Backward backward) {
  traits_.backward = backward;
  return gradient(Gradient::kByBackward);
}

Declaration& Declaration::in_atb() {
  traits_.in_atb = true;
  return *this;
}

Declaration& Declaration::refuses(Products products, std::initializer_list<ArgumentRule> by_name,
                                  std::string_view reason) {
  traits_.gaps.push_back({products, by_name, reason});
  return *this;
}

Declaration& Declaration::also_takes_self() {
  traits_.also_takes_self = true;
  return *this;
}

Declaration& Declaration::follows(std::string_view other) {
  const Traits& followed = entry_named(other).traits;
  Rules rules = followed.rules;
  rules.name = traits_.rules.name;
  traits_.rules = std::move(rules);
  traits_.follows = true;
  traits_.aliases = followed.aliases;
  return *this;
}

Declaration& Declaration::renames(std::string_view argument, std::string_view in_schema) {
  traits_.renamed.emplace_back(argument, in_schema);
  return *this;
}

Declaration& Declaration::reported_as(const char* name) {
  traits_.rules.name = name;
  return *this;
}

Declaration& Declaration::composite() {
  traits_.is_composite = true;
  return *this;
}

Declaration& Declaration::gradient(Gradient kind) {
  traits_.gradient = kind;
  return *this;
}

Declaration& Declaration::does_not_emulate_gradient() {
  traits_.lacks_gradient_here = true;
  return *this;
}

Declaration& Declaration::in_torch_npu(std::string_view doc) {
  traits_.torch_npu_doc = doc;
  return *this;
}

void Operator::dispatch(Stack& stack) const {
  if (entry_ == nullptr) entry_ = &entry_named(name_);
  const Entry& entry = *entry_;
  const std::vector<c10::Argument>& arguments = entry.schema.arguments();
  while (stack.size() < arguments.size())
    stack.push_back(arguments[stack.size()].default_value().value());
  entry.handle.callBoxed(stack);
}

}  // namespace npu_emu
