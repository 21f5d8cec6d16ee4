#include "device/hccl/rules.h"

#include <c10/util/accumulate.h>

#include "ops/support/formats.h"
#include "rules/options.h"

namespace npu_emu::device::hccl {
namespace {

constexpr Dtypes kI16{Dtype::Short};
constexpr Dtypes kReducible = kFloats | kI8 | kI16 | kI32 | kI64;

int64_t elements_in(const Tensors& tensors) {
  int64_t count = 0;
  for (const Tensor& tensor : tensors) count += tensor.numel();
  return count;
}

void check_tensors(Call& call, const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    call.limit(kEveryProduct, tensor.is_privateuseone(), "tensors must be on the npu, not on ",
               tensor.device(), Fix{"Move the tensor with .npu() first."});
    call.limit(kEveryProduct, tensor.is_non_overlapping_and_dense(),
               "tensors must be contiguous in some order of their dimensions",
               Fix{"Pass tensor.contiguous()."});
    call.limit(kEveryProduct, tensor.dtype() == tensors.front().dtype(),
               "its tensors must have one dtype", Fix{"Cast them to one dtype."});
  }
}

// Where a rank hands out parts, or collects them, the parts must make up its tensors.
void check_sizes(Call& call, const Collective& collective, int ranks) {
  const auto check = [&](const char* side, const Counts& parts, const Tensors& tensors,
                         bool is_split) {
    const bool fits = std::ssize(parts) == ranks &&
                      *std::min_element(parts.begin(), parts.end()) >= 0 &&
                      (!is_split || c10::sum_integers(parts) == elements_in(tensors));
    call.limit(kEveryProduct, fits, "the ", side, " of ", elements_in(tensors),
               " elements must have one part for each of the ", ranks, " ranks",
               Fix{"Give each rank one tensor of the list, or one part of the first dimension."});
  };
  const Pattern pattern = collective.pattern;
  const bool is_all_to_all = pattern == Pattern::kAllToAll;
  check("input", collective.gives, collective.inputs,
        is_all_to_all || pattern == Pattern::kReduceScatter || pattern == Pattern::kScatter);
  check("output", collective.takes, collective.outputs,
        is_all_to_all || pattern == Pattern::kAllGather || pattern == Pattern::kGather);
}

void refuse_dtype(Call& call, const Collective& collective, Products products, Dtype dtype,
                  const char* advice) {
  Reason reason = Reason::plain(
      c10::str(collective.name(), ": Unsupported data type at::k", c10::toString(dtype), "."),
      advice);
  reason.argument = "tensor";
  reason.dtype = dtype;
  call.refuse(products, reason);
}

void check_reduction(Call& call, const Collective& collective, ReduceOp::RedOpType reduction,
                     Dtype dtype) {
  const Dtypes taken = collective.is_in_place() ? kReducible | kU8 | kBool : kReducible;
  const char* advice = c10::isIntegralType(dtype, /*includeBool=*/true)
                           ? "Cast the tensor before it is reduced, as with .int()."
                           : "Cast the tensor before it is reduced, as with .float().";
  const Products wider = dtype == at::kDouble || dtype == at::kUInt64 ? k950 : Products{};
  if (!taken.contains(dtype)) refuse_dtype(call, collective, kEveryProduct - wider, dtype, advice);
  if (dtype == at::kLong) refuse_dtype(call, collective, k310P, dtype, advice);
  if (dtype == at::kShort) refuse_dtype(call, collective, k910, dtype, advice);
  if (reduction == ReduceOp::PRODUCT && (kI16 | kBF16).contains(dtype)) {
    call.refuse(kA2,
                Reason::plain(c10::str(collective.name(), ": this card has no ReduceOp.PRODUCT of ",
                                       torch_name(dtype), "."),
                              advice));
  }
}

void check_product(Call& call, const Collective& collective, const Tensors& tensors) {
  constexpr EnumSet<Pattern> kNotOn310P{Pattern::kBroadcast, Pattern::kReduce, Pattern::kScatter,
                                        Pattern::kSend, Pattern::kRecv};
  call.limit(k310P, !kNotOn310P.contains(collective.pattern), "this card lacks the collective",
             Fix{"Use all_gather or all_reduce, and take the part that you need."});
  if (tensors.empty()) return;
  const Dtype dtype = tensors.front().scalar_type();
  if (dtype == at::kBFloat16) {
    refuse_dtype(call, collective, products_without(Capability::kBFloat16), dtype,
                 c10::str(use_float16("").text, ".").c_str());
  }
  if (collective.reduction) check_reduction(call, collective, *collective.reduction, dtype);
  for (const Tensor& tensor : tensors) {
    call.limit(products_with(Option::kAllowInternalFormat),
               !has_internal_format(tensor) || tensor.storage_offset() == 0,
               "a tensor in an internal format must have no storage offset",
               Fix{"Cast it to the ND format first, with npu_format_cast(tensor, 2)."});
  }
}

}  // namespace

void judge(const Collective& collective, int ranks) {
  Rules rules;
  rules.name = collective.name();
  rules.accept(kEveryProduct, {});
  Call call(rules, /*only_forwards=*/false);
  const Tensors tensors = collective.tensors();
  if (!tensors.empty()) call.describe({c10::IValue(tensors.front())});
  check_tensors(call, tensors);
  const int64_t root = collective.root.value_or(0);
  call.limit(kEveryProduct, 0 <= root && root < ranks, "there is no rank ", root, " in a group of ",
             ranks, Fix{"Name a rank of the group."});
  if (!collective.is_between_two()) check_sizes(call, collective, ranks);
  if (const auto reduction = collective.reduction) {
    const bool is_known = *reduction <= ReduceOp::MAX || *reduction == ReduceOp::PREMUL_SUM;
    call.limit(kEveryProduct, is_known, "Cannot use ReduceOp.", name_of(*reduction), " with HCCL",
               Fix{"Gather the tensors, and reduce them on each rank."});
    call.limit(kEveryProduct,
               *reduction != ReduceOp::PREMUL_SUM || tensors.front().is_floating_point(),
               "ReduceOp.PREMUL_SUM takes only floats",
               Fix{"Multiply the tensor yourself, and use ReduceOp.SUM."});
  }
  call.can_run_anyway();
  check_product(call, collective, tensors);
  call.conclude();
}

}  // namespace npu_emu::device::hccl
