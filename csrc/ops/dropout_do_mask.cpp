// dropout_do_mask: aclnnDropoutDoMask.
#include "ops/dropout_do_mask.h"

#include <torch/csrc/autograd/custom_function.h>

#include "kernels/apply_mask.h"
#include "ops/support/gradients.h"
#include "ops/support/launch.h"
#include "ops/support/masks.h"
#include "ops/support/memory.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

constexpr const char* kName = "npu_emu::dropout_do_mask";

void check(const Call& call, const Tensor& self, const Tensor& mask, double prob, Dtype out_dtype) {
  call.check_dtypes({self.scalar_type(), mask.scalar_type(), out_dtype});
  check_rank(call, "self", self, 0);
  check_not_empty(call, "self", self);
  check_probability(call, prob);
  const c10::SymInt bytes = mask_bytes(self.sym_numel());
  if (!has_shape(mask, {bytes})) {
    call.refuse(c10::str("mask has shape ", mask.sym_sizes(), ", expected [", bytes, "] for ",
                         self.sym_numel(), " elements.", call.advice_on("mask")));
  }
}

// The device holds the keep probability in the data's own type.
float keep_probability(double prob, Dtype dtype) {
  const auto keep = static_cast<float>(1 - prob);
  if (dtype == at::kHalf) return c10::Half(keep);
  if (dtype == at::kBFloat16) return c10::BFloat16(keep);
  return keep;
}

void compute(const Tensor& self, const Tensor& mask, double prob, const Tensor& out) {
  if (out.is_meta()) return;
  const float keep = keep_probability(prob, self.scalar_type());
  const Tensor input = row_major(self);
  const Tensor bits = row_major(mask);
  // Each element is read before it is written, so the kernel can work in place.
  const bool in_place =
      input.const_data_ptr() == out.const_data_ptr() && input.dtype() == out.dtype();
  write_into(out, {in_place ? Tensor() : input, bits}, [&](const Tensor& result) {
    if (prob == 0) {
      result.copy_(input);
    } else if (keep == 0) {
      result.zero_();
    } else {
      launch(kernels::ApplyMask{source(input), bits.const_data_ptr<uint8_t>(), 1 / keep,
                                target(result)},
             input.numel());
    }
  });
}

Tensor dropout_do_mask(const Tensor& self, const Tensor& mask, double prob) {
  check_dense({{"self", self}, {"mask", mask}});
  check(Call("dropout_do_mask"), self, mask, prob, self.scalar_type());
  Tensor out = allocate(self.sym_sizes(), self.scalar_type(), self.device());
  compute(self, mask, prob, out);
  return out;
}

struct DropoutDoMask : torch::autograd::Function<DropoutDoMask> {
  static Tensor forward(AutogradContext* context, const Tensor& self, const Tensor& mask,
                        double prob) {
    context->save_for_backward({mask});
    context->saved_data["prob"] = prob;
    return call_below_autograd<dropout_do_mask>(kName, self, mask, prob);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const Tensor mask = context->get_saved_variables()[0];
    const double prob = context->saved_data["prob"].toDouble();
    return {dispatched<dropout_do_mask>(kName).call(gradients[0], mask, prob), {}, {}};
  }
};

Tensor dropout_do_mask_autograd(const Tensor& self, const Tensor& mask, double prob) {
  return needs_gradient(self) ? DropoutDoMask::apply(self, mask, prob)
                              : call_below_autograd<dropout_do_mask>(kName, self, mask, prob);
}

Tensor& dropout_do_mask_out(const Tensor& self, const Tensor& mask, double prob, Tensor& out) {
  TORCH_CHECK(!needs_gradient(self) && !needs_gradient(out),
              "dropout_do_mask: out= does not support automatic differentiation, but an argument "
              "requires a gradient");
  return overwrite(out, [&] {
    dispatched<dropout_do_mask_into>("npu_emu::_dropout_do_mask_into").call(self, mask, prob, out);
  });
}

}  // namespace

void dropout_do_mask_into(const Tensor& self, const Tensor& mask, double prob, Tensor& out) {
  check_dense({{"out", out}, {"self", self}, {"mask", mask}});
  const Call call("dropout_do_mask");
  check(call, self, mask, prob, out.scalar_type());
  check_out(call, out, self.sym_sizes());
  compute(self, mask, prob, out);
}

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library, "dropout_do_mask(Tensor self, Tensor mask, float prob) -> Tensor")
      .kernel<dropout_do_mask>()
      .autograd<dropout_do_mask_autograd>();
  Operator(library,
           "dropout_do_mask.out(Tensor self, Tensor mask, float prob, *, Tensor(a!) out) "
           "-> Tensor(a!)")
      .composite<dropout_do_mask_out>();
  Operator(library,
           "_dropout_do_mask_into(Tensor input, Tensor mask, float prob, Tensor(a!) out) -> ()")
      .kernel<dropout_do_mask_into>()
      .mutating()
      .without_gradient();
}

}  // namespace npu_emu
