#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace npu_emu {

// c10::str for pieces that are all text, without the cost of a stream.
template <typename... Pieces>
std::string joined(const Pieces&... pieces) {
  std::string text;
  text.reserve((std::string_view(pieces).size() + ...));
  (text.append(pieces), ...);
  return text;
}

// "a", "a and b", "a, b and c".
template <typename Item, typename Spell>
std::string in_words(const std::vector<Item>& items, std::string_view conjunction, Spell spell) {
  const std::string last_separator = " " + std::string(conjunction) + " ";
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 < items.size() ? ", " : last_separator;
    text += spell(items[i]);
  }
  return text;
}

}  // namespace npu_emu
