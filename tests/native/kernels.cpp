// Runs every kernel without torch, at every tail length and misalignment, on buffers of exactly the
// right size. Prints a hash of each kernel's output, so that builds and processors can be compared.
// Its argument names the build, as torch names a CPU capability.
#include <c10/util/bit_cast.h>

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "kernels/apply_mask.h"
#include "kernels/code_formats.h"
#include "kernels/dequantize.h"
#include "kernels/dynamic_quantize.h"
#include "kernels/fake_quantize.h"
#include "kernels/few_rows_matmul.h"
#include "kernels/fill.h"
#include "kernels/int8_matmul.h"
#include "kernels/mx_quantize.h"
#include "kernels/philox.h"
#include "kernels/quantize.h"
#include "kernels/rms_norm.h"
#include "kernels/rotate.h"
#include "kernels/softmax_weights.h"
#include "kernels/swiglu.h"
#include "kernels/translate.h"
#include "kernels/transpose.h"

namespace {

using namespace npu_emu::kernels;
using Type = c10::ScalarType;

Isa isa = 0;

constexpr std::array kFloats{Type::Float, Type::Half, Type::BFloat16};
constexpr Type kInt4 = Type::QUInt4x2;
constexpr Type kHiFloat8 = Type::Bits8;
constexpr std::array kOf8Bits{Type::Float8_e4m3fn, Type::Float8_e5m2, kHiFloat8};
constexpr std::array kOfMx{Type::Float8_e4m3fn, Type::Float8_e5m2, Type::Float4_e2m1fn_x2,
                           Type::Bits4x2};

bool has_4_bits(Type type) {
  return type == kInt4 || type == Type::Float4_e2m1fn_x2 || type == Type::Bits4x2;
}

uint32_t random_bits() {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 32;
}

// Mostly quarters, which land on ties. The rest are any bit pattern, or NaN, infinity or zero.
float random_float() {
  constexpr std::array<uint32_t, 4> kSpecial{0xFFC01234, 0x7F800000, 0x80000000, 0x4F000000};
  const uint32_t kind = random_bits() % 128;
  if (kind > 8) return static_cast<float>(static_cast<int>(random_bits() % 1200) - 600) / 4;
  return c10::bit_cast<float>(kind == 0 ? kSpecial[random_bits() % 4] : random_bits());
}

int64_t width_of(Type type) {
  if (type == Type::Float || type == Type::Int) return 4;
  return type == Type::Half || type == Type::BFloat16 || type == Type::Short ? 2 : 1;
}

// Random elements that end where their allocation does, and start at the next misalignment.
struct Buffer {
  Buffer(Type type, int64_t count)
      : type(type), memory(width_of(type) * (random_bits() % 32)), start(memory.size()) {
    std::vector<uint8_t>(start + (has_4_bits(type) ? count / 2 : count * width_of(type)))
        .swap(memory);
    for (size_t i = start; i < memory.size(); ++i) memory[i] = random_bits();
    for (int64_t i = 0; i < count; ++i) {
      if (type == Type::Float) as<float>()[i] = random_float();
    }
  }

  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(memory.data() + start);
  }
  operator Source() { return {as<uint8_t>(), type}; }
  operator Target() { return {as<uint8_t>(), type}; }

  Type type;
  std::vector<uint8_t> memory;
  size_t start;
};

std::map<std::string, uint64_t> hashes;

template <typename Job>
void run(const char* name, const Job& job, int64_t size, std::initializer_list<Buffer*> outputs) {
  run_in_build(isa, job, {0, size});
  uint64_t& hash = hashes[name];
  for (const Buffer* output : outputs) {
    for (const uint8_t byte : output->memory) hash = (hash ^ byte) * 0x100000001B3U + 1;
  }
}

int64_t mask_bytes(int64_t bits) {
  return divide_rounding_up(bits, 128) * 16;
}

