#include "device/shapes/skipping.h"

#include <ATen/ops/arange.h>
#include <c10/core/DeviceGuard.h>

#include "device/bridge/bridge.h"
#include "device/graphs/capture.h"
#include "device/memory/allocator.h"
#include "device/memory/pages.h"
#include "device/runtime/cards.h"
#include "device/shapes/uncomputed.h"
#include "ops/support/formats.h"
#include "rules/contains.h"

namespace npu_emu::device {
namespace {

bool is_float(const Tensor& tensor) {
  return tensor.is_floating_point() || tensor.is_complex();
}

// Whether the call does not read what it writes to.
bool overwrites(const Boxed& call, const c10::Argument& argument) {
  constexpr std::array<std::string_view, 7> kFillers{
      "aten::copy_",    "aten::fill_",   "aten::zero_",     "aten::normal_",
      "aten::uniform_", "aten::random_", "aten::bernoulli_"};
  return argument.is_out() || (is_written(argument) && contains(kFillers, call.op.schema().name()));
}

// What decides about a call, before it runs.
struct Survey {
  explicit Survey(const Boxed& call) {
    for (size_t i = 0; i < call.size(); ++i) {
      const c10::Argument& argument = call.arguments()[i];
      const bool is_read = !overwrites(call, argument);
      for_each_tensor(call[i], [&](const Tensor& tensor) {
        if (may_be_written(argument)) written.push_back(given.size());
        given.push_back(tensor);
        has_large |= is_large(tensor);
        writes_to_host |= may_be_written(argument) && tensor.is_cpu();
        if (!is_read) overwritten.push_back(tensor);
        if (!is_read || !is_uncomputed(tensor)) return;
        uncomputed = tensor;
        reads_uncomputed_floats |= is_float(tensor);
      });
    }
  }

