#include "device/shapes/skipping.h"

#include <c10/core/DeviceGuard.h>

#include "device/bridge/bridge.h"
#include "device/graphs/capture.h"
#include "device/memory/allocator.h"
#include "device/memory/pages.h"
#include "device/runtime/cards.h"
#include "device/shapes/hidden_errors.h"
#include "device/shapes/routers.h"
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

// The facts about a call's tensors that decide whether it is skipped.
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
  std::vector<size_t> written;  // positions in `given`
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
}

// The results are marked as uncomputed if any tensor that the call reads is.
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

// For index and masked_select, only the mask or the indices decide the result's size.
bool is_sized_by_uncomputed(const Boxed& call) {
  if (!call.op.hasTag(at::Tag::dynamic_output_shape)) return false;
  const std::string& name = call.op.schema().name();
  bool found = false;
  for_each_tensor(call[name == "aten::index" || name == "aten::masked_select" ? 1 : 0],
                  [&](const Tensor& tensor) { found |= is_uncomputed(tensor); });
  return found;
}

void doubt_memory(const Boxed& call, const char* why) {
  ActiveRecorders().record(
      {Kind::kUncomputedShape, call.op.schema().name(),
       Reason::plain(why,
                     "Compare with a small model that is computed, or leave room on the card."),
       dtypes_of(call.values())});
}

// A loop that ends early, as a beam search does, takes less memory than it would on a card.
void read_on_host(const Boxed& call, const Survey& survey) {
  const Tensor& source = survey.uncomputed;
  note_read(call.op.schema().name(), source, survey.writes_to_host ? source.numel() : 1);
  if (!survey.writes_to_host && source.scalar_type() == at::kBool && !Unjudged::is_active())
    doubt_memory(call,
                 "The program chose its path by a value that was not computed, so its peak of "
                 "memory may differ.");
}

void run_aten(const Boxed& call, const Survey& survey, const WaysToRun& ways) {
  const auto shapes = known_shapes(call, ways.on_meta);
  if (!shapes) {
    if (is_sized_by_uncomputed(call))
      doubt_memory(call,
                   "The size of this result depends on values that were not computed, and so does "
                   "the peak of memory.");
    return compute(call, survey, ways);
  }
  if (!is_skipped(survey, *shapes)) return compute_or_skip(call, survey, *shapes, ways);
  if (call.op.schema().getNamespace() == "aten") {
    check_on_miniature(call, ways.on_meta, ways.on_cpu);
    check_indices(call);
  }
  skip(call, survey, *shapes, ways.card);
}

}  // namespace

// A large tensor may hold what small calls wrote. To zero a strided one would touch its pages.
void skip_write(const Tensor& tensor) {
  if (tensor.numel() > 0 && (tensor.is_non_overlapping_and_dense() || !is_large(tensor))) {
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
  if (survey.writes_to_host || call.op.hasTag(at::Tag::data_dependent_output)) {
    if (reads_uncomputed) read_on_host(call, survey);
    return compute(call, survey, ways);
  }
  const Routing routing(call);
  // A quantized tensor has no meta form.
  const bool has_meta = call.op.schema().name() != "aten::quantize_per_channel";
  if (!ways.judges_itself) {
    run_aten(call, survey, ways);
  } else if (has_meta && (survey.has_large || reads_uncomputed)) {
    skip(call, survey, *infer_shapes(call, ways.on_meta), ways.card);
  } else {
    compute(call, survey, ways);
  }
  routing.spread_choices(call);
}

}  // namespace npu_emu::device
