// torch_npu's quantizers that choose a float32 scale for each row, or for each tile.
#include "ops/npu/dynamic_quantization.h"

#include <limits>

#include "dispatch/declaration.h"
#include "kernels/code_formats.h"
#include "ops/support/codes.h"
#include "ops/support/launch.h"
#include "rules/contains.h"

namespace npu_emu {
namespace {

// 310P and 910 share one kernel, which computes in float16.
constexpr Products kInFloat16 = products_without(Capability::kFloat32DynamicQuant);

// The code that the largest magnitude is mapped to.
float value_of_peak(Dtype codes, double dst_type_max) {
  return codes == kHiFloat8 && dst_type_max != 0 ? static_cast<float>(dst_type_max)
                                                 : kernels::format_of(codes).largest;
}

kernels::DynamicQuantize::Method method_of(const Call& call) {
  using enum kernels::DynamicQuantize::Method;
  if (call.card_has(Capability::kDividingDynamicQuant)) return kDivide;
  return call.card_has(Capability::kFloat32DynamicQuant) ? kMultiply : kMultiplyInFloat16;
}

TensorPair npu_dynamic_quant(Call& call, const Tensor& input, const OptionalTensor& smooth_scales,
                             Dtype dst_type, double dst_type_max) {
  call.emulate_only_if(kBefore950, dst_type_max == 0,
                       "dst_type_max is not emulated; leave it at its default, 0.");
  call.require(dst_type != kHiFloat8 || (0 <= dst_type_max && dst_type_max <= 32768),
               "dst_type_max is ", dst_type_max, ", expected 0 to 32768");
  check_rank(call, "input", input, 2);
  const c10::SymInt length = input.sym_size(-1);
  if (smooth_scales) check_shape(call, "smooth_scales", *smooth_scales, {length});
  call.require_on(kInFloat16, may_divide(32, length), "input has rows of length ", length,
                  ", expected a multiple of 32");

  Tensor codes = allocate_codes(call, "input", input, dst_type);
  Tensor scales = allocate(input.sym_sizes().slice(0, input.dim() - 1), at::kFloat, input.device());
  if (!call.computes(scales)) return {codes, scales};
  const Tensor x = row_major(input);
  const std::vector<float> smooth =
      smooth_scales ? to_floats(*smooth_scales) : std::vector<float>();
  launch(kernels::DynamicQuantize{source(x), smooth_scales ? smooth.data() : nullptr, x.size(-1),
                                  method_of(call), value_of_peak(dst_type, dst_type_max),
                                  target(codes, dst_type), scales.mutable_data_ptr<float>()},
         scales.numel(), by_rows_of(x.size(-1)));
  return {codes, scales};
}

void check_tile(Call& call, int64_t rows, int64_t columns) {
  constexpr std::array<int64_t, 5> kRows{1, 64, 128, 256, 512};
  constexpr std::array<int64_t, 4> kColumns{64, 128, 192, 256};
  call.emulate_only_if(kBefore950, rows == 1 && columns == 128,
                       "a block other than 1 row by 128 columns is not emulated");
  call.require(contains(kRows, rows), "row_block_size is ", rows, ", expected one of ",
               at::IntArrayRef(kRows));
  call.require(contains(kColumns, columns), "col_block_size is ", columns, ", expected one of ",
               at::IntArrayRef(kColumns));
}

TensorPair npu_dynamic_block_quant(Call& call, const NamedArguments& given) {
  constexpr std::array<double, 4> kPeaksOfHiFloat8{15, 56, 224, 32768};
  const Tensor& input = given.tensor("x");
  const Dtype dst_type = given["dst_type"].toScalarType();
  const double min_scale = given.real("min_scale");
  const double dst_type_max = given.real("dst_type_max");
  const kernels::TileQuantize::Size tile{given.integer("row_block_size"),
                                         given.integer("col_block_size")};
  const std::string_view rounding = dst_type == kHiFloat8 ? "round" : "rint";
  check_rank(call, "x", input, 2, 3);
  check_tile(call, tile.rows, tile.columns);
  call.require(given.text("round_mode") == rounding, "round_mode is '", given.text("round_mode"),
               "', expected '", rounding, "' with this dst_type");
  call.require(min_scale >= 0, "min_scale is ", min_scale, ", expected at least 0");
  call.require(
      dst_type_max == 0 || (dst_type == kHiFloat8 && contains(kPeaksOfHiFloat8, dst_type_max)),
      "dst_type_max is ", dst_type_max, ", expected 0, or for hifloat8 15, 56, 224 or 32768");

  c10::SymDimVector shape(input.sym_sizes().slice(0, input.dim() - 2));
  shape.push_back(count_of_blocks(input.sym_size(-2), tile.rows));
  shape.push_back(count_of_blocks(input.sym_size(-1), tile.columns));
  Tensor codes = allocate_codes(call, "x", input, dst_type);
  Tensor scales = allocate(shape, at::kFloat, input.device());
  if (!call.computes(scales)) return {codes, scales};
  const Tensor x = row_major(input);
  // Despite its name, min_scale bounds the scale from above.
  const float ceiling =
      min_scale > 0 ? 1 / static_cast<float>(min_scale) : std::numeric_limits<float>::infinity();
  launch(kernels::TileQuantize{source(x),
                               {x.size(-2), x.size(-1)},
                               tile,
                               value_of_peak(dst_type, dst_type_max),
                               ceiling,
                               target(codes, dst_type),
                               scales.mutable_data_ptr<float>()},
         scales.numel(), by_rows_of(tile.rows * tile.columns));
  return {codes, scales};
}

}  // namespace

Tensor int8_values(const Tensor& values) {
  return values.round().clamp_(INT8_MIN, INT8_MAX).nan_to_num_(0);
}

void quantize_rows(const Tensor& rows, const Tensor& codes, const Tensor& scales, Dtype dtype,
                   kernels::DynamicQuantize::Method method) {
  const Tensor x = row_major(rows);
  write_into(codes, {}, [&](const Tensor& all_codes) {
    write_into(scales, {}, [&](const Tensor& all_scales) {
      launch(kernels::DynamicQuantize{source(x), nullptr, x.size(-1), method,
                                      kernels::format_of(dtype).largest, target(all_codes, dtype),
                                      all_scales.mutable_data_ptr<float>()},
             scales.numel(), by_rows_of(x.size(-1)));
    });
  });
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<npu_dynamic_quant>(
          "npu_dynamic_quant(Tensor input, *, Tensor? smooth_scales=None, "
          "Tensor? group_index=None, ScalarType? dst_type=None, str quant_mode='pertoken', "
          "float dst_type_max=0.0) -> (Tensor, Tensor)")
          .device_call("aclnnDynamicQuantV2")
          .accepts(kA2, {{"input", kF16 | kBF16},
                         {"smooth_scales", same_as("input") | kNone},
                         {"dst_type", kI8 | kI4}})
          .accepts(k950, {{"input", kF16 | kBF16},
                          {"smooth_scales", same_as("input") | kNone},
                          {"dst_type", kFloat8 | kHif8}})
          .accepts(kInFloat16, {{"input", kF16}, {"dst_type", kI8}})
          .takes_narrow_floats()
          .lists_every_dtype()
          .refuses(
              kInFloat16, {{"smooth_scales", kGiven}},
              "this product would silently ignore smooth_scales: multiply the input by them first")
          .reads("dst_type", {kQInt8, {kOmitted, at::kChar}})
          .does_not_emulate({"group_index", "quant_mode"})
          .gradient(Gradient::kWarns)
          .in_torch_npu(
              "Quantize each row by its largest magnitude, and return the codes and the float32 "
              "scales.\n\n"
              "``dst_type`` is int8 by default; quint4x2 gives packed int4. The products round "
              "differently."));

  define(m,
         declare<npu_dynamic_block_quant>(
             "npu_dynamic_block_quant(Tensor x, *, float min_scale=0.0, str round_mode='rint', "
             "ScalarType dst_type=1, int row_block_size=1, int col_block_size=128, "
             "float dst_type_max=0.0) -> (Tensor, Tensor)")
             .device_call("aclnnDynamicBlockQuantV2")
             .accepts(kA2, {{"x", kF16 | kBF16}, {"dst_type", kI8}})
             .accepts(k950, {{"x", kFloats}, {"dst_type", kI8 | kFloat8 | kHif8}})
             .takes_narrow_floats()
             .lists_every_dtype()
             .advises_if_lacking("Divide each block by its largest magnitude, round and cast it")
             .gradient(Gradient::kWarns)
             .in_torch_npu("Quantize each block of rows and columns by its largest magnitude, and "
                           "return the codes and the float32 scales."));
}

}  // namespace npu_emu