  std::vector<Tensor> given;
  std::vector<size_t> written;  // positions among those
  std::vector<Tensor> overwritten;
  Tensor uncomputed;  // one that the call reads, if it reads any
  bool reads_uncomputed_floats = false;
  bool has_large = false;
  bool writes_to_host = false;
};

template <typename Predicate>
bool gives_any(const Survey& survey, const Shapes& shapes, Predicate holds) {
  bool found = false;
  for (const size_t position : survey.written) found |= holds(shapes.given[position]);
  for (const IValue& result : shapes.results)
    for_each_tensor(result, [&](const Tensor& tensor) { found |= holds(tensor); });
  return found;
}

// Small integers are computed even from uncomputed values, since loops and masks rest on them.
bool is_skipped(const Survey& survey, const Shapes& shapes) {
  return survey.has_large || gives_any(survey, shapes, is_large) ||
         (survey.reads_uncomputed_floats && gives_any(survey, shapes, is_float));
}

Tensor new_result(const Tensor& shape, c10::DeviceIndex card) {
  const c10::DeviceGuard on_its_card(npu(card));
  const size_t bytes = shape._is_zerotensor() ? 0 : shape.storage().nbytes();
  Tensor result = view_of(new_storage(bytes), shape);
  Mark::of(result)->format = format_of_new_tensor(result.dim());
  mark_uncomputed(result);
  return result;
}

void take_shape(const Tensor& tensor, const Tensor& shape) {
  if (tensor.sizes() == shape.sizes()) return;
  if (shape.storage().nbytes() > tensor.storage().nbytes())
    resize_storage(tensor.storage(), shape.storage().nbytes());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(shape.sizes(), shape.strides(),
                                                      shape.storage_offset());
}

// Zeros would send every token to one expert. A router's choices go round the experts in turn.
void spread_choices(const Boxed& results, const Tensor& scores) {
  constexpr int64_t kMostExperts = 1024;
  const std::string& name = results.op.schema().name();
  const Tensor& choices =
      results.values().size() > 1 && results[1].isTensor() ? results[1].toTensor() : Tensor();
  const bool is_router = name == "aten::topk" || name.starts_with("npu_emu::npu_moe_gating");
  if (!is_router || scores.dim() < 2 || scores.size(-1) > kMostExperts || choices.numel() == 0 ||
      is_large(choices) ||
      choices.sizes().slice(0, choices.dim() - 1) != scores.sizes().slice(0, scores.dim() - 1))
    return;
  const auto guard = below_autograd();
  Crossing().to_host(choices).copy_(
      at::arange(choices.numel(), at::kLong).remainder_(scores.size(-1)).view(choices.sizes()));
}

void skip(const Boxed& call, const Survey& survey, const Shapes& shapes, c10::DeviceIndex card) {
  for (const size_t position : survey.written) {
    take_shape(survey.given[position], shapes.given[position]);
    skip_write(survey.given[position]);
  }
  Stack results = shapes.results;
  auto next = shapes.origins.begin();
  for (IValue& result : results) {
    replace_tensors(result, [&](const Tensor& shape) {
      const Shapes::Origin origin = *next++;
      if (origin.kind == Shapes::Origin::kNew) return new_result(shape, card);
      const Tensor& given = survey.given[origin.given];
      return origin.kind == Shapes::Origin::kGiven ? given : view_of(given.storage(), shape);
    });
  }
  call.give();
  call.stack.insert(call.stack.end(), results.begin(), results.end());
  if (!survey.given.empty()) spread_choices(call, survey.given[0]);
}

// Hands the mark on.
void compute(const Boxed& call, const Survey& survey, const WaysToRun& ways) {
  ways.compute();
  if (!survey.uncomputed.defined()) {
    for (const Tensor& tensor : survey.overwritten) mark_computed(tensor);
    return;
  }
  for (const size_t position : survey.written) mark_uncomputed(survey.given[position]);
  for (const IValue& result : call.values()) for_each_tensor(result, mark_uncomputed);
}

// Zeros may be out of an operator's range, as for multinomial. That is no error of the program's.
void compute_or_skip(const Boxed& call, const Survey& survey, const Shapes& shapes,
                     const WaysToRun& ways) {
  try {
    compute(call, survey, ways);
  } catch (const c10::OutOfMemoryError&) {
    throw;
  } catch (const c10::Error&) {
    if (!survey.uncomputed.defined()) throw;
    skip(call, survey, shapes, ways.card);
  }
}

// Of a call that selects, only the mask or the indices size the result.
bool is_sized_by_uncomputed(const Boxed& call) {
  if (!call.op.hasTag(at::Tag::dynamic_output_shape)) return false;
  const std::string& name = call.op.schema().name();
  bool found = false;
  for_each_tensor(call[name == "aten::index" || name == "aten::masked_select" ? 1 : 0],
                  [&](const Tensor& tensor) { found |= is_uncomputed(tensor); });
  return found;
}

void note_uncomputed_shape(const Boxed& call) {
  ActiveRecorders().record(
      {Kind::kUncomputedShape, call.op.schema().name(),
       Reason::plain(
           "The size of this result depends on values that were not computed, and so does the "
           "figure for memory.",
           "Leave room for it. For a model with experts, the figure is that of an even routing."),
       dtypes_of(call.values())});
}

}  // namespace

void skip_write(const Tensor& tensor) {
  const bool holds_zeros = is_uncomputed(tensor) && is_large(tensor);
  if (!holds_zeros && tensor.numel() > 0) {
    if (Capture* capture = Capture::current()) capture->preserve(tensor);
    const auto guard = below_autograd();
    const Tensor alias = Crossing().to_host(tensor);
    alias.is_non_overlapping_and_dense() ? zero_by_pages(alias) : static_cast<void>(alias.zero_());
  }
  mark_uncomputed(tensor);
}

void run_or_skip(const Boxed& call, const WaysToRun& ways) {
  const Survey survey(call);
  const bool reads_uncomputed = survey.uncomputed.defined();
  const std::string& name = call.op.schema().name();
  if (survey.writes_to_host || call.op.hasTag(at::Tag::data_dependent_output)) {
    if (reads_uncomputed)
      note_read(name, survey.uncomputed, survey.writes_to_host ? survey.uncomputed.numel() : 1);
    return compute(call, survey, ways);
  }
  if (ways.judges_itself) {
    // A quantized tensor, which is this one's result, has no meta form.
    if (name == "aten::quantize_per_channel" || !(survey.has_large || reads_uncomputed))
      return compute(call, survey, ways);
    return skip(call, survey, *infer_shapes(call, ways.on_meta), ways.card);
  }
  const auto shapes = known_shapes(call, ways.on_meta);
  if (!shapes) {
    if (is_sized_by_uncomputed(call)) note_uncomputed_shape(call);
    return compute(call, survey, ways);
  }
  if (is_skipped(survey, *shapes)) return skip(call, survey, *shapes, ways.card);
  compute_or_skip(call, survey, *shapes, ways);
}

}  // namespace npu_emu::device
