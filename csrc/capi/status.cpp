#include "capi/status.h"

#include <c10/util/Exception.h>

#include <array>
#include <cstdio>
#include <new>

#include "rules/messages.h"

namespace npu_emu::capi {
namespace {

// The buffer has a fixed size, so that reporting an error never allocates.
thread_local std::array<char, 2048> recent_message;

struct Codes {
  int null_pointer;
  int invalid;
  int out_of_memory;
};

int report(const char* function, int code, const char* reason) noexcept {
  std::snprintf(recent_message.data(), recent_message.size(), kDeviceError, function, code, reason);
  return code;
}

int status_of(const char* function, Codes codes, c10::function_ref<void()> body) noexcept {
  try {
    body();
    return 0;
  } catch (const NullArgument& error) {
    return report(function, codes.null_pointer, error.what());
  } catch (const BadArgument& error) {
    return report(function, codes.invalid, error.what());
  } catch (const std::bad_alloc&) {
    return report(function, codes.out_of_memory, "out of memory");
  } catch (const c10::Error& error) {
    return report(function, codes.invalid, error.what_without_backtrace());
  } catch (const std::exception& refusal) {
    std::snprintf(recent_message.data(), recent_message.size(), "%s", refusal.what());
    return codes.invalid;
  }
}

}  // namespace

aclnnStatus operator_status(const char* function, c10::function_ref<void()> body) noexcept {
  return status_of(
      function, {ACLNN_ERR_PARAM_NULLPTR, ACLNN_ERR_PARAM_INVALID, ACLNN_ERR_PARAM_INVALID}, body);
}

aclError runtime_status(const char* function, c10::function_ref<void()> body) noexcept {
  return status_of(function,
                   {ACL_ERROR_INVALID_PARAM, ACL_ERROR_INVALID_PARAM, ACL_ERROR_BAD_ALLOC}, body);
}

}  // namespace npu_emu::capi

const char* aclGetRecentErrMsg() {
  return npu_emu::capi::recent_message.data();
}
