#include "device/shapes/inference.h"

#include <ATen/PythonTorchFunctionTLS.h>
#include <c10/util/ScopeExit.h>

#include <unordered_map>

#include "device/bridge/bridge.h"
#include "device/memory/account.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

// The meta tensor keeps the format too, which some checks read.
Tensor meta_like(const Tensor& tensor) {
  const Mark* mark = Mark::of(tensor);
  c10::DataPtr nothing = mark != nullptr
                             ? c10::DataPtr(nullptr, new Mark(*mark), Mark::destroy, at::kMeta)
                             : c10::DataPtr(nullptr, at::kMeta);
  return view_of(c10::Storage({}, tensor.storage().nbytes(), std::move(nothing),
                              c10::GetAllocator(at::kMeta), /*resizable=*/true),
                 tensor);
}

Shapes::Origin origin_of(const Tensor& result, const std::vector<Tensor>& given) {
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].is_same(result)) return {Shapes::Origin::kGiven, i};
  }
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].is_alias_of(result)) return {Shapes::Origin::kViewOfGiven, i};
  }
  return {Shapes::Origin::kNew, 0};
}

template <typename Number>
void append_numbers(std::string& key, c10::ArrayRef<Number> numbers) {
  key.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number));
}

// Everything about the value that a meta kernel can see.
void append_value(std::string& key, const IValue& value) {
  key += value.tagKind();
  if (value.isTensor() && value.toTensor().defined()) {
    const Tensor& tensor = value.toTensor();
    append_numbers<int64_t>(
        key, {tensor.dim(), static_cast<int64_t>(tensor.scalar_type()), tensor.storage_offset(),
              static_cast<int64_t>(tensor.storage().nbytes()),
              static_cast<int64_t>(tensor.key_set().raw_repr()),
              tensor.unsafeGetTensorImpl()->is_wrapped_number() ? 1 : 0});
    append_numbers(key, tensor.sizes());
    append_numbers(key, tensor.strides());
  } else if (value.isList()) {
    for (const IValue& member : value.toListRef()) append_value(key, member);
  } else if (value.isInt()) {
    append_numbers<int64_t>(key, value.toInt());
  } else if (value.isDouble()) {
    append_numbers<double>(key, value.toDouble());
  } else if (value.isBool() || value.isString()) {
    key += c10::str(value);
  }
  key += ';';
}

}  // namespace

int64_t Shapes::new_bytes() const {
  int64_t bytes = 0;
  auto origin = origins.begin();
  for (const IValue& result : results) {
    for_each_tensor(result, [&](const Tensor& tensor) {
      if ((origin++)->kind == Origin::kNew) bytes += charge_for(tensor.storage().nbytes());
    });
  }
  return bytes;
}

std::shared_ptr<const Shapes> infer_shapes(const Boxed& call, RunKernel kernel) {
  // The program's modes must not see the calls that a kernel in Python makes.
  using TorchFunction = at::impl::PythonTorchFunctionTLS;
  const auto restore = c10::make_scope_exit([before = TorchFunction::get_disabled_state()] {
    TorchFunction::set_disabled_state(before);
  });
  TorchFunction::set_disabled_state(at::impl::TorchFunctionDisabledState::ALL_DISABLED);
  const c10::impl::ExcludeDispatchKeyGuard without_modes(c10::python_ks);
  const auto guard = below_autograd();

  auto shapes = std::make_shared<Shapes>();
  Stack stack = call.values().vec();
  for (IValue& value : stack) {
    if (value.isDevice()) value = at::Device(at::kMeta);
    if (value.isGenerator()) value = IValue();
    replace_tensors(value, [&](const Tensor& tensor) {
      TORCH_CHECK_NOT_IMPLEMENTED(!tensor.is_quantized(), "a quantized tensor has no meta form");
      const bool is_number = tensor.is_cpu() && tensor.dim() == 0;
      return shapes->given.emplace_back(is_number ? tensor : meta_like(tensor));
    });
  }
  kernel({call.op, stack});
  // Fresh tensors, since freeing a tensor that Python has seen needs the GIL.
  for (IValue& result : stack) {
    replace_tensors(result, [&](const Tensor& tensor) {
      shapes->origins.push_back(origin_of(tensor, shapes->given));
      return meta_like(tensor);
    });
  }
  for (Tensor& tensor : shapes->given) tensor = meta_like(tensor);
  shapes->results = std::move(stack);
  return shapes;
}

std::string kind_of_shapes(const Boxed& call) {
  std::string key = call.op.schema().name() + call.op.schema().overload_name();
  key += c10::toString(c10::get_default_dtype_as_scalartype());
  for (const IValue& value : call.values()) append_value(key, value);
  return key;
}

std::shared_ptr<const Shapes> known_shapes(const Boxed& call, RunKernel kernel) {
  thread_local std::unordered_map<std::string, std::shared_ptr<const Shapes>> known;
  const std::string key = kind_of_shapes(call);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  std::shared_ptr<const Shapes> shapes;
  try {
    shapes = infer_shapes(call, kernel);
  } catch (const std::exception& error) {
    // The caller then computes the call, and the CPU's kernel raises the right error if it is
    // wrong.
    if (interpreter().is_interruption(error)) throw;
  }
  if (known.size() >= kMostRemembered) known.clear();
  return known[key] = shapes;
}

}  // namespace npu_emu::device
