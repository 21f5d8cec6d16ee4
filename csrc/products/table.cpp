#include "products/table.h"

#include <stdexcept>
#include <string>

#include "products/prose.h"

namespace npu_emu {
namespace {

// atlas_a2 and atlas_a3 share every rule.
constexpr Products kA2{Product::kA2, Product::kA3};
constexpr Products k310P{Product::kInference};
constexpr Products k910{Product::kTraining};
constexpr Products kEvery = kA2 | k310P | k910;

constexpr Dtypes kNone{kOmitted};
constexpr Dtypes kF32{Dtype::Float};
constexpr Dtypes kF16{Dtype::Half};
constexpr Dtypes kBF16{Dtype::BFloat16};
constexpr Dtypes kI8{Dtype::Char};
constexpr Dtypes kU8{Dtype::Byte};
constexpr Dtypes kI32{Dtype::Int};
constexpr Dtypes kI64{Dtype::Long};
constexpr Dtypes kI4{Dtype::QUInt4x2};

constexpr Dtypes kFloats = kF32 | kF16 | kBF16;
constexpr Dtypes kCodes = kI8 | kU8 | kI32;
constexpr Dtypes kFillable =
    kF32 | kF16 | kCodes | kI64 |
    Dtypes{Dtype::Double, Dtype::Short, Dtype::Bool, Dtype::ComplexFloat, Dtype::ComplexDouble};

std::vector<Rules> make_table() {
  // clang-format off
  const std::vector<std::string_view> quantizer_arguments{
               "x",     "scales",    "zero_points",  "dtype"};
  const std::vector<Row> quantizer_rows{
      {kA2,   {kFloats, kF32 | kF16, kNone | kCodes, kCodes}},
      {kA2,   {kBF16,   kBF16,       kNone | kBF16,  kCodes}},
      {k310P, {kF16,    kF16,        kNone | kCodes, kCodes}}};

  return {
    {"quantize",             "aclnnQuantize", quantizer_arguments, quantizer_rows},
    {"quantize_per_channel", "aclnnQuantize", quantizer_arguments, quantizer_rows},
    {"fake_quantize",        "aclnnQuantize", quantizer_arguments, quantizer_rows},

    {"dequantize", "npu_emu::dequantize",
               {"q",    "scales", "zero_points",          "dtype"},
     {{kEvery, {kCodes, kFloats,  kNone | kCodes | kBF16, kFloats}}}},

    {"dropout_gen_mask", "aclnnDropoutGenMask",
                   {"out"},
     {{kA2 | k910, {kU8}}}},

    {"dropout_do_mask", "aclnnDropoutDoMask",
             {"self",      "mask", "out"},
     {{kA2,  {kFloats,     kU8,    kFloats}},
      {k910, {kF32 | kF16, kU8,    kF32 | kF16}}},
     {{"mask", kEvery, "A mask holds one bit per element, not one bool or byte: make it with "
                       "npu_emu.pack_mask."}}},

    {"fill_", "aclnnInplaceFillTensor",
                     {"self",            "value"},
     {{kA2,          {kFillable | kBF16, kNone | kFillable | kBF16}},
      {k310P | k910, {kFillable,         kNone | kFillable}}}},

    {"npu_quantize", "aclnnAscendQuantV3",
                    {"input", "scales", "zero_points", "dtype"},
     {{kA2,         {kF32,    kF32,     kNone | kF32,  kI8 | kI32 | kI4}},
      {kA2,         {kF16,    kF16,     kNone | kF16,  kI8 | kI32 | kI4}},
      {kA2,         {kBF16,   kBF16,    kNone | kBF16, kI8 | kI32 | kI4}},
      {k310P,       {kF32,    kF32,     kNone | kF32,  kI8}},
      {k310P,       {kF16,    kF16,     kNone | kF16,  kI8}}}},

    {"npu_anti_quant", "aclnnAscendAntiQuant",
              {"x",        "scale", "offset",      "dst_dtype"},
     {{kA2,   {kI8 | kI32, kF32,    kNone | kF32,  kF16 | kBF16}},
      {kA2,   {kI8 | kI32, kBF16,   kNone | kBF16, kF16 | kBF16}},
      {k310P, {kI8,        kF32,    kNone | kF32,  kF16}}}},

    {"npu_dynamic_quant", "aclnnDynamicQuant",
              {"input", "smooth_scales", "dst_type"},
     {{kA2,   {kF16,    kNone | kF16,    kI8 | kI4}},
      {kA2,   {kBF16,   kNone | kBF16,   kI8 | kI4}},
      {k310P, {kF16,    kNone,           kI8}}},
     {{"smooth_scales", k310P, "This product silently ignores smooth_scales: multiply the input "
                               "by them first."}}},

    {"npu_trans_quant_param", "aclnnTransQuantParamV2",
                    {"scale", "offset"},
     {{kA2 | k310P, {kF32,    kNone | kF32}}}},

    {"npu_quant_matmul", "aclnnQuantMatmulV5",
                    {"x1", "x2", "output_dtype", "scale", "pertoken_scale", "bias", "offset"},
     {{kA2 | k310P, {kI8, kI8, kI8,   kF32,         kNone,        kNone | kI32, kNone | kF32}},
      {kA2 | k310P, {kI8, kI8, kI8,   kI64,         kNone,        kNone | kI32, kNone}},
      {kA2 | k310P, {kI8, kI8, kF16,  kI64 | kF32,  kNone,        kNone | kI32, kNone}},
      {kA2 | k310P, {kI8, kI8, kF16,  kF32,         kF32,         kNone | kI32, kNone}},
      {kA2,         {kI8, kI8, kF16,  kF32,         kF32,         kF16 | kF32,  kNone}},
      {kA2,         {kI8, kI8, kBF16, kF32 | kBF16, kNone | kF32, kNone | kI32, kNone}},
      {kA2,         {kI8, kI8, kBF16, kF32 | kBF16, kNone | kF32, kBF16 | kF32, kNone}},
      {kA2,         {kI8, kI8, kI32,  kF32 | kBF16, kNone,        kNone | kI32, kNone}}},
     {{"scale", kEvery, "Pass scale.float(), which every output dtype takes."},
      {"pertoken_scale", kEvery, "It needs a floating-point output_dtype; the default is int8."},
      {"bias", k310P, "Leave a floating-point bias out, and add it to the result."},
      {"offset", kEvery, "It goes with int8 output and a float32 scale; npu_trans_quant_param "
                         "packs it into an int64 one."}}},

    {"npu_weight_quant_batchmatmul", "aclnnWeightQuantBatchMatmulV2",
                    {"x",   "weight", "antiquant_scale", "antiquant_offset", "bias"},
     {{kA2 | k310P, {kF16,  kI8,      kF16,              kNone | kF16,       kNone | kF16}},
      {kA2,         {kBF16, kI8,      kBF16,             kNone | kBF16,      kNone | kF32}}},
     {{"bias", kEvery, "Pass bias.half() with float16 x, and bias.float() with bfloat16 x."}}},

    {"npu_format_cast", "npu_format_cast", {}, {{kEvery, {}}}},
  };
  // clang-format on
}

}  // namespace

Products products_with(Trait trait) {
  switch (trait) {
    case Trait::kQuantizesSecondLastAxis:
    case Trait::kDynamicQuantOfAnyLength:
      return kA2;
    case Trait::kDynamicQuantInFloat16:
      return k310P;
  }
  return {};
}

const std::vector<Rules>& product_table() {
  static const std::vector<Rules> table = make_table();
  return table;
}

const Rules& rules_of(std::string_view op) {
  for (const Rules& rules : product_table()) {
    if (rules.op == op) return rules;
  }
  throw std::invalid_argument(
      c10::str("unknown operator '", op, "'; the valid ones are ",
               in_words(product_table(), "and", [](const Rules& rules) { return rules.op; })));
}

Dtypes supported_dtypes(std::string_view op, std::string_view argument, Product product) {
  const Rules& rules = rules_of(op);
  for (size_t index = 0; index < rules.arguments.size(); ++index) {
    if (rules.arguments[index] != argument) continue;
    Dtypes supported;
    for (const Row& row : rules.rows) {
      if (row.products.contains(product)) supported |= row.dtypes[index];
    }
    return supported;
  }
  throw std::invalid_argument(
      c10::str(op, " has no dtype rule for '", argument, "'; it has rules for: ",
               in_words(rules.arguments, "and", [](std::string_view name) { return name; })));
}

}  // namespace npu_emu