void quantizers(int64_t size, int64_t count, int64_t run_length) {
  Buffer scales(Type::Float, count);
  Buffer zero_points(Type::Float, count);
  for (int64_t i = 0; i < count; i += 2) scales.as<float>()[i] = i % 4 == 0 ? 0.5F : 0.77F;
  const Channels channels{scales.as<float>(), zero_points.as<float>(), count, run_length};
  const bool packs = size % 8 == 0 && (run_length % 8 == 0 || (run_length == 1 && count % 8 == 0));
  const std::vector<std::pair<Rounding, Type>> rules{
      {Rounding::kAscend, Type::Char},    {Rounding::kAscend, Type::Byte},
      {Rounding::kAscend, Type::Int},     {Rounding::kAscendMultiply, Type::Char},
      {Rounding::kAscendMultiply, kInt4}, {Rounding::kOneScalar, Type::Short},
      {Rounding::kOneScalar, Type::Byte}, {Rounding::kOneNeon, Type::Char},
      {Rounding::kNnapi, Type::Char},     {Rounding::kAscend, Type::Float8_e4m3fn},
      {Rounding::kAscend, kHiFloat8},     {Rounding::kAscendMultiply, Type::Float8_e5m2}};
  for (const Type type : kFloats) {
    Buffer x(type, size);
    Buffer values(type, size);
    for (const auto& [rounding, code] : rules) {
      if (code == kInt4 && !packs) continue;
      Buffer codes(code, size);
      run("quantize", Quantize{x, codes, channels, rounding}, size, {&codes});
      if (code == Type::Short) continue;
      if (code == kInt4) {
        Buffer unpacked(Type::Char, size);
        run("unpack_int4", UnpackInt4{codes.as<void>(), unpacked.as<int8_t>()}, size, {&unpacked});
      }
      run("dequantize", Dequantize{codes, values, channels}, size, {&values});
      if (code != Type::Char || type == Type::Float) continue;
      Buffer weights(Type::Float, size);
      for (int64_t i = 0; i < count; ++i) {  // as if they had come from the type
        scales.as<uint32_t>()[i] &= 0xFFFF0000;
        zero_points.as<uint32_t>()[i] &= 0xFFFF0000;
      }
      run("dequantize_weight",
          DequantizeWeight{codes.as<int8_t>(), weights.as<float>(), channels, type}, size,
          {&weights});
    }
    Buffer mask(Type::Byte, mask_bytes(size));
    run("fake_quantize", FakeQuantize{x, values, channels, -128, 127, mask.as<uint8_t>()}, size,
        {&values, &mask});
    run("fake_quantize", FakeQuantize{x, values, channels, INT32_MIN, INT32_MAX, nullptr}, size,
        {&values});
  }
}

void dropout(int64_t size) {
  Buffer mask(Type::Byte, mask_bytes(size));
  const PhiloxMask philox{~uint64_t{random_bits()}, uint64_t{random_bits()} << 20, random_bits(),
                          mask.as<uint8_t>()};
  run("philox", philox, 8 * mask_bytes(size), {&mask});
  for (const Type from : kFloats) {
    for (const Type to : kFloats) {
      Buffer x(from, size);
      Buffer out(to, size);
      run("apply_mask",
          ApplyMask{x, mask.as<uint8_t>(), 1.1112317F, out, from == to && size % 2 == 0}, size,
          {&out});
    }
  }
}

