// The bodies that library.cpp registers.
#pragma once

#include "dispatch/declaration.h"

namespace npu_emu {

inline constexpr Dtypes kCodes = kI8 | kU8 | kI32;
inline constexpr const char* kCallEval = "This card is for inference: call model.eval()";
inline constexpr const char* kUsePackMask =
    "A mask holds one bit per element, not one bool or byte: make it with npu_emu.pack_mask";

// In quantize.cpp.
Tensor quantize(Call& call, const Tensor& x, const Tensor& scales,
                const OptionalTensor& zero_points, Dtype dtype, int64_t axis);
Tensor quantize_per_channel(Call& call, const Tensor& x, const Tensor& scales,
                            const OptionalTensor& zero_points, int64_t axis, Dtype dtype);

// In dropout.cpp.
Tensor dropout_do_mask(Call& call, const Tensor& self, const Tensor& mask, double prob);

// In fill.cpp.
void fill_with_tensor(Call& call, const Tensor& self, const Tensor& value);
void fill_with_scalar(Call& call, const Tensor& self, const at::Scalar& value);
Tensor route_fill_tensor(const Tensor& self, const Tensor& value);
Tensor route_fill_scalar(const Tensor& self, const at::Scalar& value);

// These register the other operators of quantize.cpp and dropout.cpp: the out= forms, dequantize,
// fake_quantize and dropout_gen_mask.
void define_rest_of_quantize(torch::Library& m);
void define_rest_of_dropout(torch::Library& m);

}  // namespace npu_emu
