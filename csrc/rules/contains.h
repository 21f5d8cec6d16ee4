#pragma once

#include <algorithm>

namespace npu_emu {

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

}  // namespace npu_emu
