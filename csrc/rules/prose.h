#pragma once

#include <algorithm>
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

inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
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
