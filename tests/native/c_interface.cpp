// Exercises the C interface as a program would. Prints each failed expectation, and exits with 1.
#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_dropout_do_mask.h"
#include "aclnnop/aclnn_dropout_gen_mask.h"
#include "aclnnop/aclnn_fill_tensor.h"
#include "aclnnop/aclnn_quantize.h"

namespace {

using Sizes = std::vector<int64_t>;
constexpr int kNull = 161001;
constexpr int kInvalid = 161002;
constexpr int kBadParameter = 100000;

int failures = 0;
uint64_t size = 0;
aclOpExecutor* executor = nullptr;

void expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::printf("line %d failed; the last message was: %s\n", line, aclGetRecentErrMsg());
  ++failures;
}

void expect_error(int status, int expected, const char* words, int line = __builtin_LINE()) {
  expect(status == expected && std::strstr(aclGetRecentErrMsg(), words) != nullptr, line);
}

class View {
 public:
  View(void* data, aclDataType type, const Sizes& sizes, const Sizes& storage,
       const Sizes& strides = {}, int64_t offset = 0, aclFormat format = ACL_FORMAT_ND)
      : handle_(aclCreateTensor(sizes.data(), sizes.size(), type,
                                strides.empty() ? nullptr : strides.data(), offset, format,
                                storage.data(), storage.size(), data)) {}
  template <typename T>
  View(std::vector<T>& values, aclDataType type)
      : View(values.data(), type, {int64_t(values.size())}, {int64_t(values.size())}) {}
  View(const View&) = delete;
  ~View() { expect(aclDestroyTensor(handle_) == 0); }
  operator aclTensor*() const { return handle_; }

 private:
  aclTensor* handle_;
};

int prepare_fill(aclTensor* self) {
  static float seven = 7;
  return aclnnInplaceFillTensorGetWorkspaceSize(self, View(&seven, ACL_FLOAT, {}, {}), &size,
                                                &executor);
}

void strided_and_offset_views() {
  std::vector<float> x{-1, 1, 2, 3, 4, 5, 6};
  std::vector<float> scales{1, -1, 0.5F};
  std::vector<int32_t> zero_points{0, 10};
  std::vector<int8_t> out(14, 99);
  expect(aclnnQuantizeGetWorkspaceSize(
             View(x.data(), ACL_FLOAT, {3, 2}, {7}, {1, 3}, 1),
             View(scales.data(), ACL_FLOAT, {2}, {3}, {2}), View(zero_points, ACL_INT32), ACL_INT8,
             -1, View(out.data(), ACL_INT8, {3, 2}, {14}, {4, 2}, 2), &size, &executor) == 0);
  expect(out == std::vector<int8_t>(14, 99));
  x[1] = 1000;  // the second phase reads the data as it is then
  expect(aclnnQuantize(nullptr, size, executor, nullptr) == 0);
  expect(out == std::vector<int8_t>{99, 99, 127, 99, 18, 99, 2, 99, 20, 99, 3, 99, 22, 99});

  std::vector<int16_t> filled(6);
  expect(prepare_fill(View(filled.data(), ACL_INT16, {2}, {2, 3}, {3}, 1, ACL_FORMAT_NHWC)) == 0);
  expect(aclnnInplaceFillTensor(nullptr, size, executor, nullptr) == 0);
  expect(filled == std::vector<int16_t>{0, 7, 0, 0, 7, 0});
  expect(prepare_fill(View(nullptr, ACL_BF16, {0, 3}, {0})) == 0);
  expect(aclnnInplaceFillTensor(nullptr, size, executor, nullptr) == 0);
}

