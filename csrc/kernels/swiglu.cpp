#include "kernels/swiglu.h"

#include <algorithm>

#include "kernels/formulas.h"

namespace npu_emu::kernels {

template <Isa>
void Swiglu::run(Range elements_of_out) const {
  with_float_type(x, [&](auto* input) {
    const Output output(static_cast<Pointee<decltype(input)>*>(out),
                        elements_of_out.end - elements_of_out.begin);
    constexpr int64_t kAhead = 4096;
    const int64_t ahead = run_length > kAhead ? kAhead : 2 * run_length;  // the next pair of runs
    for (int64_t start = elements_of_out.begin; start < elements_of_out.end;) {
      const int64_t run_start = start / run_length * run_length;
      const int64_t end = std::min(run_start + run_length, elements_of_out.end);
      const auto* gates = input + run_start;  // the runs of b so far lie before this run of a
      const auto* values = gates + run_length;
      for_each_block({start, end}, [=](Block block) {
        prefetch_block(gates, block, ahead);
        prefetch_block(values, block, ahead);
        const Floats a = load(gates, block);
        output.write(a / (Floats(1) + exponential(a.neg())) * load(values, block), block);
      });
      start = end;
    }
    output.finish();
  });
}

template void Swiglu::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels
