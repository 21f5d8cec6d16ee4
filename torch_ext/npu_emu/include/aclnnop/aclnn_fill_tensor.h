#ifndef NPU_EMU_ACLNN_FILL_TENSOR_H
#define NPU_EMU_ACLNN_FILL_TENSOR_H

#include "aclnn/acl_meta.h"

/* Sets every element of selfRef to the one element of value. */
NPU_EMU_API aclnnStatus aclnnInplaceFillTensorGetWorkspaceSize(aclTensor* selfRef,
                                                               const aclTensor* value,
                                                               uint64_t* workspaceSize,
                                                               aclOpExecutor** executor);
NPU_EMU_API aclnnStatus aclnnInplaceFillTensor(void* workspace, uint64_t workspaceSize,
                                               aclOpExecutor* executor, aclrtStream stream);

#endif
