/* Types that every header of npu_emu's C interface uses. */
#ifndef NPU_EMU_ACL_BASE_H
#define NPU_EMU_ACL_BASE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define NPU_EMU_API extern "C" __attribute__((visibility("default")))
/* As in C, an enumeration can then hold any int, so that a bad value can be refused. */
#define NPU_EMU_INT_SIZED : int
#else
#define NPU_EMU_API extern
#define NPU_EMU_INT_SIZED
#endif

/* NOLINTBEGIN(performance-enum-size) */
typedef enum aclDataType NPU_EMU_INT_SIZED {
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_UINT32 = 8,
  ACL_INT64 = 9,
  ACL_UINT64 = 10,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_COMPLEX64 = 16,
  ACL_COMPLEX128 = 17,
  ACL_BF16 = 27,
  ACL_HIFLOAT8 = 34,
  ACL_FLOAT8_E5M2 = 35,
  ACL_FLOAT8_E4M3FN = 36,
} aclDataType;

/* Operators take the first three. */
typedef enum aclFormat NPU_EMU_INT_SIZED {
  ACL_FORMAT_NCHW = 0,
  ACL_FORMAT_NHWC = 1,
  ACL_FORMAT_ND = 2,
  ACL_FORMAT_NC1HWC0 = 3,
  ACL_FORMAT_FRACTAL_NZ = 29,
} aclFormat;
/* NOLINTEND(performance-enum-size) */

typedef int aclError;
#define ACL_SUCCESS 0
#define ACL_ERROR_INVALID_PARAM 100000
#define ACL_ERROR_BAD_ALLOC 200000

/* Null is the default stream. */
typedef void* aclrtStream;

/* Why this thread's last failed call failed, or "". It is valid until the next one fails. */
NPU_EMU_API const char* aclGetRecentErrMsg(void);

#endif
