#include "rules/aten.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "rules/aten_lists.h"
#include "rules/contains.h"
#include "rules/prose.h"
#include "rules/split.h"

namespace npu_emu {
namespace {

constexpr std::string_view kTable =
#include "rules/aten_table.inc"
    ;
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
    if (!contains(split(families, ' '), AtenName(cells[kOperator]).out_of_place())) continue;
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
    if (AtenName(row->cells[kOperator]).covers(name)) rows.push_back(row);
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

AtenRow bfloat16_row(std::string_view argument, std::string_view device_call) {
  return AtenRow({"", argument, "?", "?", "?", "", "", device_call, "", ""});
}

}  // namespace npu_emu
