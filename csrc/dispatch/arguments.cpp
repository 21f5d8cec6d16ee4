#include "dispatch/arguments.h"

#include <ATen/EmptyTensor.h>

#include <algorithm>
#include <functional>

#include "dispatch/boxed_tensors.h"
#include "rules/contains.h"
#include "rules/prose.h"

namespace npu_emu {
namespace {

c10::TypeKind kind_of(const c10::Argument& argument) {
  const c10::TypePtr& type = argument.real_type();
  const auto* optional = type->castRaw<c10::OptionalType>();
  return (optional != nullptr ? optional->getElementType() : type)->kind();
}

bool is_tensor(const c10::Argument& argument) {
  return kind_of(argument) == c10::TypeKind::TensorType;
}

bool is_dtype(const c10::Argument& argument) {
  return kind_of(argument) == c10::TypeKind::ScalarTypeType;
}

bool is_tensor_list(const c10::Argument& argument) {
  return argument.type()->isSubtypeOf(*c10::OptionalType::create(c10::ListType::ofTensors()));
}

// A list counts by its first member, and an empty list as left out. See check_lists.
Dtype dtype_of(const c10::IValue& value) {
  if (value.isNone()) return kOmitted;
  if (value.isTensorList())
    return value.toListRef().empty() ? kOmitted : value.toListRef()[0].toTensor().scalar_type();
  return value.isTensor() ? value.toTensor().scalar_type() : value.toScalarType();
}

std::string_view name_in_schema(const Traits& traits, std::string_view argument) {
  for (const auto& [in_rules, in_schema] : traits.renamed) {
    if (in_rules == argument) return in_schema;
  }
  return argument;
}

}  // namespace

bool fits_its_storage(const Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize(),
                                          tensor.storage_offset()) <= tensor.storage().nbytes();
}

Arguments::Arguments(const Traits& traits, const c10::FunctionSchema& schema)
    : traits_(traits), schema_(schema) {
  const std::vector<c10::Argument>& arguments = schema.arguments();
  const auto slot_at = [&](size_t position) {
    return Slot{arguments[position].name().c_str(), position};
  };
  const bool in_torch_npu = traits.takes_dtype_numbers();

  for (size_t i = 0; i < arguments.size(); ++i) {
    const bool is_emulated = !contains(traits.not_emulated, arguments[i].name());
    if (!is_emulated) not_emulated_.push_back(slot_at(i));
    const bool is_dropped = !is_emulated || contains(traits.ignored, arguments[i].name());
    if (is_dtype(arguments[i]) && in_torch_npu && is_emulated)
      torch_npu_dtypes_.push_back(slot_at(i));
    if (is_dropped) {
      dropped_.push_back(i);
      continue;
    }
    if (is_tensor_list(arguments[i]) && !traits.is_composite) lists_.push_back(slot_at(i));
    if (!is_tensor(arguments[i])) continue;
    const bool is_written = schema.is_mutable({c10::SchemaArgType::input, i});
    tensors_.insert(is_written ? tensors_.begin() : tensors_.end(), slot_at(i));
  }
  for (const std::string_view name : traits.rules.arguments) {
    std::optional<Slot>& slot = judged_.emplace_back();
    const auto position = schema.argumentIndexWithName(name_in_schema(traits, name));
    TORCH_INTERNAL_ASSERT(position || traits.follows || name == "out", schema.name(),
                          " has a rule for ", name, ", but no such argument");
    if (!position) continue;
    const c10::Argument& judged = arguments[*position];
    if (!is_tensor(judged) && !is_tensor_list(judged) && !is_dtype(judged)) continue;
    slot = slot_at(*position);
    for (const auto& [argument, alias] : traits.aliases) {
      if (argument == name) slot->aliases.push_back(alias);
    }
    for (const auto& [tensor, told_by] : traits.carriers) {
      if (tensor == name) slot->told_by = schema.argumentIndexWithName(told_by).value();
    }
    if (is_tensor(arguments[*position]) && in_torch_npu) torch_npu_dtypes_.push_back(*slot);
  }
  const bool takes_all =
      traits.body.run_by_name != nullptr || traits.body.arity + dropped_.size() == arguments.size();
  TORCH_INTERNAL_ASSERT(takes_all && not_emulated_.size() == traits.not_emulated.size(),
                        schema.name(), " is declared with arguments that do not fit its schema");
}

