#include "device/bridge/crossing.h"

#include <ATen/quantized/QTensorImpl.h>
#include <c10/core/CPUAllocator.h>

#include "device/memory/allocator.h"
#include "device/memory/pages.h"
#include "dispatch/arguments.h"
#include "judge/active_recorders.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

using at::Tensor;
using Key = c10::DispatchKey;

// Keeps the npu storage alive, since its CPU twin may outlive the call, in a running collective.
struct Borrowed : Mark {
  explicit Borrowed(c10::Storage original) : original(std::move(original)) {}
  c10::Storage original;
};

struct Blank : Mark {
  explicit Blank(size_t bytes) : zeros(untouched_pages(bytes)) {}
  c10::DataPtr zeros;
};

c10::DataPtr& memory_of(const c10::Storage& storage) {
  return storage.unsafeGetStorageImpl()->_mutable_data_ptr_no_checks();
}

void check_is_dense(const Tensor& result) {
  if (result.is_nested()) {
    raise_not_emulated("nested tensors", "nested tensors on the npu device are not emulated.",
                       "If a TransformerEncoder made this one, "
                       "construct it with enable_nested_tensor=False, or call "
                       "torch.backends.mha.set_fastpath_enabled(False).");
  }
  if (result.layout() != at::kStrided) {
    raise_not_emulated("sparse tensors",
                       c10::str(result.layout(), " tensors on the npu device are not emulated."),
                       "Use dense tensors, or keep this one on the CPU.");
  }
}

// Turns a CPU tensor into an npu tensor in place. Nothing else may hold the tensor or its storage.
Tensor relabelled(const Tensor& fresh, c10::DeviceIndex card) {
  const c10::Storage& storage = fresh.storage();
  const size_t bytes = fresh._is_zerotensor() ? 0 : storage.nbytes();
  memory_of(storage) = adopt(std::move(memory_of(storage)), bytes, card);
  storage.unsafeGetStorageImpl()->set_allocator(device_allocator());
  c10::TensorImpl& impl = *fresh.unsafeGetTensorImpl();
  impl.set_storage_keep_dtype(storage);
  impl._change_backend_component_keys(storage.device());
  Mark::of(fresh)->format = format_of_new_tensor(fresh.dim());
  return fresh;
}

}  // namespace

Tensor view_of(const c10::Storage& storage, const Tensor& like) {
  const bool is_host = storage.device_type() == at::kCPU;
  Tensor view;
  if (like.is_quantized()) {
    view = at::detail::make_tensor<at::QTensorImpl>(
        c10::Storage(storage),
        c10::DispatchKeySet(is_host ? Key::QuantizedCPU : Key::QuantizedPrivateUse1), like.dtype(),
        at::get_qtensorimpl(like)->quantizer());
  } else {
    c10::DispatchKeySet keys(c10::computeDispatchKey(std::nullopt, std::nullopt, storage.device()));
    if (like._is_zerotensor()) keys = keys.add(Key::ZeroTensor);
    view = at::detail::make_tensor<c10::TensorImpl>(c10::Storage(storage), keys, like.dtype());
  }
  c10::TensorImpl& impl = *view.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(like.sizes(), like.strides(), like.storage_offset());
  if (like.is_conj()) impl._set_conj(true);
  if (like.is_neg()) impl._set_neg(true);
  return view;
}

const c10::Storage& Crossing::twin_of(const c10::Storage& storage) {
  for (const auto& [original, twin] : storages_) {
    if (original.is_alias_of(storage)) return twin;
  }
  auto* borrowed = new Borrowed(storage);
  if (const Mark* mark = memory_of(storage).cast_context<Mark>(Mark::destroy))
    borrowed->format = mark->format;
  c10::DataPtr memory(memory_of(storage).get(), static_cast<Mark*>(borrowed), Mark::destroy,
                      at::kCPU);
  storages_.push_back({storage, c10::Storage({}, storage.nbytes(), std::move(memory),
                                             c10::GetCPUAllocator(), storage.resizable())});
  return storages_.back().host;
}

Tensor Crossing::to_host(const Tensor& tensor) {
  for (const auto& [original, alias] : tensors_) {
    if (original.is_same(tensor)) return alias;
  }
  if (!tensor.is_privateuseone()) {
    tensors_.push_back({tensor, tensor});
    return tensor;
  }
  check_is_dense(tensor);
  TORCH_CHECK(tensor._is_zerotensor() || fits_its_storage(tensor),
              "a tensor reaches outside its storage, which was freed or shrunk");
  tensors_.push_back({tensor, view_of(twin_of(tensor.storage()), tensor)});
  return tensors_.back().host;
}

void Crossing::give_blank_for(const Tensor& tensor) {
  const Tensor alias = Crossing().to_host(tensor);  // with its checks
  const size_t bytes = alias.storage().nbytes();
  auto* blank = new Blank(bytes);
  c10::DataPtr memory(blank->zeros.get(), static_cast<Mark*>(blank), Mark::destroy, at::kCPU);
  const Tensor stand_in = view_of(c10::Storage({}, bytes, std::move(memory)), tensor);
  tensors_.push_back({tensor, keeping_format(stand_in, alias)});
}

void Crossing::keep_resizes() {
  for (const auto& [original, twin] : storages_) {
    if (memory_of(twin).get_deleter() == Mark::destroy) continue;
    original.set_data_ptr_noswap(
        adopt(std::move(memory_of(twin)), twin.nbytes(), original.device().index()));
    original.set_nbytes(twin.nbytes());
  }
  for (const auto& [original, alias] : tensors_) {
    if (original.is_conj() != alias.is_conj()) original._set_conj(alias.is_conj());
    if (original.sizes() == alias.sizes() && original.strides() == alias.strides()) continue;
    original.unsafeGetTensorImpl()->set_sizes_and_strides(alias.sizes(), alias.strides(),
                                                          alias.storage_offset());
  }
}

Tensor Crossing::to_device(const Tensor& result, c10::DeviceIndex card) const {
  for (const auto& [original, alias] : tensors_) {
    if (alias.is_same(result)) return original;
  }
  if (!result.is_cpu()) return result;
  check_is_dense(result);
  for (const auto& [original, twin] : storages_) {
    if (twin.is_alias_of(result.storage())) return view_of(original, result);
  }
  const bool is_fresh =
      results_ == Results::kGivenAway && result.use_count() == 1 && result.storage().unique();
  return relabelled(is_fresh ? result : result.clone(), card);
}

}  // namespace npu_emu::device
