// Attention for inference. A Request has the arguments of the most general function, and the other
// functions are special cases of it.
#pragma once

#include "ops/npu/attention/layout.h"

namespace npu_emu::attention {

// How to dequantize an int8 cache: (codes + offset) * scale.
struct Antiquant {
  OptionalTensor scale;
  OptionalTensor offset;
};

// The rows of a paged cache; see cache.h.
struct Pages {
  Tensor table;
  Tensor keys;
  Tensor values;
  Tensor key_ropes = {};
};

struct Request {
  Tensor query;
  Tensor key;  // with `value`, unused if there are pages
  Tensor value;
  std::string_view layout;  // the inputs' layout, then perhaps "_" and the result's layout
  int64_t heads;
  int64_t key_heads;  // 0 means `heads`
  double scale;
  std::vector<int64_t> query_lengths = {};
  std::vector<int64_t> key_lengths = {};
  Visibility visibility = {};
  OptionalTensor bias = {};  // added after scaling
  std::optional<Pages> pages = {};
  OptionalTensor query_rope = {};
  OptionalTensor key_rope = {};
  Antiquant key_antiquant = {};
  Antiquant value_antiquant = {};
  int64_t inner_precise = 0;
  OptionalTensor sink = {};
  OptionalTensor key_padding = {};     // each sequence's keys end this far before the last one
  OptionalTensor bias_of_tokens = {};  // [T, S], with a row for each query of a packed layout
  bool is_causal = false;              // as sparse_mode 3, but without a mask
  const char* query_lengths_name = "actual_seq_lengths";
  const char* key_lengths_name = "actual_seq_lengths_kv";
};

// The constructor makes the checks that all the functions share. A function makes its own checks
// after that, and before `run`.
class Inference {
 public:
  Inference(Call& call, Request request);

  // The query, viewed as [B, N, Sq, D].
  const Tensor& query() const { return heads_.query; }
  int64_t key_heads() const { return request_.key_heads; }
  bool is_packed() const { return layout_.is_packed(); }

  // The result, and each row's log-sum-exp.
  TensorPair run(Call& call) const;

 private:
  void check_tensors(Call& call);
  void check_ropes(Call& call);
  void check_antiquant(Call& call, const char* name, const Antiquant& antiquant,
                       const Tensor& view) const;
  void check_lengths(Call& call);
  void align_keys_to_the_right(Call& call, const Tensor& padding);
  void check_bias_of_tokens(Call& call, const Tensor& bias) const;
  void check_corner(Call& call, const char* name, const Tensor& tensor) const;
  void check_mask(Call& call);

  Tensor stand_in_for(Call& call, const char* name, const Tensor& rows) const;
  Tensor tokens_of(const Tensor& view, const Tensor& rows, size_t index) const;
  Sequence sequence(size_t index) const;

  Request request_;
  Layout layout_;
  Layout result_layout_;
  Heads heads_;
  Tensor query_rope_;
  Tensor key_rope_;
  Extents queries_;
  Extents keys_;
};

// The body of a function that tells how much workspace a call needs, which is none.
inline Tensor small_workspace(Call& call, const NamedArguments& given) {
  call.conclude();
  const Unjudged part;
  return given.tensor("query").new_zeros({1}, at::kByte);
}

inline constexpr const char* kDocOfWorkspace =
    "Return a small uint8 tensor. No workspace is needed.";

}  // namespace npu_emu::attention
