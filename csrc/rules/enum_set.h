#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace npu_emu {

// A set of the values of an enumeration that has at most 64.
template <typename Enum>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> members) {
    for (const Enum member : members) bits_ |= bit(member);
  }

  static constexpr EnumSet all() { return from_bits(~uint64_t{0}); }

  constexpr bool contains(Enum member) const { return (bits_ & bit(member)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }

  constexpr EnumSet& operator|=(EnumSet other) {
    bits_ |= other.bits_;
    return *this;
  }
  constexpr EnumSet operator|(EnumSet other) const { return other |= *this; }
  constexpr EnumSet operator&(EnumSet other) const { return from_bits(bits_ & other.bits_); }
  constexpr EnumSet operator-(EnumSet other) const { return from_bits(bits_ & ~other.bits_); }

  std::vector<Enum> members() const {
    std::vector<Enum> found;
    for (unsigned i = 0; i < kCapacity; ++i) {
      if ((bits_ >> i & 1) != 0) found.push_back(static_cast<Enum>(i));
    }
    return found;
  }

 private:
  static constexpr unsigned kCapacity = 64;

  static constexpr uint64_t bit(Enum member) {
    const auto index = static_cast<uint8_t>(member);
    return index < kCapacity ? uint64_t{1} << index : 0;
  }

  static constexpr EnumSet from_bits(uint64_t bits) {
    EnumSet set;
    set.bits_ = bits;
    return set;
  }

  uint64_t bits_ = 0;
};

}  // namespace npu_emu
