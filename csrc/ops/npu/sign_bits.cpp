// Signs, packed eight to a byte as the dropout masks are.
#include "ops/npu/fused.h"
#include "ops/support/masks.h"

namespace npu_emu {
namespace {

Tensor allocate_rows(Call& call, int64_t rows, const c10::SymInt& elements, Dtype dtype,
                     at::Device device) {
  call.require(may_divide(rows, elements), "size is ", rows,
               ", expected a divisor of the result's ", elements, " elements");
  return allocate({rows, elements / rows}, dtype, device);
}

Tensor pack_signs(Call& call, const Tensor& self, int64_t rows) {
  static const Operator pack("_pack_mask");
  check_rank(call, "self", self, 1, 1);
  Tensor out = allocate_rows(call, rows, (self.sym_size(0) + 7) / 8, at::kByte, self.device());
  if (call.computes(out)) out.view(-1).copy_(pack.call(self.ge(0)).slice(0, 0, out.numel()));
  return out;
}

Tensor unpack_signs(Call& call, const Tensor& input, int64_t rows, Dtype dtype) {
  static const Operator unpack("_unpack_mask");
  check_rank(call, "input", input, 1, 1);
  Tensor out = allocate_rows(call, rows, input.sym_size(0) * 8, dtype, input.device());
  if (!call.computes(out)) return out;
  const Tensor mask = allocate_zeros({mask_bytes(out.numel())}, at::kByte, at::kCPU);
  mask.slice(0, 0, input.size(0)).copy_(input);
  return out.copy_(unpack.call(mask, out.sizes())).mul_(2).sub_(1);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<pack_signs>("npu_sign_bits_pack(Tensor self, int size) -> Tensor")
             .accepts(kEveryProduct, {{"self", kF16 | kF32}})
             .gradient(Gradient::kNone)
             .in_torch_npu("Pack ``self >= 0`` into bytes, lowest bit first, in ``size`` rows."));

  define(m,
         declare<unpack_signs>(
             "npu_sign_bits_unpack(Tensor input, int size, ScalarType dtype) -> Tensor")
             .accepts(kEveryProduct, {{"input", kU8}, {"dtype", kF16 | kF32}})
             .gradient(Gradient::kNone)
             .in_torch_npu("Return 1 for each set bit and -1 for each other, in ``size`` rows."));
}

}  // namespace npu_emu
