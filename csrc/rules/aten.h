// Each product's rules for ATen's operators.
#pragma once

#include <array>
#include <optional>

#include "rules/rules.h"

namespace npu_emu {

inline constexpr std::array<std::string_view, 10> kAtenColumns{
    "operator", "argument", "a2", "310p", "910", "rank", "jit", "aclnn", "printed_as", "950_adds"};

// One line of aten_table.inc. It restricts one argument, or the promoted dtype of two.
struct C10_EXPORT AtenRow {
  using Cells = std::array<std::string_view, kAtenColumns.size()>;
  explicit AtenRow(const Cells& cells);

  Cells cells;
  std::vector<std::string_view> arguments;  // as torch's schema names them
  Rules rules;                              // of one argument, as the device names it
  Dtypes judged;                            // the row says nothing about other dtypes
  Products unchecked;                       // the products whose dtypes are not known
  std::optional<int64_t> rank;
  bool has_jit_route;  // with jit_compile on, only the verdict on bfloat16 is known
};

// The dtypes that the table's columns cover.
extern const Dtypes kTabulated;

// Rules for these dtypes are known for only a few operators.
inline constexpr Dtypes kPartlyJudged = kFloat8 | kE8M0 | kWideUnsigned;

// An operator's name, with or without "aten::" and an overload.
struct C10_EXPORT AtenName {
  explicit AtenName(std::string_view spelling);

  // A name without an overload covers every overload.
  bool covers(const AtenName& other) const {
    return family == other.family && (!names_overload || overload == other.overload);
  }

  // "add" for both "add" and "add_".
  std::string_view out_of_place() const {
    return family.substr(0, family.find_last_not_of('_') + 1);
  }

  std::string_view family;
  std::string_view overload;  // "default" for the unnamed one
  bool names_overload;
};

std::vector<const AtenRow*> rows_of_overload(const AtenName& name);
std::vector<const AtenRow*> rows_of_family(const AtenName& name);

// The rows of the overload if `name` has one, and else the rows of the whole family.
C10_EXPORT std::vector<const AtenRow*> rows_named(const AtenName& name);

// Throws std::invalid_argument if the argument is unchecked.
C10_EXPORT Dtypes supported_by_aten(std::string_view op, std::string_view argument,
                                    Product product);

// A row that only refuses bfloat16, on the products that have none.
AtenRow bfloat16_row(std::string_view argument, std::string_view device_call = {});

}  // namespace npu_emu
