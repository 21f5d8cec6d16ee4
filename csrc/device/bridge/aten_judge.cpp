#include "device/bridge/aten_judge.h"

#include <c10/util/env.h>

#include <algorithm>

#include "device/bridge/jit_route.h"
#include "device/bridge/running_node.h"
#include "device/graphs/aten_rules.h"
#include "device/memory/whole_call.h"
#include "judge/capturing.h"
#include "judge/warnings.h"
#include "ops/support/formats.h"
#include "rules/aten_lists.h"
#include "rules/contains.h"
#include "rules/messages.h"
#include "rules/prose.h"

namespace npu_emu::device {
namespace {

// The gradients of composites for which the device has kernels, though torch's parts fall back.
constexpr std::array<std::string_view, 5> kGradientsOnDevice{
    "LinalgCholeskyExBackward0", "LinalgInvExBackward0", "LinalgSlogdetBackward0",
    "MultilabelMarginLossBackward0", "PdistBackward0"};

bool has_empty_input(const Boxed& call) {
  bool found = false;
  for (size_t i = 0; i < call.size(); ++i) {
    if (call.arguments()[i].is_out()) continue;
    for_each_tensor(call[i], [&](const Tensor& tensor) { found |= tensor.numel() == 0; });
  }
  return found;
}

void apply(Call& call, const AtenRow& row, Dtype dtype, int64_t rank) {
  if (!row.judged.contains(dtype)) return;
  // torch's gradient of renorm works in float64, but a card has its own kernel for that gradient.
  if (dtype == at::kDouble && running_node() == "RenormBackward0") return;
  const Products by_jit = row.has_jit_route ? taking_jit_route() : Products{};
  call.count_as_checked(kEveryProduct - row.unchecked);
  check_dtypes_by_route(call, row.rules, dtype, dtype == at::kBFloat16 ? Products{} : by_jit);
  if (rank <= row.rank.value_or(rank)) return;
  const std::string reason =
      c10::str("The ", row.rules.arguments.front(), " tensor cannot be larger than ",
               row.rank.value_or(0), " dimensions");
  call.refuse(row.rules, kEveryProduct - by_jit, reason, Fix{kMergeDimensions});
  call.doubt(by_jit, Kind::kJitCompile, [&](Product /*product*/) {
    return without_jit(Reason::plain(invalid_parameter(row.rules, reason), kMergeDimensions));
  });
}

void apply(Call& call, const AtenRow& row, const IValue& value) {
  if (value.isInt()) return apply(call, row, value.toScalarType(), 0);
  for_each_tensor(value, [&](const Tensor& tensor) {
    if (tensor.dim() > 0) apply(call, row, tensor.scalar_type(), tensor.dim());
  });
}

void apply_to_promoted(Call& call, const AtenRow& row, const IValue& first, const IValue& second) {
  const auto counts = [](const IValue& value) {
    return value.isTensor() && value.toTensor().dim() > 0;
  };
  if (!counts(first) || !counts(second)) {
    const IValue& only = counts(first) ? first : second;
    const IValue& other = counts(first) ? second : first;
    // A 0-d tensor of a higher kind, as a float beside integers, would decide the dtype. Such
    // tensors are not judged.
    const bool is_outranked =
        counts(only) && other.isTensor() &&
        !c10::canCast(other.toTensor().scalar_type(), only.toTensor().scalar_type());
    if (counts(only) && !is_outranked) apply(call, row, only);
    return;
  }
  const Tensor& a = first.toTensor();
  const Tensor& b = second.toTensor();
  if (!kTabulated.contains(a.scalar_type()) || !kTabulated.contains(b.scalar_type())) return;
  apply(call, row, c10::promoteTypes(a.scalar_type(), b.scalar_type()), a.dim());
}

bool holds_bfloat16(const IValue& value) {
  if (value.isInt()) return value.toScalarType() == at::kBFloat16;
  bool found = false;
  for_each_tensor(value, [&](const Tensor& tensor) {
    found |= tensor.scalar_type() == at::kBFloat16 && is_on_device(tensor);
  });
  return found;
}

// Few rules are known for float8 and float4. The other calls run without a verdict.
void note_narrow_floats(Call& call, const Boxed& boxed, Dtypes judged) {
  for (const IValue& value : boxed.values()) {
    std::optional<Dtype> found;
    for_each_tensor(value, [&](const Tensor& tensor) {
      if (is_narrow_float(tensor.scalar_type()) && !judged.contains(tensor.scalar_type()))
        found = tensor.scalar_type();
    });
    if (!found) continue;
    Reason reason =
        Reason::plain(joined("Arithmetic in ", torch_name(*found), " is not emulated."));
    reason.dtype = found;
    call.count_as_checked(kEveryProduct);
    return ActiveRecorders().record(
        {Kind::kNotEmulated, boxed.op.schema().name(), reason, dtypes_of(boxed.values())});
  }
}

// The rows judge a call's inputs. They say nothing about an `out` of another dtype.
bool casts_into_out(const Boxed& call) {
  const IValue* out = call.find("out");
  return out != nullptr && out->isTensor() &&
         out->toTensor().scalar_type() != dtypes_of(call.values()).front();
}

bool takes_dtype_or_tensors(const c10::Argument& argument) {
  const std::string type = argument.real_type()->str();
  return type.rfind("Tensor", 0) == 0 || type.rfind("ScalarType", 0) == 0;
}

}  // namespace

AtenJudge::AtenJudge(const c10::FunctionSchema& schema)
    : overload_(c10::toString(schema.operator_name())) {
  const AtenName name(overload_);
  named_.name = schema.name();
  if (schema.getNamespace() == "npu_emu_device") return;  // stands for a kernel of the card
  runs_on_host_ = schema.getNamespace() != "aten" || falls_back(name);
  if (runs_on_host_) return;
  condition_ = condition_of(name.family);
  only_moves_data_ = only_moves_data(name);
  only_copies_ = needs_no_rule(name);
  note_numbers_ = numbers_note_of(name.family);
  bind(rows_of_overload(name), schema);
  if (!has_rules() && is_judged_whole(name)) bind(rows_of_family(name), schema);
  bind_bfloat16(schema);
  judges_all_dtypes_ = condition_judges_all_dtypes(name.family) ||
                       (has_rules() && !(bound_.front().row->judged & kPartlyJudged).empty());
}

void AtenJudge::bind(const std::vector<const AtenRow*>& rows, const c10::FunctionSchema& schema) {
  for (const AtenRow* row : rows) {
    Bound bound{row, {}};
    for (const std::string_view argument : row->arguments) {
      const auto position = schema.argumentIndexWithName(argument);
      if (position && takes_dtype_or_tensors(schema.arguments()[*position]))
        bound.positions.push_back(*position);
    }
    if (bound.positions.size() == row->arguments.size()) bound_.push_back(bound);
  }
  // The device names the first argument that it refuses.
  std::sort(bound_.begin(), bound_.end(), [](const Bound& a, const Bound& b) {
    return std::tie(a.positions, a.row->cells) < std::tie(b.positions, b.row->cells);
  });
}

// An argument's own row words the refusal best, since it lists what the product takes.
void AtenJudge::bind_bfloat16(const c10::FunctionSchema& schema) {
  for (size_t position = 0; position < schema.arguments().size(); ++position) {
    const c10::Argument& argument = schema.arguments()[position];
    if (!takes_dtype_or_tensors(argument)) continue;
    const auto own = std::find_if(bound_.begin(), bound_.end(), [&](const Bound& bound) {
      return contains(bound.positions, position);
    });
    AtenRow row = own != bound_.end() ? *own->row : bfloat16_row(argument.name());
    row.rules.name = named_.name;
    row.rules.withdraw(kBF16, products_without(Capability::kBFloat16));
    if (row.rules.device_call.empty() && has_rules())
      row.rules.device_call = bound_.front().row->rules.device_call;
    without_bfloat16_.emplace_back(position, std::move(row.rules));
  }
}

void AtenJudge::refuse_bfloat16(Call& call, const Boxed& boxed) const {
  if (!call.judges_any_of(products_without(Capability::kBFloat16))) return;
  for (const auto& [position, rules] : without_bfloat16_) {
    if (!holds_bfloat16(boxed[position])) continue;
    if (only_moves_data_ && !accumulates(boxed)) return;
    return call.check_dtypes(rules, at::kBFloat16, products_without(Capability::kBFloat16));
  }
}

bool AtenJudge::lists(Dtype dtype) const {
  if (!has_rules()) return false;
  const AtenRow& row = *bound_.front().row;
  const Product running = current_scope().running();
  return !row.unchecked.contains(running) && row.rules.supported(0, running).contains(dtype);
}

void AtenJudge::operator()(const Boxed& boxed) const {
  if (Unjudged::is_active()) return;
  const bool is_on_host = runs_on_host_ && !contains(kGradientsOnDevice, running_node());
  if (is_on_host) warn_of_fallback(boxed);
  Call call(named_, /*only_forwards=*/false);
  call.describe(boxed.values());
  call.can_run_anyway();
  const bool is_empty = has_empty_input(boxed);
  // The parts of attention's backward are the CPU's own. A card does not make those calls.
  if (is_empty || only_copies_ || (!has_rules() && is_in_backward_with_workspace()))
    call.needs_no_rule();
  if (!is_empty) {
    if (!only_copies_ || casts_on_device(boxed))
      note_narrow_floats(call, boxed,
                         judges_all_dtypes_ && !casts_into_out(boxed) ? kPartlyJudged : Dtypes{});
    for (const auto& [row, positions] : bound_) {
      if (positions.size() == 1) {
        apply(call, *row, boxed[positions[0]]);
      } else {
        apply_to_promoted(call, *row, boxed[positions[0]], boxed[positions[1]]);
      }
    }
    if (condition_ != nullptr) condition_(call, boxed);
    refuse_bfloat16(call, boxed);
  }
  call.conclude();
  if (note_numbers_ != nullptr) note_numbers_(boxed);
  if (is_capturing_graph() && !is_empty) {
    const auto has_jit_route = [](const Bound& bound) { return bound.row->has_jit_route; };
    check_capture(boxed, {is_on_host, std::any_of(bound_.begin(), bound_.end(), has_jit_route),
                          only_copies_});
  }
}

void AtenJudge::warn_of_fallback(const Boxed& call) const {
  const std::string lack =
      joined("The operator '", overload_, "' is not currently supported on the NPU backend");
  if (c10::utils::get_env("TORCH_NPU_FALLBACK_CPU_DISABLE") == "1") {
    raise_on_every_product(
        named_.name,
        Reason::plain(
            lack + ", and TORCH_NPU_FALLBACK_CPU_DISABLE forbids it to fall back to the CPU.",
            "Call it on CPU tensors, or unset the variable."));
  }
  const std::string message = joined("CAUTION: ", lack, " and will fall back to run on the CPU.");
  ActiveRecorders().record(
      {Kind::kCpuFallback, named_.name, Reason::plain(message), dtypes_of(call.values())});
  warn_once(message);
}

}  // namespace npu_emu::device
