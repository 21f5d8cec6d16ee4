// A card's random state is a seed and an offset, as the device's is. The numbers are the host's.
#pragma once

#include <ATen/core/Generator.h>

#include <functional>
#include <optional>
#include <vector>

namespace npu_emu::device {

void register_generators();

at::Generator new_generator(c10::DeviceIndex card);
const at::Generator& default_generator(c10::DeviceIndex card);

struct Draw {
  uint64_t seed;
  uint64_t offset;
};

// A capture or a replay draws from its own copies of the generators' states. So a capture uses up
// no random numbers, and a replay that pauses keeps the ones that it was given.
class PrivateDraws {
 public:
  // This thread's, or null.
  static PrivateDraws*& current();

  // The copy, which starts as the generator's present state.
  Draw& state_of(const at::Generator& generator);

  // Returns copies of the generators' present states, and advances the generators by as much as the
  // capture drew.
  PrivateDraws for_replay() const;

  // A replay repeats this, relative to the offset at which that replay started.
  void set_offset(const at::Generator& generator, uint64_t offset);

  // A checkpoint may save a state in one graph and restore it in another. Replays hand the state
  // over in the cell.
  void save(const at::Generator& generator, const std::shared_ptr<Draw>& cell);
  void load(const at::Generator& generator, const std::shared_ptr<Draw>& cell);

  void count_draw() { ++count_; }
  int64_t count() const { return count_; }

  // A capture sets this, to record what a replay must do to its own copies.
  using Change = std::function<void(PrivateDraws&)>;
  std::function<void(const Change&)> add_step;

 private:
  struct Copy {
    at::Generator generator;
    uint64_t start;
    Draw state;
  };

  Copy& copy_of(const at::Generator& generator);

  std::vector<Copy> copies_;
  int64_t count_ = 0;
};

// Takes the next offset of the given generator, or else of the card's own.
Draw draw(const std::optional<at::Generator>& given, c10::DeviceIndex card);

// A CPU generator whose stream belongs to this draw alone.
at::Generator host_generator(Draw draw);

}  // namespace npu_emu::device
