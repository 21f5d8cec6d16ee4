#include "ops/npu/moe/groups.h"

#include "judge/warnings.h"
#include "ops/npu/indices.h"

namespace npu_emu::moe {

std::vector<Group> checked_groups(Call& call, const char* name, const Tensor& list, Listing listing,
                                  const c10::SymInt& experts, const c10::SymInt& rows) {
  const bool names_experts = listing == Listing::kExpertsAndSizes;
  check_shape(call, name, list,
              names_experts ? c10::SymDimVector{experts, 2} : c10::SymDimVector{experts});
  const std::vector<int64_t> values = to_integers(list);
  const size_t width = names_experts ? 2 : 1;
  std::vector<Group> groups;
  int64_t start = 0;
  for (size_t i = 0; i < values.size(); i += width) {
    const int64_t expert = names_experts ? values[i] : static_cast<int64_t>(i);
    const int64_t value = values[i + width - 1];
    const int64_t least = listing == Listing::kTotals ? start : 0;
    call.limit(kEveryProduct, least <= value && value - least <= rows.expect_int() - start, name,
               " holds ", value, " after ", start, " rows, expected ",
               listing == Listing::kTotals ? "running totals" : "sizes", " of at most ", rows,
               " rows in all");
    call.limit(kEveryProduct, 0 <= expert && expert < experts.expect_int(), name, " names expert ",
               expert, ", expected one of ", experts);
    groups.push_back({expert, start, value - least});
    start += value - least;
  }
  return groups;
}

void warn_of_spare_rows(const std::vector<Group>& groups, const Tensor& result) {
  const int64_t covered = groups.empty() ? 0 : groups.back().start + groups.back().size;
  if (covered < result.size(0))
    warn_of_undefined("The result's rows after the last expert's group");
}

}  // namespace npu_emu::moe
