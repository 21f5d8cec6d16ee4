#ifndef NPU_EMU_ACLNN_QUANTIZE_H
#define NPU_EMU_ACLNN_QUANTIZE_H

#include "aclnn/acl_meta.h"

/* out = saturate(round(x / scales + zeroPoints)). zeroPoints may be null. */
NPU_EMU_API aclnnStatus aclnnQuantizeGetWorkspaceSize(const aclTensor* x, const aclTensor* scales,
                                                      const aclTensor* zeroPoints,
                                                      aclDataType dtype, int32_t axis,
                                                      aclTensor* out, uint64_t* workspaceSize,
                                                      aclOpExecutor** executor);
NPU_EMU_API aclnnStatus aclnnQuantize(void* workspace, uint64_t workspaceSize,
                                      aclOpExecutor* executor, aclrtStream stream);

#endif
