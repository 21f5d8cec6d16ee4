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

// For each row, as [N, Sq, 1]: the largest scaled score, and the sum of exp(score - max). The sum
// is 0 if the row sees no key.
struct Statistics {
  Tensor max;
  Tensor sum;
};

// Writes `out`, which is [N, Sq, Dv] and holds zeros.
Statistics attend(const Sequence& sequence, const Tensor& out);

// From this value of inner_precise up, the device handles a row that sees no key.
inline constexpr int64_t kHandlesBlindRows = 2;

void warn_of_blind_rows(const Sequence& sequence, const Statistics& statistics,
                        int64_t inner_precise);

// Each gradient has the shape of its tensor in the Sequence. `bias` is float32, or undefined.
struct Gradients {
  Tensor query;
  Tensor key;
  Tensor value;
  Tensor bias = {};
};

// `statistics` and `out` may come from an attention over more keys than the sequence has.
// `gradients` must hold zeros at first.
void differentiate(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                   const Tensor& incoming, const Gradients& gradients);

// Returns a float32 tensor of shape [N].
Tensor gradient_of_sink(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                        const Tensor& incoming);

}  // namespace npu_emu::attention
