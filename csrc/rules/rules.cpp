#include "rules/rules.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <stdexcept>

#include "rules/contains.h"
#include "rules/prose.h"

namespace npu_emu {
namespace {

// Ties `argument` to `twin`, by splitting each row into one for each of the twin's dtypes.
std::vector<Row> tied(const std::vector<Row>& rows, size_t argument, size_t twin) {
  std::vector<Row> split;
  for (const Row& row : rows) {
    for (const Dtype dtype : row.dtypes[twin].members()) {
      Row& part = split.emplace_back(row);
      part.dtypes[twin] = {dtype};
      part.dtypes[argument] |= {dtype};
    }
  }
  return split;
}

}  // namespace

size_t Row::mismatches(c10::ArrayRef<Dtype> given) const {
  size_t count = 0;
  for (size_t i = 0; i < given.size(); ++i) count += dtypes[i].contains(given[i]) ? 0 : 1;
  return count;
}

void Rules::accept(Products products, c10::ArrayRef<ArgumentRule> by_name) {
  owners |= products;
  for (const ArgumentRule& rule : by_name) {
    if (contains(arguments, rule.argument)) continue;
    arguments.push_back(rule.argument);
    for (Row& row : rows) row.dtypes.push_back(kNone);
  }
  std::vector<Row> added{{products, std::vector<Dtypes>(arguments.size(), kNone)}};
  for (const auto& [argument, takes] : by_name) {
    for (Row& row : added) row.dtypes[index_of(argument)] = takes.dtypes;
    if (!takes.twin.empty()) added = tied(added, index_of(argument), index_of(takes.twin));
  }
  rows.insert(rows.end(), added.begin(), added.end());
}

void Rules::withdraw(Dtypes dtypes, Products products) {
  std::vector<Row> kept;
  for (const Row& row : rows) {
    kept.push_back({row.products - products, row.dtypes});
    Row narrowed{row.products & products, row.dtypes};
    for (Dtypes& taken : narrowed.dtypes) taken = taken - dtypes;
    const auto is_empty = [](Dtypes taken) { return taken.empty(); };
    if (std::none_of(narrowed.dtypes.begin(), narrowed.dtypes.end(), is_empty))
      kept.push_back(narrowed);
  }
  rows = std::move(kept);
}

void Rules::retire(Products products, std::string_view reason) {
  owners = owners - products;
  for (Row& row : rows) row.products = row.products - products;
  retired = {products, reason};
}

Products Rules::accepting(c10::ArrayRef<Dtype> given) const {
  Products found;
  for (const Row& row : rows) {
    if (row.mismatches(given) == 0) found |= row.products;
  }
  return found;
}

Dtypes Rules::supported(size_t argument, Products by_any_of) const {
  Dtypes found;
  for (const Row& row : rows) {
    if (!(row.products & by_any_of).empty()) found |= row.dtypes[argument];
  }
  return found;
}

size_t Rules::index_of(std::string_view argument) const {
  const auto found = std::find(arguments.begin(), arguments.end(), argument);
  if (found != arguments.end()) return found - arguments.begin();
  throw std::invalid_argument(
      c10::str(name, " has no dtype rule for '", argument, "'; it has rules for: ",
               in_words(arguments, "and", [](std::string_view known) { return known; })));
}

}  // namespace npu_emu
