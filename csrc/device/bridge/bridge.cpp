#include "device/bridge/bridge.h"

#include "device/bridge/searches.h"
#include "device/graphs/aten_rules.h"
#include "device/graphs/capture.h"
#include "device/graphs/graph.h"
#include "device/graphs/pauses.h"
#include "device/memory/account.h"
#include "device/memory/allocator.h"
#include "device/memory/large_results.h"
#include "device/memory/pages.h"
#include "device/recipes/widening.h"
#include "device/runtime/cards.h"
#include "device/runtime/generator.h"
#include "device/shapes/skipping.h"
#include "device/shapes/uncomputed.h"
#include "dispatch/scratch.h"
#include "rules/contains.h"

namespace npu_emu::device {
namespace {

// The default dtype decides some results, such as that of a division of integers. All threads share
// it, so it is written only if it differs.
class DefaultDtype {
 public:
  explicit DefaultDtype(caffe2::TypeMeta dtype) : differs_(dtype != before_) {
    if (differs_) c10::set_default_dtype(dtype);
  }
  DefaultDtype(const DefaultDtype&) = delete;
  DefaultDtype& operator=(const DefaultDtype&) = delete;
  ~DefaultDtype() {
    if (differs_) c10::set_default_dtype(before_);
  }

 private:
  caffe2::TypeMeta before_ = c10::get_default_dtype();
  bool differs_;
};

}  // namespace

using Key = c10::DispatchKey;

c10::impl::ExcludeDispatchKeyGuard below_autograd() {
  return {c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset};
}

void HostCall::run_cpu_kernel() const {
  if (is_on_meta) return op.redispatchBoxed(c10::DispatchKeySet(Key::Meta), &stack);
  const bool is_quantized = std::any_of(values().begin(), values().end(), [](const IValue& value) {
    return value.isTensor() && value.toTensor().defined() && value.toTensor().is_quantized();
  });
  op.redispatchBoxed(c10::DispatchKeySet(is_quantized ? Key::QuantizedCPU : Key::CPU), &stack);
}

void give_result(const Boxed& call, const Tensor& result) {
  if (is_written(call.arguments()[0])) return call.give(call[0].toTensor().copy_(result));
  const IValue* out = call.find(call.find("grad_input") != nullptr ? "grad_input" : "out");
  if (out == nullptr) return call.give(result);
  TORCH_CHECK(c10::canCast(result.scalar_type(), out->toTensor().scalar_type()), "result type ",
              result.scalar_type(), " can't be cast to the desired output type ",
              out->toTensor().scalar_type());
  call.give(out->toTensor().resize_(result.sizes()).copy_(result));
}

Bridge::Bridge(const c10::FunctionSchema& schema, Recipe recipe)
    : judge_(schema),
      recipe_(std::move(recipe)),
      results_(schema.getNamespace() == "aten" || schema.getNamespace() == "npu_emu"
                   ? Results::kGivenAway
                   : Results::kMayBeKept),
      writes_(schema.is_mutable()) {
  for (const c10::Argument& argument : schema.arguments())
    roles_.push_back(role_of(schema, argument));
  if (recipe_.compute == nullptr && !judge_.runs_on_host())
    recipe_.compute = widen_if_cpu_lacks_dtype;
}

Bridge::Role Bridge::role_of(const c10::FunctionSchema& schema,
                             const c10::Argument& argument) const {
  const std::string type = argument.real_type()->str();
  if (type.rfind("Device", 0) == 0) return Role::kDevice;
  if (type.rfind("Generator", 0) == 0) return Role::kGenerator;
  if (type.rfind("Tensor", 0) != 0) return Role::kOther;
  const std::string& name = argument.name();
  if (schema.name() == "aten::copy_") return Role::kMayBeAnywhere;
  if (schema.name() == "aten::_index_put_impl_" && name == "indices") return Role::kIndicesToWrite;
  if (type == "Tensor?[]" || name == "input_lengths" || name == "target_lengths" ||
      contains(recipe_.on_host, name))
    return Role::kMayBeOnHost;
  return is_written(argument) ? Role::kWritten : Role::kRead;
}

std::optional<at::Device> Bridge::common_device(const Boxed& call) const {
  std::optional<at::Device> common;
  for (size_t i = 0; i < call.size(); ++i) {
    Role role = roles_[i];
    if (role == Role::kIndicesToWrite && !call[0].toTensor().is_cpu()) role = Role::kMayBeOnHost;
    if (role != Role::kRead && role != Role::kWritten && role != Role::kMayBeOnHost) continue;
    for_each_tensor(call[i], [&](const Tensor& tensor) {
      if (tensor.is_cpu() &&
          (role == Role::kMayBeOnHost || (role == Role::kRead && tensor.dim() == 0)))
        return;
      if (!common) common = tensor.device();
      if (tensor.device() == *common) return;
      const std::string& op = call.op.schema().name();
      Reason reason = Reason::plain(
          c10::str(
              "Expected all tensors to be on the same device, but found at least two devices, ",
              *common, " and ", tensor.device(), "! (when checking argument ",
              call.arguments()[i].name(), " of ", op, ")"),
          "Move every tensor of the call to one card.");
      reason.argument = call.arguments()[i].name();
      reason.cause = c10::str("the device of ", reason.argument, " in ", op);
      raise_on_every_product(op, reason);
    });
  }
  return common;
}

void Bridge::operator()(const OperatorHandle& op, Stack& stack) const {
  note_use();
  const Boxed call(op, stack);
  const ActiveRecorders recorders;
  const std::string& name = op.schema().name();
  if (recorders.searches_for(Kind::kSync) && !Unjudged::is_active() && waits_for_card(call)) {
    recorders.record({Kind::kSync, name, Reason::plain("The host waits for the card."),
                      dtypes_of(call.values())});
  }
  if (is_any_paused()) {
    const bool waits = !Unjudged::is_active() && (waits_for_card(call) || is_blocking_upload(call));
    check_against_paused(name, waits, all_tensors(call.values()), written_tensors(call));
  }
  if (Capture* capture = Capture::current()) return run_and_record(call, recorders, *capture);
  check_outside_capture(name);
  run(call, recorders);
}

void Bridge::run_and_record(const Boxed& call, const ActiveRecorders& recorders,
                            Capture& capture) const {
  const auto again = [this, op = call.op, is_part = Unjudged::is_active(),
                      was_scratch = is_scratch(), dtype = c10::get_default_dtype()](Stack& stack) {
    const DefaultDtype as_in_capture(dtype);
    std::optional<Unjudged> as_part;
    std::optional<Scratch> scratch;
    if (is_part) as_part.emplace();
    if (was_scratch) scratch.emplace(nullptr, /*is_already_charged=*/true);
    (*this)(op, stack);
  };
  Stack arguments = call.values().vec();
  const std::vector<Tensor> written = written_tensors(call);
  const bool rereads_host = is_pinned_upload(call);
  const bool had_failed = std::exchange(capture.has_failed, true);  // if the call raises
  run(call, recorders);
  capture.has_failed = had_failed;
  capture.add(again, std::move(arguments), written, call.values(), rereads_host);
}

void Bridge::run(const Boxed& call, const ActiveRecorders& recorders) const {
  std::optional<at::Device> home = common_device(call);
  for (size_t i = 0; i < call.size(); ++i) {
    if (roles_[i] != Role::kDevice) continue;
    if (!call[i].isNone()) home = call[i].toDevice();
    call[i] = at::Device(at::kCPU);
  }
  const bool stays_on_host = home && !home->is_privateuseone();
  const c10::DeviceIndex card = checked_card(home && !stays_on_host ? home->index() : -1);
  if (!recipe_.judges_itself) judge_(call);
  for (size_t i = 0; i < call.size(); ++i) {
    if (roles_[i] == Role::kGenerator)
      call[i] = host_generator(draw(call[i].toOptional<at::Generator>(), card));
  }
  const auto for_real = [&] { compute(call, recorders, card, stays_on_host); };
  if (!is_shapes_only() || stays_on_host) return for_real();
  const auto on_meta = [&](const Boxed& meta) {
    run_recipe({meta, card, &judge_, /*is_on_meta=*/true});
  };
  const auto on_cpu = [&](const Boxed& host) { run_recipe({host, card, &judge_}); };
  run_or_skip(call, {for_real, on_meta, on_cpu, recipe_.judges_itself, card});
}

void Bridge::run_recipe(const HostCall& call) const {
  recipe_.compute != nullptr ? recipe_.compute(call) : call.run_cpu_kernel();
}

void Bridge::require_room_for_results(const Boxed& call, c10::DeviceIndex card) const {
  const auto shapes = known_shapes(call, [&](const Boxed& meta) {
    const Unjudged part;
    run_recipe({meta, card, &judge_, /*is_on_meta=*/true});
  });
  if (shapes && (!is_scratch() || must_fit_as_scratch(shapes->new_bytes())))
    require_room(card, shapes->new_bytes());
}

void Bridge::compute(const Boxed& call, const ActiveRecorders& recorders, c10::DeviceIndex card,
                     bool stays_on_host) const {
  // An allocation that does not fit the card may be only a temporary of the CPU's kernel. So the
  // sizes of the results decide.
  const c10::SmallVector<IValue, 8> arguments(call.values().begin(), call.values().end());
  const auto check = [&](size_t bytes) {
    if (stays_on_host || has_room(card, charge_for(bytes))) return;
    Stack as_given(arguments.begin(), arguments.end());
    require_room_for_results({call.op, as_given}, card);
  };
  const BeforeLargeAllocation watching(check);

  Crossing crossing(results_);
  if (Capture* capture = Capture::current()) capture->preserve_written(call, crossing);
  for (size_t i = 0; i < call.size(); ++i) {
    if (roles_[i] == Role::kOther) continue;
    replace_tensors(call[i], [&](const Tensor& tensor) {
      if (writes_ && is_written(call.arguments()[i]) && !fits_host(tensor) &&
          !writes_by_index(call) && !zeroes_many_pages(call))
        raise_larger_than_host(tensor);
      return crossing.to_host(tensor);
    });
  }
  const auto guard = below_autograd();
  std::optional<Float16Search> search;
  if (recorders.searches_for(Kind::kFloat16)) search.emplace(call);
  run_recipe({call, card, &judge_});
  if (search) search->look_at_results(call, recorders);
  if (writes_) crossing.keep_resizes();
  if (stays_on_host) return;
  call.replace_all_tensors([&](const Tensor& result) { return crossing.to_device(result, card); });
}

}  // namespace npu_emu::device
