#include "ops/npu/attention/training_problem.h"

#include <algorithm>
#include <cctype>

namespace npu_emu::attention {
namespace {

Layout checked_layout(Call& call, std::string_view spelling) {
  std::string axes(spelling);
  for (char& letter : axes)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  call.require(axes == "BSH" || axes == "SBH" || axes == "BSND" || axes == "BNSD" || axes == "TND",
               "input_layout is '", spelling, "', expected BSH, SBH, BSND, BNSD or TND");
  return Layout(axes);
}

at::OptionalIntArrayRef as_list(const Totals& totals) {
  return totals ? at::OptionalIntArrayRef(*totals) : std::nullopt;
}

}  // namespace

size_t sequences_in(at::IntArrayRef query_totals, at::IntArrayRef key_totals) {
  size_t count = std::min(query_totals.size(), key_totals.size());
  while (count > 0 && query_totals[count - 1] == 0 && key_totals[count - 1] == 0) --count;
  return count;
}

TrainingSettings::TrainingSettings(const NamedArguments& given, int64_t offset) : offset(offset) {
  query = given.tensor("query");
  key = given.tensor("key");
  value = given.tensor("value");
  head_num = given.integer("head_num");
  input_layout = given.text("input_layout");
  pse = given.optional("pse");
  visibility = {given.optional("atten_mask"), given.integer("sparse_mode"), given.integer("pre"),
                given.integer("next")};
  scale = given.real("scale");
  keep_prob = given.real("keep_prob");
  query_totals = given.optional<Totals::value_type>("qlen");
  key_totals = given.optional<Totals::value_type>("kvlen");
  softmax_layout = given.text("softmax_layout");
  seed = given.optional("seed");
  sink = given.optional("sink");
  pse_type = given.integer("pse_type");
  rope_size = given.integer("rope_size");
}

TrainingProblem::TrainingProblem(Call& call, TrainingSettings given)
    : settings_(std::move(given)), layout_(checked_layout(call, settings_.input_layout)) {
  const int64_t mode = settings_.visibility.mode;
  call.require(0 <= mode && mode <= 8, "sparse_mode is ", mode, ", expected 0 to 8");
  call.emulate_only_if(kEveryProduct, mode <= 4, "sparse_mode ", mode, " is not emulated");
  call.require(0 < settings_.keep_prob && settings_.keep_prob <= 1, "keep_prob is ",
               settings_.keep_prob, ", expected more than 0 and at most 1");
  call.require(settings_.softmax_layout.empty() ||
                   (settings_.softmax_layout == "TND" && layout_.is_packed()),
               "softmax_layout is '", settings_.softmax_layout,
               "', expected '', or 'TND' with that input_layout");
  check_tensors(call);
  check_lengths(call);
  check_mask(call);
  check_pse(call);
  if (settings_.sink) check_shape(call, "sink", *settings_.sink, {settings_.head_num});
}

c10::SymDimVector TrainingProblem::statistics_shape() const {
  const c10::SymIntArrayRef sizes = heads_.query.sym_sizes();
  if (layout_.is_packed()) return {sizes[2], sizes[1], kRepeats};
  return {sizes[0], sizes[1], sizes[2], kRepeats};
}

Tensor TrainingProblem::rows(const Tensor& tensor, size_t index) const {
  return queries_[index].of(layout_.view(tensor, settings_.head_num));
}

Tensor TrainingProblem::keys(const Tensor& tensor, size_t index) const {
  return keys_[index].of(layout_.view(tensor, heads_.key.size(1)));
}

Tensor TrainingProblem::statistic(const Tensor& tensor, size_t index) const {
  const Extent& extent = queries_[index];
  if (!layout_.is_packed()) return tensor[extent.batch];
  const Tensor part = tensor.narrow(0, extent.start, extent.length);
  return settings_.softmax_layout.empty() ? part.view({part.size(1), extent.length, kRepeats})
                                          : part.transpose(0, 1);
}

Statistics TrainingProblem::statistics_of(const Statistics& all, size_t index) const {
  return {statistic(all.max, index).slice(2, 0, 1), statistic(all.sum, index).slice(2, 0, 1)};
}

void TrainingProblem::for_each_sequence(
    c10::function_ref<void(size_t, const Sequence&)> visit) const {
  if (layout_.is_packed()) warn_of_spare_tokens(queries_, heads_.query);
  const Tensor kept = dropout_bits();
  int64_t scores_before = 0;
  for (size_t i = 0; i < queries_.size(); ++i) {
    Sequence sequence{queries_[i].of(heads_.query), keys_[i].of(heads_.key),
                      keys_[i].of(heads_.value), settings_.scale};
    settings_.visibility.apply(sequence, queries_[i].batch);
    if (settings_.pse) sequence.bias = corner_of(*settings_.pse, queries_[i].batch, sequence);
    sequence.bias_factor = settings_.pse_type == 1 ? settings_.scale : 1;
    sequence.sink = settings_.sink.value_or(Tensor());
    sequence.keep_prob = settings_.keep_prob;
    if (kept.defined()) {
      sequence.kept = kept.narrow(0, scores_before, scores_of(i))
                          .view({settings_.head_num, queries_[i].length, keys_[i].length});
    }
    scores_before += scores_of(i);
    visit(i, sequence);
  }
}

int64_t TrainingProblem::scores_of(size_t index) const {
  return settings_.head_num * queries_[index].length * keys_[index].length;
}

Tensor TrainingProblem::dropout_bits() const {
  static const Operator generate("dropout_gen_mask");
  static const Operator unpack("_unpack_mask");
  if (settings_.keep_prob == 1) return {};
  std::vector<int64_t> shape{0};
  for (size_t i = 0; i < queries_.size(); ++i) shape[0] += scores_of(i);
  const Unjudged parts;
  return unpack.call(generate.call(shape, 1 - settings_.keep_prob,
                                   settings_.seed.value().item<int64_t>(), settings_.offset),
                     shape);
}

void TrainingProblem::check_tensors(Call& call) {
  check_head_counts(call, settings_.head_num, 1);
  heads_.query = layout_.checked_view(call, "query", settings_.query, settings_.head_num);
  check_rank(call, "key", settings_.key, settings_.query.dim(), settings_.query.dim());
  const c10::SymInt width = heads_.query.sym_size(3) - settings_.rope_size;
  call.require_with_limit(may_hold(width.sym_ge(1)), may_hold(width.sym_le(768)),
                          "query has head size ", width, ", expected 1 to 768");
  const c10::SymInt key_heads = layout_.has('H') ? settings_.key.sym_size(-1) / width
                                                 : layout_.view(settings_.key, 1).sym_size(1);
  check_head_counts(call, settings_.head_num, key_heads);
  heads_.key = layout_.checked_view(call, "key", settings_.key, key_heads);
  heads_.value = layout_.checked_view(call, "value", settings_.value, key_heads);
  check_heads(call, heads_);
  call.require(may_hold(heads_.value.sym_size(3).sym_le(width)), "value has head size ",
               heads_.value.sym_size(3), ", expected at most ", width);
}

void TrainingProblem::check_lengths(Call& call) {
  const at::OptionalIntArrayRef of_query = as_list(settings_.query_totals);
  const at::OptionalIntArrayRef of_key = as_list(settings_.key_totals);
  call.require(!layout_.is_packed() || (of_query && of_key && of_query->size() == of_key->size()),
               "TND needs actual_seq_qlen and actual_seq_kvlen, expected to be equally long");
  if (may_be_symbolic(heads_.query)) return;
  if (layout_.is_packed()) {
    const size_t count = sequences_in(*of_query, *of_key);
    queries_ = from_totals(call, "actual_seq_qlen", of_query->slice(0, count), heads_.query);
    keys_ = from_totals(call, "actual_seq_kvlen", of_key->slice(0, count), heads_.key);
  } else {
    queries_ = from_lengths(call, "query", {}, heads_.query.size(0), heads_.query.size(2));
    keys_ = from_lengths(call, "key", {}, heads_.key.size(0), heads_.key.size(2));
  }
}

void TrainingProblem::check_mask(Call& call) {
  OptionalTensor& mask = settings_.visibility.mask;
  if (!mask) return;
  const c10::SymIntArrayRef sizes = heads_.query.sym_sizes();
  const c10::SymInt keys = heads_.key.sym_size(2);
  if (settings_.visibility.is_compressed()) {
    check_rank(call, "atten_mask", *mask, 2, 2);
    return settings_.visibility.check_compressed(call);
  }
  if (!layout_.is_packed()) {
    call.require(has_shape(*mask, {sizes[2], keys}) || has_shape(*mask, {1, 1, sizes[2], keys}) ||
                     has_shape(*mask, {sizes[0], 1, sizes[2], keys}) ||
                     has_shape(*mask, {sizes[0], sizes[1], sizes[2], keys}),
                 "atten_mask has shape ", mask->sym_sizes(), ", expected [Sq, Skv] = [", sizes[2],
                 ", ", keys, "], alone or after [1, 1], [B, 1] or [B, N]");
  } else if (!may_be_symbolic(*mask) &&
             !has_shape(*mask, {longest_of(queries_), longest_of(keys_)})) {
    call.emulate_only_if(kEveryProduct, !has_shape(*mask, {sizes[2], keys}),
                         "a [T, T] atten_mask is not emulated");
    check_shape(call, "atten_mask", *mask, {longest_of(queries_), longest_of(keys_)});
  }
  if (mask->dim() == 2) mask = mask->unsqueeze(0).unsqueeze(0);
}

void TrainingProblem::check_pse(Call& call) const {
  const int64_t type = settings_.pse_type;
  call.require(0 <= type && type <= 3, "pse_type is ", type, ", expected 0 to 3");
  call.emulate_only_if(kEveryProduct, type <= 1, "pse_type ", type, " is not emulated");
  if (!settings_.pse) return;
  const Tensor& pse = *settings_.pse;
  const c10::SymIntArrayRef sizes = heads_.query.sym_sizes();
  const c10::SymInt keys = heads_.key.sym_size(2);
  call.emulate_only_if(kEveryProduct, !layout_.is_packed(), "pse with TND is not emulated");
  if (has_shape(pse, {sizes[0], sizes[1], sizes[2], keys}) ||
      has_shape(pse, {1, sizes[1], sizes[2], keys}) ||
      has_shape(pse, {sizes[0], sizes[1], 1, keys})) {
    return;
  }
  call.emulate_only_if(kEveryProduct, pse.dim() != 4 || !may_equal(pse.sym_size(2), 1024),
                       "pse in its 1024-row form is not emulated");
  call.require(false, "pse has shape ", pse.sym_sizes(),
               ", expected [B or 1, N, Sq, Skv] or [B, N, 1, Skv]");
}

}  // namespace npu_emu::attention
