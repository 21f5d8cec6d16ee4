#include "ops/support/few_rows.h"

#include "kernels/few_rows_matmul.h"
#include "ops/support/launch.h"
#include "ops/support/memory.h"

namespace npu_emu {

bool has_few_rows(const at::Tensor& x, const at::Tensor& weight) {
  constexpr int64_t kFewRows = 16;
  return c10::isReducedFloatingType(x.scalar_type()) && x.element_size() == 2 &&
         weight.dtype() == x.dtype() && !x.is_meta() && !weight.is_neg() &&
         (x.dim() == 2 || x.dim() == 3) && weight.dim() == x.dim() &&
         (x.dim() == 2 || x.size(0) == weight.size(0)) && x.size(-1) == weight.size(-2) &&
         x.size(-2) <= kFewRows && x.numel() > 0 && weight.numel() > 0 &&
         (weight.stride(-1) == 1 || weight.stride(-2) == 1);
}

at::Tensor multiply_few_rows(const at::Tensor& x, const at::Tensor& weight, at::ScalarType dtype) {
  const int64_t rows = x.size(-2);
  const int64_t depth = x.size(-1);
  c10::SymDimVector shape(x.sym_sizes());
  shape.back() = weight.size(-1);
  at::Tensor out = allocate(shape, dtype, at::kCPU);
  const at::Tensor inputs = allocate(x.sym_sizes(), at::kFloat, at::kCPU).copy_(x);
  launch(kernels::FewRowsMatmul{x.scalar_type(),
                                inputs.const_data_ptr<float>(),
                                rows,
                                {source(weight), depth, weight.size(-1), weight.stride(-2),
                                 weight.stride(-1), weight.stride(0)},
                                target(out)},
         out.numel() / rows, Split{32, kMultipliesPerThread / 4 / (rows * depth)});
  return out;
}

}  // namespace npu_emu
