// What a capture leaves: steps, and the places in the card's memory that they use.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "device/bridge/boxed.h"
#include "device/graphs/external_event.h"
#include "device/graphs/task_group.h"
#include "device/runtime/generator.h"

namespace npu_emu::device {

// Replaces the arguments on the stack by the results, as an operator does.
using Action = std::function<void(Stack&)>;

// A step's npu tensors hold no memory. The storage of each only stands for a Place.
struct Step {
  bool is_wait() const { return awaited != nullptr; }
  bool starts_group() const { return group && !action; }

  Action action;
  Stack arguments = {};
  std::vector<Tensor> results = {};
  std::vector<size_t> used = {};     // positions in Recording::places
  std::vector<size_t> written = {};  // a subset of `used`
  std::shared_ptr<ExternalEvent> awaited = {};
  std::shared_ptr<TaskGroup> group = {};
};

struct Place {
  c10::Storage stand_in;
  c10::Storage kept;  // null for a temporary, which has memory only from its first use to its last
  size_t bytes = 0;
  int64_t format = 0;
  size_t last_step = 0;
};

struct Recording {
  size_t place_of(const Tensor& tensor) const {
    return by_stand_in.at(tensor.storage().unsafeGetStorageImpl());
  }

  std::vector<Step> steps;
  std::vector<Place> places;
  std::unordered_map<const c10::StorageImpl*, size_t> by_stand_in;
  PrivateDraws draws;
};

}  // namespace npu_emu::device