void dropout() {
  const int64_t four = 4;
  aclIntArray* shape = aclCreateIntArray(&four, 1);
  std::vector<uint8_t> bytes(32);
  std::vector<float> x{1, 2, 3, 4};
  const View mask(bytes.data(), ACL_UINT8, {16}, {32}, {2}, 1);
  const View self(x, ACL_FLOAT);
  expect(aclnnDropoutGenMaskGetWorkspaceSize(shape, 0.3, 0, 0, mask, &size, &executor) == 0);
  expect(aclnnDropoutGenMask(nullptr, size, executor, nullptr) == 0);
  expect(bytes[0] == 0 && (bytes[1] & 15) == 0b1001);
  expect(aclnnDropoutDoMaskGetWorkspaceSize(self, mask, 0.5, self, &size, &executor) == 0);
  expect(aclnnDropoutDoMask(nullptr, size, executor, nullptr) == 0);
  expect(x == std::vector<float>{2, 0, 0, 8});

  expect_error(aclnnDropoutGenMaskGetWorkspaceSize(shape, 0.3, 0, 0, View(bytes, ACL_UINT8), &size,
                                                   &executor),
               kInvalid, "expected [16]");
  expect_error(aclnnDropoutGenMaskGetWorkspaceSize(shape, 0.3, 0, 0, self, &size, &executor),
               kInvalid, "DT_FLOAT");
  expect_error(aclnnDropoutGenMaskGetWorkspaceSize(nullptr, 0.3, 0, 0, mask, &size, &executor),
               kNull, "shape is a null");
  expect_error(aclnnDropoutDoMaskGetWorkspaceSize(self, mask, 2, self, &size, &executor), kInvalid,
               "prob is 2");
  expect_error(aclnnDropoutDoMaskGetWorkspaceSize(self, nullptr, 0, self, &size, &executor), kNull,
               "mask is a null");
  expect(aclDestroyIntArray(shape) == 0);
  expect_error(aclDestroyIntArray(shape), kInvalid, "already freed");
}

void null_pointers() {
  std::vector<float> x(2, 1);
  std::vector<int8_t> codes(2);
  const View in(x, ACL_FLOAT);
  const View out(codes, ACL_INT8);
  const auto quantize = [](aclTensor* x, aclTensor* scales, aclTensor* out, uint64_t* size,
                           aclOpExecutor** executor) {
    return aclnnQuantizeGetWorkspaceSize(x, scales, nullptr, ACL_INT8, 0, out, size, executor);
  };
  expect_error(quantize(nullptr, in, out, &size, &executor), kNull, "x is a null");
  expect_error(quantize(in, nullptr, out, &size, &executor), kNull, "scales is a null");
  expect_error(quantize(in, in, nullptr, &size, &executor), kNull, "out is a null");
  expect_error(quantize(in, in, out, nullptr, &executor), kNull, "workspaceSize is a null");
  expect_error(quantize(in, in, out, &size, nullptr), kNull, "executor is a null");
  expect_error(aclnnQuantize(nullptr, 0, nullptr, nullptr), kNull, "executor is a null");
  expect_error(prepare_fill(View(nullptr, ACL_FLOAT, {2}, {2})), kNull, "data of selfRef");
  expect(aclCreateTensor(nullptr, 2, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, x.data()) ==
         nullptr);
  expect(aclCreateIntArray(nullptr, 1) == nullptr);
  expect(aclDestroyTensor(nullptr) == 0);
}

void bad_views() {
  std::vector<float> x(8);
  float* data = x.data();
  constexpr int64_t kHuge = int64_t{1} << 62;
  const auto refuses = [](const View& view, const char* words, int line = __builtin_LINE()) {
    executor = nullptr;
    expect_error(prepare_fill(view), kInvalid, words, line);
    expect(executor == nullptr, line);
  };
  refuses({data, ACL_FLOAT, {9}, {8}}, "outside its storage");
  refuses({data, ACL_FLOAT, {8}, {8}, {}, 1}, "outside its storage");
  refuses({data, ACL_FLOAT, {2, 2}, {8}, {7, 1}}, "outside its storage");
  refuses({data, ACL_FLOAT, {2}, {8}, {}, -1}, "offset -1");
  refuses({data, ACL_FLOAT, {2}, {8}, {-1}, 4}, "negative");
  refuses({data, ACL_FLOAT, {-2}, {8}}, "negative");
  refuses({data, ACL_FLOAT, {kHuge, kHuge}, {8}, {0, 0}}, "overflow");
  refuses({data, ACL_FLOAT, {0, kHuge, kHuge}, {8}}, "overflow");
  refuses({data, ACL_FLOAT, {2}, {kHuge}}, "overflow");
  refuses({data, ACL_FLOAT, {5}, {8}, {kHuge}}, "overflow");
  refuses({data, ACL_FLOAT, {2}, {8}, {}, INT64_MAX}, "overflow");
  refuses({data, ACL_FLOAT, {2}, {8}, {}, 0, ACL_FORMAT_FRACTAL_NZ}, "format 29");
  refuses({data, ACL_FLOAT, {2}, {8}, {}, 0, ACL_FORMAT_NC1HWC0}, "format 3");
  refuses({data, aclDataType{5}, {2}, {8}}, "data type 5");
  refuses({data, ACL_UINT32, {2}, {8}}, "when self is uint32");
  refuses({data, ACL_FLOAT, Sizes(9, 1), {8}}, "rank 9");
  refuses({reinterpret_cast<char*>(data) + 1, ACL_FLOAT, {2}, {2}}, "not aligned");
  expect(x == std::vector<float>(8));
}