void bytes(int64_t size) {
  for (const int64_t width : {1, 2, 4, 8, 16}) {
    for (const int64_t step : {1, 2}) {
      Buffer out(Type::Byte, ((size - 1) * step + 1) * width);
      const Fill::Element element{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
      run("fill", Fill{out.as<uint8_t>(), {{{size, step * width}}}, 1, element, width}, size,
          {&out});
    }
  }
  constexpr int64_t kColumns = 35;
  Buffer source(Type::Char, size * kColumns);
  Buffer target(Type::Char, size * kColumns);
  Translate translate{source.as<uint8_t>(), target.as<uint8_t>(), {}};
  for (uint8_t& entry : translate.table) entry = random_bits();
  run("translate", translate, size * kColumns, {&target});
  run("transpose", Transpose{source.as<int8_t>(), target.as<int8_t>(), size, kColumns}, size,
      {&target});
}

void dynamic_quantize(int64_t length) {
  constexpr int64_t kRows = 5;
  for (const Type type : {Type::Half, Type::BFloat16}) {
    for (const int variant : {0, 1, 2}) {
      if (variant == 2 && length % 8 != 0) continue;
      Buffer x(type, kRows * length);
      Buffer smooth(Type::Float, length);
      Buffer codes(variant == 2 ? kInt4 : Type::Char, kRows * length);
      Buffer scales(Type::Float, kRows);
      // All rows but the last are made finite, or most would have a NaN for their peak.
      for (int64_t i = 0; i < (kRows - 1) * length; ++i) x.as<uint16_t>()[i] &= 0xBFFF;
      const DynamicQuantize job{x,
                                variant == 0 ? smooth.as<float>() : nullptr,
                                length,
                                static_cast<DynamicQuantize::Method>(variant % 2),
                                format_of(codes.type).largest,
                                codes,
                                scales.as<float>()};
      run("dynamic_quantize", job, kRows, {&codes, &scales});
    }
  }
}

void narrow_floats(int64_t length) {
  constexpr int64_t kRows = 6;
  const int64_t size = kRows * length;
  for (const Type type : kFloats) {
    Buffer x(type, size);
    Buffer values(type, size);
    Buffer scales(Type::Float, kRows * divide_rounding_up(length, 64));
    const auto cast_and_back = [&](Buffer& codes) {
      const float one = 1;
      const float zero = 0;
      run("cast", CastToNarrowFloat{x, codes}, size, {&codes});
      run("dequantize", Dequantize{codes, values, {&one, &zero, 1, size}}, size, {&values});
    };
    for (const Type code : kOf8Bits) {
      Buffer codes(code, size);
      const float largest = format_of(code).largest;
      cast_and_back(codes);
      run("dynamic_quantize",
          DynamicQuantize{x, nullptr, length, DynamicQuantize::Method::kDivide, largest, codes,
                          scales.as<float>()},
          kRows, {&codes, &scales});
      run("tile_quantize",
          TileQuantize{x, {3, length}, {2, 64}, largest, 9, codes, scales.as<float>()},
          4 * divide_rounding_up(length, 64), {&codes, &scales});
    }
    for (const Type code : kOfMx) {
      if (has_4_bits(code) && length % 2 != 0) continue;
      Buffer codes(code, size);
      cast_and_back(codes);
      const auto rounding = static_cast<MxQuantize::Rounding>(length % 3);
      Buffer of_rows(Type::Byte, 2 * kRows * divide_rounding_up(length, 64));
      Buffer of_columns(Type::Byte, 2 * length);
      run("mx_quantize",
          MxQuantize{x, length, 1, 32, length % 4 < 2, rounding, codes, of_rows.as<uint8_t>()},
          kRows * divide_rounding_up(length, 32), {&codes, &of_rows});
      run("mx_quantize",
          MxQuantize{x, kRows, length, 32, true, rounding, codes, of_columns.as<uint8_t>()}, 1,
          {&codes, &of_columns});
    }
  }
}

ByteMatrix matrix(Buffer& codes, int64_t rows, int64_t columns, bool transposed) {
  return {codes.as<int8_t>(), rows, columns, transposed ? 1 : columns, transposed ? rows : 1};
}

bool can_use_vnni() {
#ifdef __x86_64__
  return isa == isa_for("AVX512") && __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

void matmul(int64_t rows, int64_t depth, int64_t columns) {
  Buffer left(Type::Char, rows * depth);
  Buffer right(Type::Char, depth * columns);
  Buffer biases(Type::Int, columns);
  Buffer scales(Type::Float, columns);
  Buffer addends(Type::Float, columns);
  Buffer row_scales(Type::Float, rows);
  for (int64_t i = 0; i < columns; ++i) {
    scales.as<float>()[i] /= 65536;
    if (i > 0) biases.as<int32_t>()[i] /= 65536;
  }
  for (const Type type : {Type::Int, Type::Char, Type::Half, Type::BFloat16}) {
    for (const bool transposed : {false, true}) {
      Buffer out(type, rows * columns);
      const Int8Matmul::Offsets only_batch{0, 0};
      const Rescaling rescaling{out,
                                columns,
                                scales.as<float>(),
                                biases.as<int32_t>(),
                                addends.as<float>(),
                                rows,
                                row_scales.as<float>(),
                                rows};
      Int8Matmul job{{left.as<int8_t>(), rows, depth, depth, 1},
                     matrix(right, depth, columns, transposed),
                     &only_batch,
                     rescaling};
      run("int8_matmul", job, columns, {&out});
      job.uses_vnni = can_use_vnni();  // it must change no bit
      run("int8_matmul", job, columns, {&out});
      Buffer sums(Type::Int, rows * columns);
      run("rescale", Rescale{sums.as<int32_t>(), 0, rescaling}, rows, {&out});
    }
  }
}

// Finite, and of modest size.
Buffer modest(Type type, int64_t count) {
  Buffer buffer(type, count);
  for (int64_t i = 0; i < count && width_of(type) == 2; ++i)
    buffer.as<uint16_t>()[i] = (buffer.as<uint16_t>()[i] & 0x87FF) | 0x3800;
  return buffer;
}

void few_rows_matmul(int64_t rows, int64_t depth, int64_t columns) {
  constexpr int64_t kGroup = 32;
  const int64_t parameters = divide_rounding_up(depth, kGroup) * columns;
  Buffer biases(Type::Float, columns);
  std::vector<float> x(rows * depth);
  for (float& value : x) value = static_cast<float>(random_bits() % 256) / 64 - 2;
  for (const Type type : {Type::Half, Type::BFloat16}) {
    for (const Type stored : {Type::Char, kInt4, type}) {
      for (const int variant : {0, 1, 2, 3}) {
        const bool transposed = variant < 2;
        if (stored == kInt4 && !transposed && columns % 2 != 0) continue;
        Buffer weight = modest(stored, depth * columns);
        Buffer scales = modest(type, parameters);
        Buffer offsets = modest(type, parameters);
        Buffer out(variant == 0 ? Type::Float : type, rows * columns);
        FewRowsMatmul job{
            type, x.data(),
            rows, {weight, depth, columns, transposed ? 1 : columns, transposed ? depth : 1},
            out,  biases.as<float>()};
        if (stored != type) {
          job.scales = scales.as<void>();
          job.offsets = variant % 2 == 0 ? offsets.as<void>() : nullptr;
          job.group_size = kGroup;
        }
        run("few_rows_matmul", job, columns, {&out});
      }
    }
  }
}

void fused_layers(int64_t length) {
  constexpr int64_t kRows = 4;
  const int64_t size = kRows * length;
  for (const Type type : kFloats) {
    Buffer x = modest(type, 2 * size);
    Buffer any(type, 2 * size);
    Buffer out(type, 2 * size);
    Buffer sum(type, size);
    Buffer factors(Type::Float, length);
    Buffer rstd(Type::Float, kRows);
    for (const void* addend : {static_cast<void*>(nullptr), x.as<void>()}) {
      const RmsNorm job{length % 2 == 0 ? x : any,
                        addend,
                        sum.as<void>(),
                        factors.as<float>(),
                        length,
                        1e-6F,
                        out,
                        rstd.as<float>()};
      run("rms_norm", job, kRows, {&out, &sum, &rstd});
    }
    run("swiglu", Swiglu{any, length, out.as<void>()}, size, {&out});
    Buffer cos = modest(length % 2 == 0 ? type : Type::Float, 4 * length);
    Buffer sin = modest(cos.type, 4 * length);
    for (const bool pairs_neighbours : {false, true}) {
      const Rotate job{
          {1, 2, 2}, 2 * length,     pairs_neighbours,   any,           {0, 2 * length, 4 * length},
          cos,       sin.as<void>(), {0, 0, 2 * length}, out.as<void>()};
      run("rotate", job, kRows, {&out});
    }
  }
  Buffer scores(Type::Float, size);
  Buffer max(Type::Float, kRows);
  Buffer sums(Type::Float, kRows);
  run("softmax_weights",
      SoftmaxWeights{scores.as<float>(), length, max.as<float>(), sums.as<float>()}, kRows,
      {&scores, &max, &sums});
}

}  // namespace

int main(int count, char** arguments) {  // NOLINT(bugprone-exception-escape)
  isa = isa_for(count > 1 ? arguments[1] : "");
  for (int64_t size = 1; size <= 161; ++size) {
    quantizers(size, size, 1);
    quantizers(3 * size, 3, size);
    quantizers(2 * (255 + size), 255 + size, 1);
    quantizers(2 * (255 + size), 2, 255 + size);
    dropout(size);
    bytes(size);
    dynamic_quantize(size);
    narrow_floats(size);
    matmul(1 + size % 6, size, 162 - size);
    few_rows_matmul(1 + size % 32, 2 * size, 162 - size);
    fused_layers(size);
  }
  quantizers(2 * 301 * 9, 301, 9);
  quantizers(3 * 2001, 3, 1);
  quantizers(9 * 301, 301, 1);
  matmul(5, 2100, 7);
  for (const auto& [name, hash] : hashes) std::printf("%s %016lx\n", name.c_str(), hash);
}
