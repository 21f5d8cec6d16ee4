#include "rules/aten_lists.h"

#include <algorithm>

#include "rules/contains.h"
#include "rules/prose.h"
#include "rules/split.h"

namespace npu_emu {
namespace {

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

std::vector<AtenName> names_in(std::string_view list, char separator) {
  std::vector<AtenName> names;
  for (const std::string_view name : split(list, separator)) names.emplace_back(name);
  return names;
}

}  // namespace

// Many operators are listed only in their out= form, which their other forms call on the device.
bool falls_back(const AtenName& name) {
  static const std::vector<AtenName>& listed = *new std::vector(names_in(kFallbacks, '\n'));
  const bool has_rows = !rows_of_family(name).empty();
  return std::any_of(listed.begin(), listed.end(), [&](const AtenName& entry) {
    if (entry.family == name.family) return !has_rows || entry.overload == name.overload;
    return !has_rows && name.family == joined(entry.family, "_") && rows_of_family(entry).empty();
  });
}

bool is_judged_whole(const AtenName& name) {
  static const std::vector<AtenName>& listed = *new std::vector(names_in(kJudgedWhole, ' '));
  return std::any_of(listed.begin(), listed.end(),
                     [&](const AtenName& entry) { return entry.covers(name); });
}

bool only_moves_data(const AtenName& name) {
  static const auto& listed = *new std::vector(split(kMovingData, ' '));
  return contains(listed, name.out_of_place());
}

bool needs_no_rule(const AtenName& name) {
  static const auto& listed = *new std::vector(split(kForAnyDtype, ' '));
  return contains(listed, name.family) ||
         (name.family.ends_with("_copy") && name.family != "index_copy");
}

}  // namespace npu_emu
