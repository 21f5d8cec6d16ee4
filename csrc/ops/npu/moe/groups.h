// Runs of rows that each belong to one expert.
#pragma once

#include "ops/npu/fused.h"

namespace npu_emu::moe {

struct Group {
  Tensor of(const Tensor& rows, int64_t dim = 0) const { return rows.narrow(dim, start, size); }

  int64_t expert;
  int64_t start;
  int64_t size;
};

// The values of group_type.
inline constexpr int64_t kUngrouped = -1;
inline constexpr int64_t kByRows = 0;
inline constexpr int64_t kByDepth = 2;

// In the order of group_list_type.
enum class Listing : uint8_t { kTotals, kSizes, kExpertsAndSizes };

// The groups that a list describes, in its order. They may end short of `rows`. A meta list gives
// none.
std::vector<Group> checked_groups(Call& call, const char* name, const Tensor& list, Listing listing,
                                  const c10::SymInt& experts, const c10::SymInt& rows);

// Warns if `result` has rows after the last group. Call it after all the checks.
void warn_of_spare_rows(const std::vector<Group>& groups, const Tensor& result);

}  // namespace npu_emu::moe
