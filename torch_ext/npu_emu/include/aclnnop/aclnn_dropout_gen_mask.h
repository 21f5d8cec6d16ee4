#ifndef NPU_EMU_ACLNN_DROPOUT_GEN_MASK_H
#define NPU_EMU_ACLNN_DROPOUT_GEN_MASK_H

#include "aclnn/acl_meta.h"

/* out gets one bit per element of shape, padded to 128, each set with probability 1 - prob. */
NPU_EMU_API aclnnStatus aclnnDropoutGenMaskGetWorkspaceSize(const aclIntArray* shape, double prob,
                                                            int64_t seed, int64_t offset,
                                                            aclTensor* out, uint64_t* workspaceSize,
                                                            aclOpExecutor** executor);
NPU_EMU_API aclnnStatus aclnnDropoutGenMask(void* workspace, uint64_t workspaceSize,
                                            aclOpExecutor* executor, aclrtStream stream);

#endif
