// Turns exceptions into status codes, so that none crosses the C interface.
#pragma once

#include <c10/util/FunctionRef.h>
#include <c10/util/StringUtil.h>

#include <stdexcept>

#include "aclnn/acl_meta.h"

namespace npu_emu::capi {

// A fault in the way that the interface was called. The message gets the C function's name in
// front.
struct BadArgument : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct NullArgument : BadArgument {
  using BadArgument::BadArgument;
};

template <typename... Pieces>
void require(bool holds, const Pieces&... reason) {
  if (!holds) throw BadArgument(c10::str(reason...));
}

inline void require_pointer(const void* pointer, std::string_view name) {
  if (pointer == nullptr) throw NullArgument(c10::str(name, " is a null pointer"));
}

// Each runs `body`, and keeps the reason for a failure for aclGetRecentErrMsg.
aclnnStatus operator_status(const char* function, c10::function_ref<void()> body) noexcept;
aclError runtime_status(const char* function, c10::function_ref<void()> body) noexcept;

}  // namespace npu_emu::capi
