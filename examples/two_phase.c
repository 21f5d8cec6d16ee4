/* Generates a mask, applies it, fills the scales and quantizes, each in two phases.
 *
 *   gcc examples/two_phase.c $(python -m npu_emu --cflags --ldflags) && ./a.out
 *   NPU_EMU_PRODUCT=310p ./a.out
 */
#include <stdio.h>
#include <stdlib.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_dropout_do_mask.h"
#include "aclnnop/aclnn_dropout_gen_mask.h"
#include "aclnnop/aclnn_fill_tensor.h"
#include "aclnnop/aclnn_quantize.h"

enum { LENGTH = 8, MASK_BYTES = 16 };

typedef struct {
  void* memory;
  aclTensor* tensor;
} Vector;

typedef aclnnStatus SecondPhase(void*, uint64_t, aclOpExecutor*, aclrtStream);

static void check(int status) {
  if (status == ACL_SUCCESS) return;
  fprintf(stderr, "%s\n", aclGetRecentErrMsg());
  exit(EXIT_FAILURE);
}

static Vector upload(const void* values, size_t bytes, int64_t length, aclDataType type) {
  Vector vector;
  check(aclrtMalloc(&vector.memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  check(aclrtMemcpy(vector.memory, bytes, values, bytes, ACL_MEMCPY_HOST_TO_DEVICE));
  vector.tensor =
      aclCreateTensor(&length, 1, type, NULL, 0, ACL_FORMAT_ND, &length, 1, vector.memory);
  return vector;
}

static void run(SecondPhase* phase, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
  void* workspace = NULL;
  if (size > 0) check(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
  check(phase(workspace, size, executor, stream));
  check(aclrtSynchronizeStream(stream));
  if (size > 0) check(aclrtFree(workspace));
}

int main(void) {
  aclrtStream stream = NULL;
  check(aclInit(NULL));
  check(aclrtSetDevice(0));
  check(aclrtCreateStream(&stream));

  const float values[LENGTH] = {1, 2, 3, 4, 5, 6, 7, 8};
  const float half = 0.5F;
  const uint8_t no_bits[MASK_BYTES] = {0};
  int8_t codes[LENGTH] = {0};
  const int64_t length = LENGTH;
  aclIntArray* shape = aclCreateIntArray(&length, 1);
  const Vector x = upload(values, sizeof values, LENGTH, ACL_FLOAT);
  const Vector scales = upload(values, sizeof values, LENGTH, ACL_FLOAT);
  const Vector scale = upload(&half, sizeof half, 1, ACL_FLOAT);
  const Vector mask = upload(no_bits, sizeof no_bits, MASK_BYTES, ACL_UINT8);
  const Vector out = upload(codes, sizeof codes, LENGTH, ACL_INT8);

  uint64_t size = 0;
  aclOpExecutor* executor = NULL;
  check(aclnnDropoutGenMaskGetWorkspaceSize(shape, 0.5, 42, 0, mask.tensor, &size, &executor));
  run(aclnnDropoutGenMask, size, executor, stream);
  check(aclnnDropoutDoMaskGetWorkspaceSize(x.tensor, mask.tensor, 0.5, x.tensor, &size, &executor));
  run(aclnnDropoutDoMask, size, executor, stream);
  check(aclnnInplaceFillTensorGetWorkspaceSize(scales.tensor, scale.tensor, &size, &executor));
  run(aclnnInplaceFillTensor, size, executor, stream);
  check(aclnnQuantizeGetWorkspaceSize(x.tensor, scales.tensor, NULL, ACL_INT8, 0, out.tensor, &size,
                                      &executor));
  run(aclnnQuantize, size, executor, stream);

  check(aclrtMemcpy(codes, sizeof codes, out.memory, sizeof codes, ACL_MEMCPY_DEVICE_TO_HOST));
  printf("codes:");
  for (int i = 0; i < LENGTH; ++i) printf(" %d", codes[i]);
  printf("\n");

  const Vector all[] = {x, scales, scale, mask, out};
  for (size_t i = 0; i < sizeof all / sizeof *all; ++i) {
    check(aclDestroyTensor(all[i].tensor));
    check(aclrtFree(all[i].memory));
  }
  check(aclDestroyIntArray(shape));
  check(aclrtDestroyStream(stream));
  check(aclrtResetDevice(0));
  check(aclFinalize());
  return EXIT_SUCCESS;
}
