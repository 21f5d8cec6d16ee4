/* Operator arguments, and the two phases of a call.
 *
 * aclnnXGetWorkspaceSize checks the arguments, touches no tensor data, and returns an executor.
 * aclnnX runs that executor on the data as it is then, and frees it. */
#ifndef NPU_EMU_ACL_META_H
#define NPU_EMU_ACL_META_H

#include "acl/acl_base.h"

typedef int32_t aclnnStatus;
#define ACLNN_SUCCESS 0
#define ACLNN_ERR_PARAM_NULLPTR 161001
#define ACLNN_ERR_PARAM_INVALID 161002

typedef struct aclTensor aclTensor;
typedef struct aclIntArray aclIntArray;
typedef struct aclOpExecutor aclOpExecutor;

/* Describes a view of `data`, which it does not own. Strides and offset count elements, and null
 * strides mean contiguous. Returns null if an array cannot be read; operators check the rest. */
NPU_EMU_API aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum,
                                       aclDataType dataType, const int64_t* stride, int64_t offset,
                                       aclFormat format, const int64_t* storageDims,
                                       uint64_t storageDimsNum, void* data);
NPU_EMU_API aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size);

/* Destroying null does nothing. */
NPU_EMU_API aclnnStatus aclDestroyTensor(const aclTensor* tensor);
NPU_EMU_API aclnnStatus aclDestroyIntArray(const aclIntArray* array);

#endif
