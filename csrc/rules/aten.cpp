#include "rules/aten.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "rules/contains.h"
#include "rules/prose.h"

namespace npu_emu {
namespace {

constexpr std::string_view kTable =
#include "rules/aten_table.inc"
    ;
constexpr std::string_view kFallbacks =
#include "rules/cpu_fallback.inc"
    ;
constexpr std::string_view kJudgedWhole =
    "__ior__ _pad_packed_sequence _weight_norm adaptive_avg_pool2d affine_grid_generator_backward "
    "argsort cdist conv_tbc_backward fft_fftshift fft_ifftshift fill_diagonal_ gru inverse isclose "
    "isfinite kl_div l1_loss linalg_cholesky log_sigmoid lstm lstm_cell matmul max.out min.out "
    "multilabel_margin_loss nanmean.out one_hot pdist repeat_interleave "
    "scaled_dot_product_attention slogdet softmax.int stft where.self where.self_out where.Scalar "
    "where.ScalarOther where.ScalarSelf";
// The operators that only move or select data. Each name stands for its in-place form too.
constexpr std::string_view kMovingData =
    "_index_put_impl _local_scalar_dense _pad_packed_sequence _stack _to_copy "
    "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d "
    "cat channel_shuffle clone constant_pad_nd copy embedding eye fft_fftshift fft_ifftshift fill "
    "fill_diagonal flip gather im2col index index_copy index_fill index_put index_select "
    "masked_fill masked_scatter masked_select max_unpool2d max_unpool3d native_channel_shuffle "
    "nonzero nonzero_static ones pixel_shuffle pixel_unshuffle put "
    "reflection_pad1d reflection_pad2d reflection_pad3d repeat repeat_interleave replication_pad1d "
    "replication_pad2d replication_pad3d roll "
    "scatter select_scatter slice_scatter split_with_sizes_copy stack take tril triu "
    "upsample_nearest1d upsample_nearest2d upsample_nearest3d where zero";
constexpr std::string_view kForAnyDtype = "_local_scalar_dense _to_copy clone copy_";

enum Column : uint8_t {
  kOperator,
  kArgument,
  kOnA2,
  kOn310P,
  kOn910,
  kRank,
  kJit,
  kCall,
  kPrinted,
  kAddedOn950
};

constexpr Dtypes kI16{Dtype::Short};
constexpr Dtypes kInts = kI8 | kU8 | kI16 | kI32 | kI64;
constexpr Dtypes kF64{Dtype::Double};
constexpr Dtypes kC64{Dtype::ComplexFloat};
constexpr Dtypes kC128{Dtype::ComplexDouble};

// Operators whose rules for the dtypes of kPartlyJudged are known, and which of those dtypes the
// products take.
struct PartialRule {
  std::string_view families;  // each stands for its in-place form too
  Dtypes everywhere;
  Dtypes on_950;
};

constexpr std::array kPartialRules{
    PartialRule{"zero", {Dtype::UInt16}, kFloat8},
    PartialRule{"cat", {}, kPartlyJudged},
    PartialRule{"add sub mul div neg abs sum mean amax mm bmm addmm matmul index index_put "
                "_index_put_impl masked_fill",
                {},
                {}},
};

std::string_view out_of_place(std::string_view family) {
  return family.substr(0, family.find_last_not_of('_') + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

Dtypes parse_dtypes(std::string_view cell) {
  static const auto words = [] {
    std::map<std::string_view, Dtypes> known{
        {"floats", kFloats}, {"ints", kInts}, {"complex", kC64 | kC128}, {"?", kTabulated}};
    for (const DtypeNames& names : dtype_table()) {
      known.emplace(names.abbreviation, Dtypes{names.dtype});
    }
    return known;
  }();
  Dtypes dtypes;
  for (const std::string_view word : split(cell, ' ')) dtypes |= words.at(word);
  return dtypes;
}

// The rows, by family. The map is never destroyed: a program may call an operator while it exits.
const std::multimap<std::string_view, AtenRow>& table() {
  static const auto& rows = *[] {
    auto* parsed = new std::multimap<std::string_view, AtenRow>;
    for (const std::string_view line : split(kTable, '\n')) {
      const std::vector<std::string_view> given = split(line, '\t');
      if (given.empty() || given[kOperator] == kAtenColumns[kOperator]) continue;
      AtenRow::Cells cells;
      std::copy_n(given.begin(), std::min(given.size(), cells.size()), cells.begin());
      parsed->emplace(AtenName(cells[kOperator]).family, AtenRow(cells));
    }
    return parsed;
  }();
  return rows;
}

std::vector<AtenName> names_in(std::string_view list, char separator) {
  std::vector<AtenName> names;
  for (const std::string_view name : split(list, separator)) names.emplace_back(name);
  return names;
}

bool covers(const AtenName& pattern, const AtenName& name) {
  return pattern.family == name.family &&
         (!pattern.names_overload || pattern.overload == name.overload);
}

}  // namespace

constexpr Dtypes kTabulated = kFloats | kF64 | kInts | kBool | kC64 | kC128;

AtenRow::AtenRow(const Cells& cells)
    : cells(cells),
      arguments(split(cells[kArgument], '+')),
      judged(kTabulated),
      has_jit_route(!cells[kJit].empty()) {
  const std::string_view printed = cells[kPrinted].empty() ? arguments.front() : cells[kPrinted];
  rules.name = joined("aten::", AtenName(cells[kOperator]).family);
  rules.device_call = cells[kCall];
  for (const auto& [column, products] :
       {std::pair(kOnA2, kA2), std::pair(kOn310P, k310P), std::pair(kOn910, k910)}) {
    rules.accept(products, {{printed, parse_dtypes(cells[column])}});
    if (cells[column] == "?") unchecked |= products;
  }
  if (!cells[kAddedOn950].empty())
    rules.accept(k950, {{printed, parse_dtypes(cells[kAddedOn950])}});
  for (const auto& [families, everywhere, on_950] : kPartialRules) {
    if (!contains(split(families, ' '), out_of_place(AtenName(cells[kOperator]).family))) continue;
    judged |= kPartlyJudged;
    if (!everywhere.empty()) rules.accept(kEveryProduct, {{printed, everywhere}});
    if (!on_950.empty()) rules.accept(k950, {{printed, on_950}});
  }
  if (!only_moves_data(AtenName(cells[kOperator])))
    rules.withdraw(kBF16, products_without(Capability::kBFloat16));
  rules.advice = {use_float16(printed),
                  {printed, kEveryProduct, "Use float32: call .float() on it first", kF64, kF32}};
  if (!cells[kRank].empty()) rank = std::stoi(std::string(cells[kRank]));
}

AtenName::AtenName(std::string_view spelling) {
  if (const size_t colon = spelling.rfind(':'); colon != std::string_view::npos) {
    spelling.remove_prefix(colon + 1);
  }
  const size_t dot = spelling.find('.');
  names_overload = dot != std::string_view::npos;
  family = spelling.substr(0, dot);
  overload = names_overload ? spelling.substr(dot + 1) : "default";
}

std::vector<const AtenRow*> rows_of_family(const AtenName& name) {
  std::vector<const AtenRow*> rows;
  const auto [first, last] = table().equal_range(name.family);
  for (auto entry = first; entry != last; ++entry) rows.push_back(&entry->second);
  return rows;
}

std::vector<const AtenRow*> rows_of_overload(const AtenName& name) {
  std::vector<const AtenRow*> rows;
  for (const AtenRow* row : rows_of_family(name)) {
    if (covers(AtenName(row->cells[kOperator]), name)) rows.push_back(row);
  }
  return rows;
}

std::vector<const AtenRow*> rows_named(const AtenName& name) {
  return name.names_overload ? rows_of_overload(name) : rows_of_family(name);
}

Dtypes supported_by_aten(std::string_view op, std::string_view argument, Product product) {
  const AtenName name(op);
  for (const auto& rows : {rows_of_overload(name), rows_named(name)}) {
    for (const AtenRow* row : rows) {
      if (contains(row->arguments, argument) && !row->unchecked.contains(product)) {
        return row->rules.supported(0, product);
      }
    }
  }
  throw std::invalid_argument(joined(op, " has no dtype rule for '", argument, "' on ",
                                     name_of(product), ": it is unchecked"));
}

// Many operators are listed only in their out= form, which their other forms call on the device.
bool falls_back(const AtenName& name) {
  static const std::vector<AtenName>& listed = *new std::vector(names_in(kFallbacks, '\n'));
  const bool has_rows = table().count(name.family) > 0;
  return std::any_of(listed.begin(), listed.end(), [&](const AtenName& entry) {
    if (entry.family == name.family) return !has_rows || entry.overload == name.overload;
    return !has_rows && name.family == joined(entry.family, "_") &&
           table().count(entry.family) == 0;
  });
}

bool is_judged_whole(const AtenName& name) {
  static const std::vector<AtenName>& listed = *new std::vector(names_in(kJudgedWhole, ' '));
  return std::any_of(listed.begin(), listed.end(),
                     [&](const AtenName& entry) { return covers(entry, name); });
}

bool only_moves_data(const AtenName& name) {
  static const auto& listed = *new std::vector(split(kMovingData, ' '));
  return contains(listed, out_of_place(name.family));
}

bool needs_no_rule(const AtenName& name) {
  static const auto& listed = *new std::vector(split(kForAnyDtype, ' '));
  return contains(listed, name.family) ||
         (name.family.ends_with("_copy") && name.family != "index_copy");
}

AtenRow bfloat16_row(std::string_view argument, std::string_view device_call) {
  return AtenRow({"", argument, "?", "?", "?", "", "", device_call, "", ""});
}

}  // namespace npu_emu
