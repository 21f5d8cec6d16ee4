// torch's formulas for these gradients would work in 16 bits, so autograd itself gets float32.

#include "device/bridge/aten_judge.h"
#include "device/bridge/registration.h"
#include "device/memory/whole_call.h"
#include "device/recipes/whole_calls.h"
#include "device/recipes/widening.h"

namespace npu_emu::device {

void register_wide_gradients() {
  for (const char* name : {"aten::nll_loss_forward", "aten::nll_loss2d_forward", "aten::prod",
                           "aten::prod.dim_int", "aten::binary_cross_entropy_with_logits"}) {
    const OperatorHandle handle = find_operator(name);
    add_kernel(handle, {Key::AutogradPrivateUse1},
               [judge = std::make_shared<AtenJudge>(handle.schema())](const OperatorHandle& op,
                                                                      Stack& stack) {
                 const Boxed call(op, stack);
                 const Dtype dtype = leading_dtype(call);
                 const auto record = [&] { op.callBoxedForDispatchKey(Key::Autograd, stack); };
                 if (!is_all_16_bit(call) || !call[0].toTensor().requires_grad() ||
                     !has_only_plain_tensors(call))
                   return record();
                 (*judge)(call);
                 run_as_one_kernel(call, std::nullopt,
                                   [&] { run_rounding_once(call, dtype, record); });
               });
  }
}

}  // namespace npu_emu::device
