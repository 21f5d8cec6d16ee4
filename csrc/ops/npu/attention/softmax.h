// The one computation behind every attention function. It takes a block of queries at a time, so
// its memory grows linearly with the tokens.
#pragma once

#include "ops/npu/fused.h"

namespace npu_emu::attention {

inline constexpr std::string_view kUsePlainAttention =
    "Use torch's scaled_dot_product_attention. In transformers, pass attn_implementation=\"sdpa\"";

// Key j is visible to query i if lowest <= j - i <= highest.
struct Band {
  static constexpr int64_t kFar = int64_t{1} << 40;

  int64_t lowest = -kFar;
  int64_t highest = kFar;
};

// One sequence. `hidden`, `bias` and `kept` may be undefined, and are otherwise [N, Sq, Skv].
struct Sequence {
  Tensor query;  // [N, Sq, D]
  Tensor key;    // [Nkv, Skv, D]
  Tensor value;  // [Nkv, Skv, Dv]
  double scale;
  Band band = {};
  Tensor hidden = {};
  Tensor bias = {};
  Tensor kept = {};
  double bias_factor = 1;
  double keep_prob = 1;
  Tensor sink = {};  // [N]: one more score in each row of its head, unscaled and with a value of 0
};

// Of the scaled scores of each row, [N, Sq, 1]. With nothing visible, the sum is 0.
struct Statistics {
  Tensor max;
  Tensor sum;
};

// Writes `out`, which is [N, Sq, Dv] and holds zeros.
Statistics attend(const Sequence& sequence, const Tensor& out);

// The values of inner_precise from which the device handles a row that sees no key.
inline constexpr int64_t kHandlesBlindRows = 2;

void warn_of_blind_rows(const Sequence& sequence, const Statistics& statistics,
                        int64_t inner_precise);

// Shaped as the sequence's own. That of the bias may be undefined, and is otherwise float32.
struct Gradients {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor bias = {};
};

// The statistics and `out` may be those of more keys than the sequence has. The gradients hold
// zeros.
void differentiate(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                   const Tensor& incoming, const Gradients& gradients);

// float32 [N].
Tensor gradient_of_sink(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                        const Tensor& incoming);

}  // namespace npu_emu::attention
