#include "ops/npu/moe/groups.h"

namespace npu_emu::moe {

std::vector<Group> checked_groups(Call& call, const char* name, at::IntArrayRef list,
                                  Listing listing, int64_t experts, int64_t rows) {
  const size_t width = listing == Listing::kExpertsAndSizes ? 2 : 1;
  std::vector<Group> groups;
  int64_t start = 0;
  for (size_t i = 0; i < list.size(); i += width) {
    const int64_t expert = width == 2 ? list[i] : static_cast<int64_t>(i);
    const int64_t value = list[i + width - 1];
    const int64_t least = listing == Listing::kTotals ? start : 0;
    call.limit(kEveryProduct, least <= value && value - least <= rows - start, name, " holds ",
               value, " after ", start, " rows, expected ",
               listing == Listing::kTotals ? "running totals" : "sizes", " of at most ", rows,
               " rows in all");
    call.limit(kEveryProduct, 0 <= expert && expert < experts, name, " names expert ", expert,
               ", expected one of ", experts);
    groups.push_back({expert, start, value - least});
    start += value - least;
  }
  return groups;
}

std::vector<Group> checked_groups(Call& call, const char* name, const Tensor& list, Listing listing,
                                  const c10::SymInt& experts, const c10::SymInt& rows) {
  if (listing == Listing::kExpertsAndSizes) {
    check_shape(call, name, list, {experts, 2});
  } else {
    check_shape(call, name, list, {experts});
  }
  if (list.is_meta()) return {};
  return checked_groups(call, name, to_integers(list), listing, experts.expect_int(),
                        rows.expect_int());
}

}  // namespace npu_emu::moe
