/* The runtime that aclnn programs use, over host memory. */
#ifndef NPU_EMU_ACL_H
#define NPU_EMU_ACL_H

#include "acl/acl_base.h"
#include "aclnn/acl_meta.h"

/* NOLINTBEGIN(performance-enum-size) */
typedef enum aclrtMemcpyKind NPU_EMU_INT_SIZED {
  ACL_MEMCPY_HOST_TO_HOST = 0,
  ACL_MEMCPY_HOST_TO_DEVICE = 1,
  ACL_MEMCPY_DEVICE_TO_HOST = 2,
  ACL_MEMCPY_DEVICE_TO_DEVICE = 3,
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy NPU_EMU_INT_SIZED {
  ACL_MEM_MALLOC_HUGE_FIRST = 0,
  ACL_MEM_MALLOC_HUGE_ONLY = 1,
  ACL_MEM_MALLOC_NORMAL_ONLY = 2,
} aclrtMemMallocPolicy;
/* NOLINTEND(performance-enum-size) */

/* Ignores the path, and fails if NPU_EMU_PRODUCT names no product. */
NPU_EMU_API aclError aclInit(const char* configPath);
NPU_EMU_API aclError aclFinalize(void);

/* Every device that is not negative is this CPU. */
NPU_EMU_API aclError aclrtSetDevice(int32_t deviceId);
NPU_EMU_API aclError aclrtResetDevice(int32_t deviceId);

/* Work is finished when its call returns, so there is never anything to wait for. */
NPU_EMU_API aclError aclrtCreateStream(aclrtStream* stream);
NPU_EMU_API aclError aclrtSynchronizeStream(aclrtStream stream);
NPU_EMU_API aclError aclrtDestroyStream(aclrtStream stream);

NPU_EMU_API aclError aclrtMalloc(void** ptr, size_t size, aclrtMemMallocPolicy policy);
NPU_EMU_API aclError aclrtFree(void* ptr);

/* Refuses a count above destMax. */
NPU_EMU_API aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                                 aclrtMemcpyKind kind);

#endif
