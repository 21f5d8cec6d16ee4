// The kernels that must see the npu tensors themselves.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>

#include "device/bridge/conditions.h"
#include "device/bridge/registration.h"
#include "device/bridge/running_node.h"
#include "device/memory/allocator.h"
#include "device/runtime/cards.h"
#include "device/shapes/uncomputed.h"
#include "judge/warnings.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

using Format = std::optional<at::MemoryFormat>;

// torch's own composites and gradients ask for channels_last where an input has such strides.
void refuse_channels_last(const char* op, Format format, const char* message) {
  if (format != at::MemoryFormat::ChannelsLast && format != at::MemoryFormat::ChannelsLast3d)
    return;
  if (Unjudged::is_active() || is_autograds_own()) return;
  refuse_call(op, kEveryProduct, c10::str(message, ". Leave memory_format out"),
              "Do not ask for channels_last. The card chooses its own layouts.");
}

template <typename Make>
Tensor make_on(std::optional<at::Device> device, std::optional<bool> pin_memory, Make make) {
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  const c10::DeviceGuard on_its_card(npu(checked_card(device ? device->index() : -1)));
  Tensor tensor = make(device_allocator(), c10::DispatchKeySet(Key::PrivateUse1));
  Mark::of(tensor)->format = format_of_new_tensor(tensor.dim());
  if (is_shapes_only() && is_large(tensor)) mark_uncomputed(tensor);
  const at::Context& settings = at::globalContext();
  if (settings.deterministicAlgorithms() && settings.deterministicFillUninitializedMemory()) {
    const Unjudged part;
    at::native::fill_empty_deterministic_(tensor);
  }
  return tensor;
}

Tensor empty(at::IntArrayRef size, std::optional<Dtype> dtype, std::optional<at::Layout> /*layout*/,
             std::optional<at::Device> device, std::optional<bool> pin_memory, Format format) {
  refuse_channels_last("aten::empty", format,
                       "Only c10::MemoryFormat::Contiguous is supported for creating a npu tensor");
  return make_on(device, pin_memory, [&](c10::Allocator* allocator, c10::DispatchKeySet keys) {
    return at::detail::empty_generic(size, allocator, keys, c10::dtype_or_default(dtype), format);
  });
}

Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride, std::optional<Dtype> dtype,
                     std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                     std::optional<bool> pin_memory) {
  return make_on(device, pin_memory, [&](c10::Allocator* allocator, c10::DispatchKeySet keys) {
    return at::detail::empty_strided_generic(size, stride, allocator, keys,
                                             c10::dtype_or_default(dtype));
  });
}

// The CPU's kernels for these touch only sizes and storages.
void run_cpu_kernel_as_it_is(const OperatorHandle& op, Stack& stack) {
  const c10::DeviceGuard on_its_card(Boxed(op, stack)[0].toTensor().device());
  op.callBoxedForDispatchKey(Key::CPU, stack);
}

// In deterministic mode torch fills the new memory, and that fill must not be judged.
void resize(const OperatorHandle& op, Stack& stack) {
  const Unjudged part;
  const Tensor self = Boxed(op, stack)[0].toTensor();
  const bool was_uncomputed = is_uncomputed(self);
  run_cpu_kernel_as_it_is(op, stack);
  if (was_uncomputed) mark_uncomputed(self);
}

void set_empty(const Boxed& call) {
  const Tensor self = call[0].toTensor();
  call.give(self.set_(self.new_empty({0})));
}

void to_copy(const Boxed& call) {
  IValue& format = call.named("memory_format");
  const Tensor& self = call[0].toTensor();
  const IValue& device = call.named("device");
  if (device.isNone() || device.toDevice().is_privateuseone()) {
    refuse_channels_last("aten::to", format.toOptional<at::MemoryFormat>(),
                         "Only contiguous_format or preserve_format is supported");
    const bool preserves = format.isNone() || format.toMemoryFormat() == at::MemoryFormat::Preserve;
    if (preserves && !self.is_non_overlapping_and_dense()) format = at::MemoryFormat::Contiguous;
  }
  run_composite(call.op, call.stack);
}

void contiguous(const Boxed& call) {
  const at::MemoryFormat format = call[1].toMemoryFormat();
  if (format != at::MemoryFormat::Contiguous &&
      call[0].toTensor().suggest_memory_format() != format) {
    refuse_channels_last("aten::contiguous", format,
                         "NPU contiguous operator only supported contiguous memory format");
  }
  run_composite(call.op, call.stack);
}

void to_dtype(const Boxed& call) {
  if (call[1].toScalarType() == at::kDouble && call[0].toTensor().scalar_type() != at::kDouble &&
      !Unjudged::is_active() && !is_autograds_own()) {
    constexpr const char* kMessage =
        "Device do not support double dtype now, dtype cast replace with float.";
    if (!is_wrapper(call[0].toTensor())) {  // tracing is no real call
      ActiveRecorders().record(
          {Kind::kFloat64, "aten::to", Reason::plain(kMessage), dtypes_of(call.values())});
      warn_once(kMessage);
    }
    call[1] = at::kFloat;
  }
  run_composite(call.op, call.stack);
}

// Module.to then keeps its Parameter objects, so that tied weights stay tied.
void can_swap_data(const Boxed& call) {
  const auto is_plain = [](const IValue& value) {
    const Tensor& tensor = value.toTensor();
    return (tensor.is_cpu() || tensor.is_privateuseone()) && tensor.layout() == at::kStrided &&
           !tensor.is_quantized() && !tensor.is_nested() && !is_wrapper(tensor);
  };
  if (is_plain(call[0]) && is_plain(call[1])) return call.give(true);
  run_composite(call.op, call.stack);
}

}  // namespace

void register_tensor_kernels() {
  auto* library =
      new torch::Library(torch::Library::IMPL, "aten", Key::PrivateUse1, __FILE__, __LINE__);
  library->impl("empty.memory_format", empty);
  library->impl("empty_strided", empty_strided);
  // These views are half of a model's calls, so they are not boxed.
  library->impl("as_strided", at::native::as_strided_tensorimpl);
  library->impl("view", at::native::view);
  library->impl("_reshape_alias", at::native::_reshape_alias);
  for (const char* name : {"aten::unfold", "aten::view_as_real", "aten::view_as_complex",
                           "aten::set_.source_Storage", "aten::set_.source_Storage_storage_offset",
                           "aten::set_.source_Tensor", "aten::is_set_to"}) {
    add_kernel(find_operator(name), {Key::PrivateUse1}, run_cpu_kernel_as_it_is);
  }
  add_kernel(find_operator("aten::resize_"), {Key::PrivateUse1}, resize);
  add_kernel("aten::set_", {Key::PrivateUse1}, set_empty);
  add_kernel("aten::record_stream", {Key::PrivateUse1}, [](const Boxed& call) { call.give(); });
  add_kernel("aten::_lazy_clone", {Key::PrivateUse1},
             [](const Boxed& call) { call.give(call[0].toTensor().clone()); });
  add_kernel("aten::_to_copy", {Key::PrivateUse1}, to_copy);
  add_kernel("aten::contiguous", kWithAutograd, contiguous);
  add_kernel("aten::to.dtype", kWithAutograd, to_dtype);
  add_kernel("aten::_has_compatible_shallow_copy_type", kWithAutograd, can_swap_data);
}

}  // namespace npu_emu::device
