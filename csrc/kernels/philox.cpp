// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (2011).
#include "kernels/philox.h"

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
namespace {

constexpr int kRounds = 10;
constexpr std::array<uint32_t, 2> kMultipliers{0xD2511F53, 0xCD9E8D57};
constexpr std::array<uint32_t, 2> kKeySteps{0x9E3779B9, 0xBB67AE85};

// Each round waits for a multiplication, so independent chains keep the processor busy.
constexpr int kChains = 4;
constexpr int kBitsPerChain = 4 * Words::size();
constexpr int kBitsPerStep = kChains * kBitsPerChain;
static_assert(kRangeAlignment % kBitsPerStep == 0);

// Each lane is a block of its own.
using Counter = std::array<Words, 4>;
using Key = std::array<Words, 2>;

Counter philox_round(const Counter& counter, const Key& key) {
  const Words first = multiply_wide(counter[0], kMultipliers[0]);
  const Words second = multiply_wide(counter[2], kMultipliers[1]);
  return {high_halves(second) ^ (counter[1] ^ key[0]), second,
          high_halves(first) ^ (counter[3] ^ key[1]), first};
}

std::array<Key, kRounds> key_schedule(uint64_t seed) {
  std::array<Key, kRounds> keys;
  for (uint32_t round = 0; round < kRounds; ++round) {
    keys[round] = {Words(static_cast<uint32_t>(seed) + round * kKeySteps[0]),
                   Words(static_cast<uint32_t>(seed >> 32) + round * kKeySteps[1])};
  }
  return keys;
}

[[gnu::flatten]] void generate(PhiloxMask job, Range bits) {
  const std::array<Key, kRounds> keys = key_schedule(job.seed);
  const Words offset(static_cast<int64_t>(job.offset));
  const Words lane_numbers = Words::arange(0, 1);
  for (int64_t start = bits.begin; start < bits.end; start += kBitsPerStep) {
    std::array<Counter, kChains> chains;
    for (int i = 0; i < kChains; ++i) {
      const Words blocks = Words((start + i * kBitsPerChain) / 4) + lane_numbers;
      chains[i] = {blocks, high_halves(blocks), offset, high_halves(offset)};
    }
#pragma GCC unroll 10
    for (const Key& key : keys) {
      for (Counter& chain : chains) chain = philox_round(chain, key);
    }
    for (int i = 0; i < kChains; ++i) {
      const uint32_t kept = interleaved_bits_below(chains[i], job.threshold);
      std::memcpy(job.mask + (start + i * kBitsPerChain) / 8, &kept, kBitsPerChain / 8);
    }
  }
}

}  // namespace

template <Isa>
void PhiloxMask::run(Range bits) const {
  generate(*this, bits);
}

template void PhiloxMask::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels
