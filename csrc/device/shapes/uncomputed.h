// `npu-emu on --shapes-only`: large results are not computed, and neither is what depends on them.
// Such a storage is *uncomputed*. This file keeps that mark, on the card and on the host.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

namespace npu_emu::device {

// For the life of the process. `end_run` gets the number of values in a read that is too large,
// and does not return.
C10_EXPORT void compute_only_shapes(std::function<void(int64_t)> end_run);
bool is_shapes_only();

// Whether a call on the tensor is skipped. Indices and masks have a higher limit than other
// tensors.
bool is_large(const at::Tensor& tensor);

bool is_uncomputed(const c10::Storage& storage);
bool is_uncomputed(const at::Tensor& tensor);
void mark_uncomputed(const at::Tensor& tensor);

// For a tensor that now holds true values. It clears the mark if the tensor fills its storage.
void mark_computed(const at::Tensor& tensor);

// Before the host gets this many values of an uncomputed tensor.
void note_read(std::string_view op, const at::Tensor& tensor, int64_t count);

}  // namespace npu_emu::device
