#include "ops/npu/fused.h"

#include <algorithm>

#include "kernels/code_formats.h"
#include "ops/support/codes.h"
#include "ops/support/launch.h"

namespace npu_emu {

Tensor allocate_zeros(c10::SymIntArrayRef shape, Dtype dtype, at::Device device) {
  const Tensor tensor = allocate(shape, dtype, device);
  return device.is_meta() ? tensor : tensor.zero_();
}

c10::SymDimVector halved_shape(Call& call, const char* name, const Tensor& x, int64_t dim) {
  check_rank(call, name, x, 1);
  call.require(-x.dim() <= dim && dim < x.dim(), "dim is ", dim, ", expected ", -x.dim(), " to ",
               x.dim() - 1);
  call.require(may_divide(2, x.sym_size(dim)), name, " has shape ", x.sym_sizes(),
               ", expected an even size along dim");
  c10::SymDimVector shape(x.sym_sizes());
  shape[c10::maybe_wrap_dim(dim, x.dim())] /= 2;
  return shape;
}

std::vector<int64_t> to_integers(const Tensor& tensor) {
  if (tensor.is_meta()) return {};
  const Tensor values = row_major(tensor.to(at::kLong));
  const auto* first = values.const_data_ptr<int64_t>();
  return {first, first + values.numel()};
}

Tensor index_tensor(const std::vector<int64_t>& values) {
  Tensor tensor = allocate({static_cast<int64_t>(values.size())}, at::kLong, at::kCPU);
  std::copy(values.begin(), values.end(), tensor.mutable_data_ptr<int64_t>());
  return tensor;
}

Tensor int8_values(const Tensor& values) {
  return values.round().clamp_(INT8_MIN, INT8_MAX).nan_to_num_(0);
}

void quantize_rows(const Tensor& rows, const Tensor& codes, const Tensor& scales, Dtype dtype,
                   kernels::DynamicQuantize::Method method) {
  const Tensor x = row_major(rows);
  write_into(codes, {}, [&](const Tensor& all_codes) {
    write_into(scales, {}, [&](const Tensor& all_scales) {
      launch(kernels::DynamicQuantize{source(x), nullptr, x.size(-1), method,
                                      kernels::format_of(dtype).largest, target(all_codes, dtype),
                                      all_scales.mutable_data_ptr<float>()},
             scales.numel(), by_rows_of(x.size(-1)));
    });
  });
}

void for_each_slice(const Tensor& tensor, int64_t leading_dims,
                    c10::function_ref<void(Slice)> visit) {
  constexpr int64_t kElements = 1 << 17;
  if (leading_dims <= 0 || tensor.numel() <= kElements) return visit({-1, 0, 0});
  const at::IntArrayRef sizes = tensor.sizes().slice(0, leading_dims);
  const int64_t dim = std::max_element(sizes.begin(), sizes.end()) - sizes.begin();
  const int64_t step = std::max<int64_t>(kElements / (tensor.numel() / sizes[dim]), 1);
  for (int64_t start = 0; start < sizes[dim]; start += step) visit({dim, start, start + step});
}

}  // namespace npu_emu
