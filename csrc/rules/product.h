// The Atlas products. Each is one record in kProducts. Code asks a record what its cards can do.
#pragma once

#include <c10/macros/Export.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "rules/enum_set.h"

namespace npu_emu {

// Huawei publishes each operator's dtypes and limits for these chips. 950's rules add to A2's.
enum class RuleSet : uint8_t { kOfA2, kOf310P, kOf910, kOf950 };

enum class Capability : uint8_t {
  kBFloat16,
  kInfinity,             // float16 overflows to infinity, and does not saturate
  kFloat32Matmul,        // without it, the matrix unit rounds float32 operands to float16
  kFloat32DynamicQuant,  // without it, npu_dynamic_quant computes in float16
  kFusedAttention,       // for scaled_dot_product_attention
  kDropout,              // without it, Huawei's pages disagree on whether the card has dropout
  kLstmBackward,         // with jit_compile=False
  kExpertRanges,         // without it, npu_moe_init_routing_v2 is an older operator
  kJitRoute,             // an older route for ATen's operators, which is then the default
  kInternalFormatsByDefault,
  kMatmulAllReduce,       // a matmul and an all-reduce, as one operator
  kAllToAllMatmul,        // an all-to-all and a grouped matmul, as one operator
  kDividingDynamicQuant,  // without it, npu_dynamic_quant multiplies by the scale's reciprocal
  kMultiplyingDropout,    // torch's dropout multiplies by the mask's bits, so a dropped NaN stays
  kExactGelu,             // without it, gelu uses the tanh formula by default
  kUnpaddedBlocks,        // without it, the allocator adds 32 bytes to each request
  kFixedOptions,          // jit_compile and allow_internal_format cannot be turned on
  kFractalNzOnRequest,    // a cast gives FRACTAL_NZ even without allow_internal_format
};

// What cards of one kind share.
struct Architecture {
  RuleSet rules;
  EnumSet<Capability> capabilities;

  constexpr Architecture with(EnumSet<Capability> more) const {
    return {rules, capabilities | more};
  }
};

inline constexpr Architecture kLikeA2{
    RuleSet::kOfA2,
    {Capability::kBFloat16, Capability::kInfinity, Capability::kFloat32Matmul,
     Capability::kFloat32DynamicQuant, Capability::kFusedAttention, Capability::kDropout,
     Capability::kLstmBackward, Capability::kExpertRanges}};
inline constexpr Architecture kLike950{
    RuleSet::kOf950,
    kLikeA2.capabilities | EnumSet{Capability::kMatmulAllReduce, Capability::kDividingDynamicQuant,
                                   Capability::kMultiplyingDropout, Capability::kExactGelu,
                                   Capability::kUnpaddedBlocks, Capability::kFixedOptions,
                                   Capability::kFractalNzOnRequest}};
inline constexpr Architecture kLike310P{
    RuleSet::kOf310P, {Capability::kJitRoute, Capability::kInternalFormatsByDefault}};
inline constexpr Architecture kLike910{
    RuleSet::kOf910,
    {Capability::kDropout, Capability::kExpertRanges, Capability::kJitRoute,
     Capability::kInternalFormatsByDefault}};

// Nominal figures. Only get_device_properties uses them.
struct Cores {
  int cube;
  int vector;
  int64_t cache_mebibytes;
};

struct ProductRecord {
  std::string_view product_name;
  std::string_view chip;
  std::string_view spellings;    // a regular expression for the names that users may type
  std::string_view device_name;  // as torch.npu.get_device_name gives it
  int soc_version;
  int64_t mebibytes;  // from users' posts, and nominal for atlas_training
  Cores cores;
  Architecture architecture;
};

// The first product is the default. It also runs the parts of a call that has been judged.
inline constexpr std::array kProducts{
    ProductRecord{"atlas_a2",
                  "910B",
                  "(atlas_)?a2|910b([1-4]|2c|4_1)?",
                  "Ascend910B3",
                  223,
                  62432,
                  {20, 40, 192},
                  kLikeA2.with({Capability::kMatmulAllReduce})},
    ProductRecord{"atlas_a3",
                  "910C",
                  "(atlas_)?a3|910c|910_93([0-9]{2})?",
                  "Ascend910_9382",
                  253,
                  62740,
                  {24, 48, 192},
                  kLikeA2.with({Capability::kAllToAllMatmul})},
    ProductRecord{"atlas_a5",
                  "950",
                  R"((atlas_)?a5|atlas_350|950((pr|dt)\w*)?|910_95([0-9a-z]{2})?)",
                  "Ascend950PR_9599",
                  260,
                  131072,
                  {36, 72, 128},
                  kLike950},
    ProductRecord{"atlas_inference",
                  "310P",
                  "(atlas_)?inference|310p[1-7]?",
                  "Ascend310P3",
                  202,
                  44280,
                  {8, 7, 16},
                  kLike310P},
    ProductRecord{"atlas_training",
                  "910",
                  "(atlas_)?training|910(a|proa|prob|premiuma)?",
                  "Ascend910A",
                  102,
                  32768,
                  {32, 0, 32},
                  kLike910},
};

// A position in kProducts.
enum class Product : uint8_t { kDefault };
using Products = EnumSet<Product>;

constexpr const ProductRecord& record_of(Product product) {
  return kProducts.at(static_cast<size_t>(product));
}

constexpr std::string_view name_of(Product product) {
  return record_of(product).product_name;
}

constexpr bool has(Product product, Capability capability) {
  return record_of(product).architecture.capabilities.contains(capability);
}

template <typename Predicate>
constexpr Products products_where(Predicate holds) {
  Products found;
  for (size_t i = 0; i < kProducts.size(); ++i) {
    if (holds(static_cast<Product>(i))) found |= {static_cast<Product>(i)};
  }
  return found;
}

inline constexpr Products kEveryProduct = products_where([](Product /*product*/) { return true; });

constexpr Products products_with(Capability capability) {
  return products_where([=](Product product) { return has(product, capability); });
}

constexpr Products products_without(Capability capability) {
  return kEveryProduct - products_with(capability);
}

constexpr Products products_with(RuleSet rules) {
  return products_where(
      [=](Product product) { return record_of(product).architecture.rules == rules; });
}

// Rules are written for these sets: each holds every product that inherits that chip's rules.
inline constexpr Products k950 = products_with(RuleSet::kOf950);
inline constexpr Products kA2 = products_with(RuleSet::kOfA2) | k950;
inline constexpr Products k310P = products_with(RuleSet::kOf310P);
inline constexpr Products k910 = products_with(RuleSet::kOf910);

// For the rules in which 950 differs.
inline constexpr Products kA2AndA3 = kA2 - k950;
inline constexpr Products kBefore950 = kEveryProduct - k950;

// 950 often takes larger sizes than A2 does, and we do not know its own upper limits.
inline constexpr Products kWithSizeLimits = kBefore950;

// Takes any spelling of a product or its chip. Throws std::invalid_argument for an unknown one.
C10_EXPORT Product parse_product(std::string_view spelling);

}  // namespace npu_emu
