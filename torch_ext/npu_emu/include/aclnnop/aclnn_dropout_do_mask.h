#ifndef NPU_EMU_ACLNN_DROPOUT_DO_MASK_H
#define NPU_EMU_ACLNN_DROPOUT_DO_MASK_H

#include "aclnn/acl_meta.h"

/* out = self / (1 - prob) where the mask's bit is set, and 0 elsewhere. out may be self. */
NPU_EMU_API aclnnStatus aclnnDropoutDoMaskGetWorkspaceSize(const aclTensor* self,
                                                           const aclTensor* mask, double prob,
                                                           aclTensor* out, uint64_t* workspaceSize,
                                                           aclOpExecutor** executor);
NPU_EMU_API aclnnStatus aclnnDropoutDoMask(void* workspace, uint64_t workspaceSize,
                                           aclOpExecutor* executor, aclrtStream stream);

#endif
