#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "capi/status.h"

namespace npu_emu::capi {

// Owns the objects that a program holds pointers to, so that a stale or foreign pointer is refused
// and never followed.
template <typename T>
class Handles {
 public:
  static T* add(std::shared_ptr<T> object) {
    const std::lock_guard lock(state().mutex);
    T* handle = object.get();
    state().objects.emplace(handle, std::move(object));
    return handle;
  }

  static std::shared_ptr<T> get(const void* handle, std::string_view name) {
    const std::lock_guard lock(state().mutex);
    return find(handle, name)->second;
  }

  static std::shared_ptr<T> take(const void* handle, std::string_view name) {
    const std::lock_guard lock(state().mutex);
    return state().objects.extract(find(handle, name)).mapped();
  }

 private:
  struct State {
    std::mutex mutex;
    std::unordered_map<const void*, std::shared_ptr<T>> objects;
  };

  // Never destroyed: a program's own static objects may release handles while it exits.
  static State& state() {
    static State& instance = *new State;
    return instance;
  }

  static auto find(const void* handle, std::string_view name) {
    require_pointer(handle, name);
    const auto found = state().objects.find(handle);
    require(found != state().objects.end(), name, " was already freed, or never created");
    return found;
  }
};

struct Stream {};

inline void check_stream(aclrtStream stream) {
  if (stream != nullptr) Handles<Stream>::get(stream, "stream");
}

}  // namespace npu_emu::capi