void misused_executors() {
  std::vector<float> x(2);
  expect(prepare_fill(View(x, ACL_FLOAT)) == 0);
  expect_error(aclnnQuantize(nullptr, size, executor, nullptr), kInvalid, "made for aclnnInplace");
  expect_error(aclnnInplaceFillTensor(nullptr, size, executor, nullptr), kInvalid, "already freed");
  expect(prepare_fill(View(x, ACL_FLOAT)) == 0);
  expect_error(aclnnInplaceFillTensor(nullptr, size, executor, &x), kInvalid, "stream");
  expect(x == std::vector<float>(2));
}

void runtime() {
  void* memory = nullptr;
  expect_error(aclrtSetDevice(-1), kBadParameter, "deviceId is -1");
  expect_error(aclrtCreateStream(nullptr), kBadParameter, "null");
  expect_error(aclrtMalloc(nullptr, 8, ACL_MEM_MALLOC_HUGE_FIRST), kBadParameter, "null");
  expect_error(aclrtMalloc(&memory, 8, aclrtMemMallocPolicy{9}), kBadParameter, "policy is 9");
  expect_error(aclrtMalloc(&memory, SIZE_MAX, ACL_MEM_MALLOC_HUGE_ONLY), 200000, "out of memory");
  expect(memory == nullptr && aclrtMalloc(&memory, 4, ACL_MEM_MALLOC_NORMAL_ONLY) == 0);
  expect(aclrtMemcpy(memory, 4, "abc", 4, ACL_MEMCPY_HOST_TO_DEVICE) == 0);
  expect_error(aclrtMemcpy(memory, 4, "wxyz", 5, ACL_MEMCPY_HOST_TO_DEVICE), kBadParameter,
               "destMax");
  expect_error(aclrtMemcpy(memory, 4, nullptr, 4, ACL_MEMCPY_HOST_TO_DEVICE), kBadParameter, "src");
  expect_error(aclrtMemcpy(memory, 4, "xyz", 4, aclrtMemcpyKind{4}), kBadParameter, "kind is 4");
  expect(std::string("abc") == static_cast<char*>(memory));
  expect(aclrtFree(memory) == 0);
  expect_error(aclrtFree(memory), kBadParameter, "already freed");
}

void blocks_of_device_memory() {
  void* block = nullptr;
  expect(aclrtMalloc(&block, 16, ACL_MEM_MALLOC_HUGE_FIRST) == 0);
  auto* floats = static_cast<float*>(block);
  expect_error(prepare_fill(View(floats, ACL_FLOAT, {5}, {5})), kInvalid, "block has 16");
  expect_error(prepare_fill(View(floats + 1, ACL_FLOAT, {4}, {4})), kInvalid, "block has 12");
  expect_error(aclrtMemcpy(block, 32, "twenty bytes of text", 20, ACL_MEMCPY_HOST_TO_DEVICE),
               kBadParameter, "block has 16");
  expect(prepare_fill(View(floats, ACL_FLOAT, {4}, {4})) == 0);
  expect(aclrtFree(block) == 0);
  expect_error(aclnnInplaceFillTensor(nullptr, size, executor, nullptr), kInvalid, "was freed");
}

void all_calls() {
  blocks_of_device_memory();
  strided_and_offset_views();
  dropout();
  null_pointers();
  bad_views();
  misused_executors();
  runtime();
}

}  // namespace

int main() {
  // Registered first, so it runs after whatever the library sets up has been torn down.
  std::atexit([] {
    all_calls();
    std::fflush(stdout);
    if (failures > 0) std::_Exit(1);
  });
  expect(aclInit(nullptr) == 0);
  for (int i = 0; i < 100 && failures == 0; ++i) all_calls();

  // The smallest allocation, lost once in each round, would exceed this margin.
  const size_t held = mallinfo2().uordblks;
  for (int i = 0; i < 1000 && failures == 0; ++i) all_calls();
  expect(mallinfo2().uordblks < held + 16000);

  std::thread([] { expect(*aclGetRecentErrMsg() == '\0'); }).join();
  return failures == 0 ? 0 : 1;
}
