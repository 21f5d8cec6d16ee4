// A card's random state is a seed and an offset, as the device's is. The numbers are the host's.
#pragma once

#include <ATen/core/Generator.h>

#include <optional>

namespace npu_emu::device {

void register_generators();

at::Generator new_generator(c10::DeviceIndex card);
const at::Generator& default_generator(c10::DeviceIndex card);

struct Draw {
  uint64_t seed;
  uint64_t offset;
};

// Takes the next offset of the given generator, or else of the card's own.
Draw draw(const std::optional<at::Generator>& given, c10::DeviceIndex card);

// A CPU generator whose stream belongs to this draw alone.
at::Generator host_generator(Draw draw);

}  // namespace npu_emu::device