void Arguments::check_dense(const c10::IValue* values) const {
  for (const Slot& slot : tensors_) {
    if (!values[slot.position].isNone())
      check_dense(slot.name, values[slot.position].toTensor(), values);
  }
  for (const Slot& slot : lists_) {
    for_each_tensor(values[slot.position],
                    [&](const Tensor& member) { check_dense(slot.name, member, values); });
  }
}

void Arguments::check_dense(const char* name, const Tensor& tensor,
                            const c10::IValue* values) const {
  TORCH_CHECK(tensor.defined(), "npu_emu: ", name, " must be a tensor, not None");
  TORCH_CHECK(tensor.layout() == at::kStrided && !tensor.is_nested() && !tensor.is_quantized() &&
                  (tensor.is_cpu() || tensor.is_meta() ||
                   (traits_.is_composite && tensor.is_privateuseone())),
              "npu_emu: ", name, " must be a dense CPU or meta tensor, not a ",
              c10::legacyExtractDispatchKey(tensor.key_set()), " one");
  const Slot& first = tensors_.front();
  if (values[first.position].toTensor().is_meta()) return;
  TORCH_CHECK(!tensor.is_meta(), "npu_emu: ", first.name, " is on the CPU, but ", name,
              " is a meta tensor and has no data");
  TORCH_CHECK((traits_.is_composite && (is_wrapper(tensor) || !tensor.has_storage())) ||
                  fits_its_storage(tensor),
              "npu_emu: ", name, " reaches outside its storage, which was freed or shrunk");
}

void Arguments::require_device(c10::IValue* values) const {
  const auto check = [&](const std::string& name, const Tensor& tensor) {
    TORCH_CHECK(tensor.defined(), "npu::", schema_.name(), ": ", name,
                " is None, expected a tensor");
    if (tensor.is_privateuseone() || tensor.is_meta()) return;
    raise_on_every_product(
        schema_.name(),
        Reason::plain(c10::str("npu::", schema_.name(), " runs only on the device, but ", name,
                               " is on ", tensor.device(), ". Move it there with .npu()"),
                      "Move every tensor of the call with .npu()."));
  };
  for (size_t i = 0; i < schema_.arguments().size(); ++i) {
    const std::string& name = schema_.arguments()[i].name();
    if (contains(traits_.on_host, name) || contains(traits_.ignored, name)) continue;
    if (values[i].isTensor()) check(name, values[i].toTensor());
    if (!values[i].isTensorList()) continue;
    for (const c10::IValue& member : values[i].toListRef()) check(name, member.toTensor());
  }
  if (const auto device = schema_.argumentIndexWithName("device");
      device && values[*device].isNone()) {
    values[*device] = at::Device(at::kPrivateUse1);
  }
}

void Arguments::judge(Call& call, c10::IValue* values) const {
  check_defaults(call, values);
  read_dtype_numbers(call, values);
  if (traits_.rules.rows.empty()) return;
  c10::SmallVector<Dtype, 8> given;
  for (const std::optional<Slot>& slot : judged_) given.push_back(read(call, slot, values));
  check_lists(call, values);
  check_gaps(call, given);
  check_unlisted(call, given);
  call.check_dtypes(given);
}

void Arguments::drop_unused(Stack& stack) const {
  // Positions count from the top of the stack, so erasing in the schema's order keeps them valid.
  for (const size_t position : dropped_) {
    stack.erase(stack.end() - static_cast<ptrdiff_t>(schema_.arguments().size() - position));
  }
}

Dtype Arguments::read(Call& call, const std::optional<Slot>& slot, c10::IValue* values) const {
  if (!slot) return kOmitted;
  c10::IValue& value = values[slot->position];
  if (slot->told_by && !values[*slot->told_by].isNone() && dtype_of(value) != kOmitted) {
    const Dtype told = values[*slot->told_by].toScalarType();
    const Dtype carried = carried_dtype(dtype_of(value), told);
    call.emulate_only_if(kEveryProduct, carried == told, slot->name, " is ", torch_name(carried),
                         " and is said to hold ", torch_name(told), ", which is not emulated");
    return carried;
  }
  const Dtype meant = meaning_of(dtype_of(value), slot->aliases);
  if (!value.isTensor() && !value.isList() && meant != kOmitted) value = meant;
  return meant;
}

// A rule gives a list one dtype, so every member must have it.
void Arguments::check_lists(Call& call, const c10::IValue* values) const {
  for (const std::optional<Slot>& slot : judged_) {
    if (!slot || !values[slot->position].isTensorList()) continue;
    const c10::IValue& list = values[slot->position];
    const char* name = slot->name;
    for (const c10::IValue& member : list.toListRef()) {
      call.require(dtype_of(member) == dtype_of(list), "the tensors of ", name,
                   " must have one dtype");
    }
  }
}

void Arguments::check_defaults(Call& call, const c10::IValue* values) const {
  for (const Slot& slot : not_emulated_) {
    const c10::IValue& value = values[slot.position];
    const c10::IValue usual =
        schema_.arguments()[slot.position].default_value().value_or(c10::IValue());
    call.emulate_only_if(kEveryProduct, usual.isNone() ? value.isNone() : value == usual, slot.name,
                         " is not emulated; leave it at its default, ", usual);
  }
}

void Arguments::read_dtype_numbers(Call& call, c10::IValue* values) const {
  for (const Slot& slot : torch_npu_dtypes_) {
    c10::IValue& value = values[slot.position];
    const Dtype dtype = value.isInt() ? dtype_numbered(value.toInt()) : dtype_of(value);
    call.emulate_only_if(kEveryProduct, traits_.takes_narrow_floats || !is_narrow_float(dtype),
                         slot.name, " is a float8 or float4 type, which is not emulated");
    if (!value.isInt()) continue;
    call.emulate_only_if(k950, value.toInt() != static_cast<int64_t>(Dtype::Float4_e2m1fn_x2),
                         slot.name, " is torch.float4_e2m1fn_x2, which is not emulated",
                         Fix{"Pass torch_npu.float4_e2m1fn_x2."});
    value = dtype;
  }
}

void Arguments::check_gaps(Call& call, c10::ArrayRef<Dtype> given) const {
  const auto dtype_in = [&](const ArgumentRule& rule) {
    return given[traits_.rules.index_of(rule.argument)];
  };
  const auto holds = [&](const ArgumentRule& rule) {
    return rule.takes.dtypes.contains(dtype_in(rule));
  };
  const auto spell = [&](const ArgumentRule& rule) {
    return joined(rule.argument, " is ", torch_name(dtype_in(rule)));
  };
  for (const auto& [products, by_name, limit] : traits_.gaps) {
    if (!std::all_of(by_name.begin(), by_name.end(), holds)) continue;
    call.limit(products, limit.empty(), limit);
    call.emulate_only_if(products, false, in_words(by_name, "and", spell),
                         ", which is not emulated");
  }
}

void Arguments::check_unlisted(Call& call, c10::ArrayRef<Dtype> given) const {
  if (!call.judges_any_of(k950) || traits_.lists_every_dtype || !traits_.is_of_torch_npu()) return;
  if (traits_.in_atb) return;  // ATB is one library for every product
  if (traits_.takes_narrow_floats && (kNarrowFloats | kU8).contains(given.front())) return;
  const Products unlisted = k950 - traits_.rules.accepting(given);
  if (unlisted.empty()) return;
  std::vector<std::string> dtypes;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i] != kOmitted)
      dtypes.push_back(joined(traits_.rules.arguments[i], " is ", torch_name(given[i])));
  }
  call.emulate_only_if(unlisted, false, in_words(dtypes, "and", std::identity()),
                       ", which this card may take, but which is not emulated",
                       Fix{"Use dtypes that `npu-emu info` lists for this function."});
}

}  // namespace npu_emu
