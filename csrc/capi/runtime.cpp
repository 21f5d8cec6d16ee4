// acl/acl.h: devices, streams and memory.
#include <cstring>

#include "acl/acl.h"
#include "capi/handles.h"
#include "capi/memory.h"
#include "judge/scope.h"

using namespace npu_emu::capi;

namespace {

aclError check_device(const char* function, int32_t device) {
  return runtime_status(
      function, [&] { require(device >= 0, "deviceId is ", device, ", expected at least 0"); });
}

}  // namespace

aclError aclInit(const char* /*configPath*/) {
  return runtime_status(__func__, [] { npu_emu::current_scope().running(); });
}

aclError aclFinalize() {
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t deviceId) {
  return check_device(__func__, deviceId);
}

aclError aclrtResetDevice(int32_t deviceId) {
  return check_device(__func__, deviceId);
}

aclError aclrtCreateStream(aclrtStream* stream) {
  return runtime_status(__func__, [&] {
    require_pointer(static_cast<void*>(stream), "stream");
    *stream = Handles<Stream>::add(std::make_shared<Stream>());
  });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return runtime_status(__func__, [&] { check_stream(stream); });
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return runtime_status(__func__, [&] { Handles<Stream>::take(stream, "stream"); });
}

aclError aclrtMalloc(void** ptr, size_t size, aclrtMemMallocPolicy policy) {
  return runtime_status(__func__, [&] {
    require_pointer(static_cast<void*>(ptr), "ptr");
    require(ACL_MEM_MALLOC_HUGE_FIRST <= policy && policy <= ACL_MEM_MALLOC_NORMAL_ONLY,
            "policy is ", policy, ", expected an aclrtMemMallocPolicy");
    *ptr = allocate_block(size);
  });
}

aclError aclrtFree(void* ptr) {
  return runtime_status(__func__, [&] { free_block(ptr); });
}

aclError aclrtMemcpy(void* dst, size_t destMax, const void* src, size_t count,
                     aclrtMemcpyKind kind) {
  return runtime_status(__func__, [&] {
    require(ACL_MEMCPY_HOST_TO_HOST <= kind && kind <= ACL_MEMCPY_DEVICE_TO_DEVICE, "kind is ",
            kind, ", expected an aclrtMemcpyKind");
    require(count <= destMax, "count is ", count, ", expected at most destMax, ", destMax);
    if (count == 0) return;
    require_pointer(dst, "dst");
    require_pointer(src, "src");
    Memory(dst).claim(count, "dst");
    Memory(src).claim(count, "src");
    std::memmove(dst, src, count);
  });
}
