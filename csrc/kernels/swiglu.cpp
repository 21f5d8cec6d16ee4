#include "kernels/swiglu.h"

#include <algorithm>

#include "kernels/formulas.h"

namespace npu_emu::kernels {

template <Isa>
void Swiglu::run(Range elements_of_out) const {
  with_float_type(x, [&](auto* input) {
    auto* output = static_cast<Pointee<decltype(input)>*>(out);
    for (int64_t start = elements_of_out.begin; start < elements_of_out.end;) {
      const int64_t run_start = start / run_length * run_length;
      const int64_t end = std::min(run_start + run_length, elements_of_out.end);
      const auto* gates = input + run_start;  // the runs of b so far lie before this run of a
      for_each_block({start, end}, [=, length = run_length](Block block) {
        prefetch_block(gates, block, 2 * length);
        prefetch_block(gates, block, 3 * length);
        const Floats a = load(gates, block);
        store(a / (Floats(1) + exponential(a.neg())) * load(gates + length, block), output, block);
      });
      start = end;
    }
  });
}

template void Swiglu::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels
