#include "device/recipes/widening.h"

#include <map>
#include <set>

namespace npu_emu::device {
namespace {

bool is_dtype_argument(const c10::Argument& argument) {
  return argument.name() == "dtype" || argument.name() == "input_dtype";
}

// float64 holds all of these exactly, and int64 up to 2^53.
constexpr Dtypes kWholeNumbers = kI8 | kU8 | kI32 | kI64 | Dtypes{Dtype::Short, Dtype::Bool};

bool fits_float64(const Boxed& call) {
  constexpr int64_t kLargest = int64_t{1} << 53;
  bool fits = true;
  for (size_t i = 0; i < call.size(); ++i) {
    if (call.arguments()[i].is_out()) continue;
    for_each_tensor(call[i], [&](const Tensor& tensor) {
      fits &= tensor.scalar_type() != at::kLong || tensor.clamp(-kLargest, kLargest).equal(tensor);
    });
  }
  return fits;
}

// What may decide whether the CPU has a kernel: the dtypes, and the modes that words or flags give.
std::string kind_of_call(const Boxed& call) {
  std::string kind;
  for (size_t i = 0; i < call.size(); ++i) {
    const IValue& value = call[i];
    for_each_tensor(value,
                    [&](const Tensor& tensor) { kind += c10::toString(tensor.scalar_type()); });
    if (value.isString() || value.isBool() || is_dtype_argument(call.arguments()[i]))
      kind += c10::str(value);
    kind += ',';
  }
  return kind;
}

// Leaves the arguments on the stack if the CPU lacks the dtype.
bool try_cpu_kernel(const HostCall& call) {
  const c10::SmallVector<IValue, 8> arguments(call.values().begin(), call.values().end());
  try {
    call.run_cpu_kernel();
    return true;
  } catch (const c10::NotImplementedError&) {
    call.give();
    call.stack.insert(call.stack.end(), arguments.begin(), arguments.end());
    return false;
  }
}

}  // namespace

Dtype leading_dtype(const Boxed& call) {
  for (const IValue& value : call.values()) {
    if (value.isTensor() && value.toTensor().defined()) return value.toTensor().scalar_type();
  }
  const IValue* dtype = call.find("dtype");
  return dtype != nullptr && dtype->isInt() ? dtype->toScalarType() : kOmitted;
}

bool is_all_16_bit(const Boxed& call) {
  const DtypeList dtypes = dtypes_of(call.values());
  return is_16_bit(leading_dtype(call)) &&
         std::all_of(dtypes.begin(), dtypes.end(), [&](Dtype dtype) {
           return dtype == dtypes.front() || !c10::isFloatingType(dtype);
         });
}

void run_widened(const Boxed& call, Widening widening, c10::function_ref<void()> run) {
  const IValue* training = call.find("training");
  const bool is_training = training != nullptr && training->toBool();
  std::vector<TensorPair> written;  // each as given, and widened
  for (size_t i = 0; i < call.size(); ++i) {
    const c10::Argument& argument = call.arguments()[i];
    if (argument.name() == "index" || argument.name() == "indices") continue;
    if (is_dtype_argument(argument) && call[i].isInt()) {
      widening.result = call[i].toScalarType();
      if (!widening.narrow.contains(widening.result)) continue;
      call[i] = widening.wide;
    }
    replace_tensors(call[i], [&](const Tensor& tensor) {
      if (!widening.narrow.contains(tensor.scalar_type())) return tensor;
      Tensor wide = tensor.to(widening.wide);
      if (is_training ? may_be_written(argument) : is_written(argument))
        written.emplace_back(tensor, wide);
      return wide;
    });
  }
  run();
  for (const auto& [given, wide] : written) {
    if (given.sizes() != wide.sizes()) given.resize_(wide.sizes());
    given.copy_(wide);
  }
  call.replace_all_tensors([&](const Tensor& result) {
    for (const auto& [given, wide] : written) {
      if (wide.is_same(result)) return given;
    }
    const bool is_narrowed =
        result.scalar_type() == widening.wide && !call.op.schema().is_mutable();
    return is_narrowed ? result.to(widening.result) : result;
  });
}

void widen_16_bits(const HostCall& call) {
  const Dtype dtype = leading_dtype(call);
  if (!is_all_16_bit(call)) return widen_if_cpu_lacks_dtype(call);
  run_rounding_once(call, dtype, [&] { call.run_cpu_kernel(); });
}

void widen_int32_indices(const Boxed& call) {
  const auto convert = [&](std::string_view name, Dtype from, Dtype to) {
    IValue* value = call.find(name);
    if (value != nullptr && value->isTensor() && value->toTensor().scalar_type() == from) {
      *value = value->toTensor().to(to);
    }
  };
  for (const std::string_view name : {"target", "index", "indices"})
    convert(name, at::kInt, at::kLong);
  convert("mask", at::kByte, at::kBool);
}

void cast_listed_indices(const Boxed& call) {
  for (const std::string_view name : {"target", "targets", "indices", "offsets", "repeats"}) {
    IValue* value = call.find(name);
    if (value == nullptr || !value->isTensor() || value->toTensor().scalar_type() == at::kInt)
      continue;
    *value = value->toTensor().to(at::kLong);
  }
}

// Integers are widened only if a rule lists their dtype. An operator that is not made for integers
// would give nonsense.
void widen_if_cpu_lacks_dtype(const HostCall& call) {
  const Dtype dtype = leading_dtype(call);
  if (!is_16_bit(dtype) && !(kWholeNumbers.contains(dtype) && call.judge->lists(dtype))) {
    return call.run_cpu_kernel();
  }
  // Only the kernel can tell that it lacks a dtype, and its error is slow. So each kind of call is
  // tried once.
  thread_local std::map<const c10::FunctionSchema*, std::set<std::string>> lacking;
  std::set<std::string>& lacked = lacking[&call.op.schema()];
  std::string kind = lacked.empty() ? "" : kind_of_call(call);  // most operators lack nothing
  if (lacked.count(kind) == 0 && try_cpu_kernel(call)) return;
  if (kind.empty()) kind = kind_of_call(call);
  if (!is_16_bit(dtype) && !fits_float64(call)) return call.run_cpu_kernel();  // for torch's error
  run_widened(call, {{dtype}, is_16_bit(dtype) ? at::kFloat : at::kDouble, dtype},
              [&] { call.run_cpu_kernel(); });
  lacked.insert(kind);  // only now is it certain that the dtype was what the kernel lacked
}

}  // namespace npu_emu::device
