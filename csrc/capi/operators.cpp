// The operators of aclnnop/. Both phases call the torch operator: the first
// with a meta output, so that it only checks, and the second with the program's own.
#include <ATen/ops/empty_strided.h>

#include <functional>

#include "aclnnop/aclnn_dropout_do_mask.h"
#include "aclnnop/aclnn_dropout_gen_mask.h"
#include "aclnnop/aclnn_fill_tensor.h"
#include "aclnnop/aclnn_quantize.h"
#include "capi/descriptors.h"
#include "capi/handles.h"
#include "dispatch/declaration.h"

using namespace npu_emu;
using namespace npu_emu::capi;

struct Work {
  Operand out;
  std::function<void(const Tensor& out)> write;
};

struct aclOpExecutor {
  std::string_view op;
  Work work;
};

namespace {

template <typename Describe>
aclnnStatus prepare(const char* op, uint64_t* workspace_size, aclOpExecutor** executor,
                    const Describe& describe) {
  return operator_status(op, [&] {
    require_pointer(workspace_size, "workspaceSize");
    require_pointer(static_cast<void*>(executor), "executor");
    Work work = describe();
    const Tensor out = work.out.tensor();
    work.write(at::empty_strided(out.sizes(), out.strides(), out.options().device(at::kMeta)));
    *executor = Handles<aclOpExecutor>::add(
        std::make_shared<aclOpExecutor>(aclOpExecutor{op, std::move(work)}));
    *workspace_size = 0;
  });
}

// No workspace is ever asked for, so none can be too small.
aclnnStatus execute(const char* op, aclOpExecutor* executor, aclrtStream stream) {
  return operator_status(op, [&] {
    const auto prepared = Handles<aclOpExecutor>::take(executor, "executor");
    require(prepared->op == op, "executor was made for ", prepared->op);
    check_stream(stream);
    prepared->work.write(prepared->work.out.tensor());
  });
}

}  // namespace

aclnnStatus aclnnQuantizeGetWorkspaceSize(const aclTensor* x, const aclTensor* scales,
                                          const aclTensor* zeroPoints, aclDataType dtype,
                                          int32_t axis, aclTensor* out, uint64_t* workspaceSize,
                                          aclOpExecutor** executor) {
  return prepare("aclnnQuantize", workspaceSize, executor, [&] {
    const auto write = [x = Operand(x, "x"), scales = Operand(scales, "scales"),
                        zero_points = zeroPoints != nullptr
                                          ? std::optional(Operand(zeroPoints, "zeroPoints"))
                                          : std::nullopt,
                        dtype = to_dtype(dtype, "dtype"), axis](const Tensor& out) {
      static const Operator quantize("_quantize_into");
      quantize.call<void>(x.tensor(), scales.tensor(),
                          zero_points ? zero_points->tensor() : OptionalTensor(), dtype, axis, out);
    };
    return Work{{out, "out"}, write};
  });
}

aclnnStatus aclnnDropoutDoMaskGetWorkspaceSize(const aclTensor* self, const aclTensor* mask,
                                               double prob, aclTensor* out, uint64_t* workspaceSize,
                                               aclOpExecutor** executor) {
  return prepare("aclnnDropoutDoMask", workspaceSize, executor, [&] {
    const auto write = [self = Operand(self, "self"), mask = Operand(mask, "mask"),
                        prob](const Tensor& out) {
      static const Operator apply("_dropout_do_mask_into");
      apply.call<void>(self.tensor(), mask.tensor(), prob, out);
    };
    return Work{{out, "out"}, write};
  });
}

aclnnStatus aclnnDropoutGenMaskGetWorkspaceSize(const aclIntArray* shape, double prob, int64_t seed,
                                                int64_t offset, aclTensor* out,
                                                uint64_t* workspaceSize, aclOpExecutor** executor) {
  return prepare("aclnnDropoutGenMask", workspaceSize, executor, [&] {
    const auto write = [shape = to_values(shape, "shape"), prob, seed, offset](const Tensor& out) {
      static const Operator generate("_dropout_gen_mask_into");
      generate.call<void>(shape, prob, seed, offset, out);
    };
    return Work{{out, "out"}, write};
  });
}

aclnnStatus aclnnInplaceFillTensorGetWorkspaceSize(aclTensor* selfRef, const aclTensor* value,
                                                   uint64_t* workspaceSize,
                                                   aclOpExecutor** executor) {
  return prepare("aclnnInplaceFillTensor", workspaceSize, executor, [&] {
    const auto write = [value = Operand(value, "value")](const Tensor& self) {
      static const Operator fill("_fill_with_tensor");
      fill.call<void>(self, value.tensor());
    };
    return Work{{selfRef, "selfRef"}, write};
  });
}

aclnnStatus aclnnQuantize(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return execute(__func__, executor, stream);
}

aclnnStatus aclnnDropoutDoMask(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return execute(__func__, executor, stream);
}

aclnnStatus aclnnDropoutGenMask(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return execute(__func__, executor, stream);
}

aclnnStatus aclnnInplaceFillTensor(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return execute(__func__, executor, stream);
}
