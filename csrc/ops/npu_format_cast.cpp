// npu_format_cast. Stored layouts are not emulated, so it is a copy, and has a copy's gradient.
#include "ops/support/checks.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

constexpr int64_t kNd = 2;
constexpr int64_t kFractalNz = 29;

Tensor npu_format_cast(const Tensor& input, int64_t acl_format) {
  check_dense({{"input", input}});
  Call("npu_format_cast")
      .require(acl_format == kNd || acl_format == kFractalNz, "acl_format is ", acl_format,
               ", expected 2 (ND) or 29 (FRACTAL_NZ)");
  return input.clone();
}

}  // namespace

// A composite is checked only while it is traced. That is enough where all products agree.
TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library, "_npu_format_cast(Tensor input, int acl_format) -> Tensor")
      .composite<npu_format_cast>();
}

}  // namespace npu_emu
