// Computing in a wider dtype than a call's own, and rounding once.
#pragma once

#include <functional>

#include "device/bridge/bridge.h"

namespace npu_emu::device {

inline bool is_16_bit(Dtype dtype) {
  return dtype == at::kHalf || dtype == at::kBFloat16;
}

// The dtype of the first tensor argument, or else the `dtype` argument.
Dtype leading_dtype(const Boxed& call);

// Whether its floating-point tensors are all float16, or all bfloat16.
bool is_all_16_bit(const Boxed& call);

struct Widening {
  Dtypes narrow;  // arguments of these dtypes become `wide`
  Dtype wide;
  Dtype result;  // results that are `wide` become this
};

// `run` makes the call. Whatever it writes to a widened argument is copied back.
void run_widened(const Boxed& call, Widening widening, c10::function_ref<void()> run);

// The usual widening: `dtype` becomes float32, and the results become `dtype` again.
inline void run_rounding_once(const Boxed& call, Dtype dtype, c10::function_ref<void()> run) {
  run_widened(call, {{dtype}, at::kFloat, dtype}, run);
}

// Recipes.
void widen_16_bits(const HostCall& call);
void widen_if_cpu_lacks_dtype(const HostCall& call);

// The device takes narrower indices and masks.
void widen_int32_indices(const Boxed& call);

template <void (*Then)(const HostCall&)>
void with_int32_indices(const HostCall& call) {
  widen_int32_indices(call);
  Then(call);
}

// For some operators the device takes indices of any dtype that their rows list, even floats.
void cast_listed_indices(const Boxed& call);

template <void (*Then)(const HostCall&)>
void with_listed_indices(const HostCall& call) {
  cast_listed_indices(call);
  Then(call);
}

}  // namespace npu_emu::device
