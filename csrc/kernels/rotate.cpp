#include "kernels/rotate.h"

#include <algorithm>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
namespace {

template <typename T, typename Angle>
struct Head {
  const T* x;
  const Angle* cos;
  const Angle* sin;
  Output<T> out;
  int64_t first;  // of this head in `out`

  void write(Block block, const Floats& values, const Floats& turned) const {
    out.write(values * load_and_prefetch(cos, block) + turned * load_and_prefetch(sin, block),
              {first + block.start, block.size});
  }

  void rotate_halves(int64_t size) const {
    for_each_block({0, size / 2}, [*this, size](Block low) {
      const Block high{low.start + size / 2, low.size};
      const Floats a = load_and_prefetch(x, low);
      const Floats b = load_and_prefetch(x, high);
      write(low, a, b.neg());
      write(high, b, a);
    });
  }

  void rotate_neighbours(int64_t size) const {
    const Floats even_signs = keep_by_bits(Floats(-0.0F), 0x55555555);
    for_each_block({0, size}, [*this, even_signs](Block block) {
      const Floats values = load_and_prefetch(x, block);
      write(block, values, swap_pairs(values) ^ even_signs);
    });
  }
};

template <typename T, typename Angle>
[[gnu::flatten]] void rotate_heads(const Rotate& job, const T* x, const Angle* cos, Range heads) {
  const auto [outer, middle, inner] = job.sizes;
  const Output out(static_cast<T*>(job.out), (heads.end - heads.begin) * job.head_size);
  for (int64_t start = heads.begin; start < heads.end;) {
    const Rotate::Dimensions index{start / inner / middle, start / inner % middle, start % inner};
    const auto offset = [&](const Rotate::Dimensions& strides, int64_t further) {
      return index[0] * strides[0] + index[1] * strides[1] + (index[2] + further) * strides[2];
    };
    const int64_t count = std::min(inner - index[2], heads.end - start);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t angles = offset(job.table_strides, i);
      const Head<T, Angle> head{x + offset(job.x_strides, i), cos + angles,
                                static_cast<const Angle*>(job.sin) + angles, out,
                                (start + i) * job.head_size};
      job.pairs_neighbours ? head.rotate_neighbours(job.head_size)
                           : head.rotate_halves(job.head_size);
    }
    start += count;
  }
  out.finish();
}

}  // namespace

template <Isa>
void Rotate::run(Range heads) const {
  with_float_type(x, [&](auto* input) {
    with_type<Pointee<decltype(input)>, float>(
        cos, [&](auto* cosines) { rotate_heads(*this, input, cosines, heads); });
  });
}

template void Rotate::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels
