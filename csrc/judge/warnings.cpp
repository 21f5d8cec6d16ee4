#include "judge/warnings.h"

#include <c10/util/Exception.h>

#include <mutex>
#include <set>

namespace npu_emu {
namespace {

void (*current_sink)(const std::string&) = [](const std::string& message) { TORCH_WARN(message); };

}  // namespace

void warn_once(const std::string& message) {
  static auto& given = *new std::set<std::string>;
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  if (!given.insert(message).second) return;
  lock.unlock();
  current_sink(message);
}

void warn_of_undefined(const std::string& part) {
  warn_once(part +
            " may hold anything on a card, NaN too. Do not rely on what npu_emu puts there.");
}

void send_warnings_to(void (*sink)(const std::string& message)) {
  current_sink = sink;
}

}  // namespace npu_emu
