// A format is only a mark on a storage, so a cast is a copy, and has a copy's gradient.
#include <ATen/ops/empty.h>

#include <array>

#include "dispatch/declaration.h"
#include "ops/support/formats.h"
#include "rules/contains.h"
#include "rules/options.h"

namespace npu_emu {
namespace {

constexpr int64_t kUndefined = -1;
constexpr int64_t kFirstWithTileSize = 50;  // FRACTAL_NZ_C0_16, and four more
constexpr std::array<int64_t, 15> kFormats{kUndefined, 0,  1,  2,  3,  4,  12, 16,
                                           27,         29, 30, 32, 33, 35, 47};

void check_format(Call& call, int64_t format) {
  call.emulate_only_if(kEveryProduct,
                       format < kFirstWithTileSize || format > kFirstWithTileSize + 4,
                       "acl_format is ", format, ", one of FRACTAL_NZ_C0_*, which is not emulated");
  call.require(contains(kFormats, format), "acl_format is ", format, ", expected one of ",
               at::IntArrayRef(kFormats));
  call.conclude();
}

int64_t marked_format(const Tensor& tensor) {
  const Mark* mark = Mark::of(tensor);
  return mark != nullptr ? mark->format : format_of_new_tensor(tensor.dim());
}

// FRACTAL_NZ tiles the last two dimensions.
int64_t format_taken(const Tensor& tensor, int64_t format) {
  return format == kFractalNz && tensor.dim() < 2 ? kNd : format;
}

Tensor marked(const Tensor& tensor, int64_t format) {
  if (Mark* mark = Mark::of(tensor); mark != nullptr && format != kUndefined)
    mark->format = format_taken(tensor, format);
  return tensor;
}

Tensor cast(const Tensor& input, int64_t format) {
  if (Mark::of(input) != nullptr && marked_format(input) == format_taken(input, format))
    return input;
  const Unjudged part;
  return marked(input.clone(), format);
}

constexpr const char* kDoc =
    "Return a copy, or an npu tensor itself if it has that format. ``acl_format`` is a format's "
    "number, such as 29 for FRACTAL_NZ. A tensor in its place gives its own format.";

Tensor cast_like(const Tensor& input, const Tensor& dst) {
  return cast(input, marked_format(dst));
}

Tensor npu_format_cast(Call& call, const Tensor& input, int64_t acl_format) {
  check_format(call, acl_format);
  return cast(input, acl_format);
}

constexpr const char* kInPlaceDoc =
    "Give the storage of ``self`` a format, or that of another tensor, and return ``self``.";

// A row of a FRACTAL_NZ matrix has that format although it is 1-D, and its deep copy must keep it.
Tensor cast_like_in_place(const Tensor& self, const Tensor& src) {
  return src.dim() < 2 && is_on_device(src) ? keeping_format(self, src)
                                            : marked(self, marked_format(src));
}

Tensor cast_in_place(Call& call, const Tensor& self, int64_t acl_format) {
  check_format(call, acl_format);
  return marked(self, acl_format);
}

// A cast always marks the storage, but an internal format shows only if the product allows it.
int64_t get_npu_format(const Tensor& self) {
  // This is a plain error and not a finding, since a compiler may break its graph here and go on.
  TORCH_CHECK_NOT_IMPLEMENTED(
      !is_wrapper(self) || !self.device().is_privateuseone(),
      "get_npu_format cannot be traced, since a compiler's tensor has no format");
  const int64_t format = marked_format(self);
  const Product running = current_scope().running();
  const bool shows = products_with(Option::kAllowInternalFormat).contains(running) ||
                     (format == kFractalNz && has(running, Capability::kFractalNzOnRequest));
  return shows || !contains(kInternalFormats, format) ? format : kNd;
}

Tensor empty_with_format(Call& call, c10::SymIntArrayRef size, std::optional<Dtype> dtype,
                         std::optional<at::Layout> layout, std::optional<at::Device> device,
                         std::optional<bool> pin_memory, int64_t acl_format) {
  check_format(call, acl_format);
  return marked(at::empty_symint(size, dtype, layout, device, pin_memory, std::nullopt),
                acl_format);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  // This overload comes first, or torch would read a tensor of one element as a format's number.
  define(m, declare<cast_like>(
                "npu_format_cast.Tensor(Tensor self, Tensor dst, int? customize_dtype=None, "
                "int? input_dtype=None) -> Tensor")
                .accepts(kEveryProduct)
                .does_not_emulate({"customize_dtype", "input_dtype"})
                .composite()
                .in_torch_npu(kDoc));

  define(m, declare<npu_format_cast>(
                "npu_format_cast(Tensor input, int acl_format, int? customize_dtype=None, "
                "int? input_dtype=None) -> Tensor")
                .accepts(kEveryProduct)
                .does_not_emulate({"customize_dtype", "input_dtype"})
                .also_takes_self()
                .composite()
                .in_torch_npu(kDoc));

  define(m, declare<cast_like_in_place>(
                "npu_format_cast_.Tensor(Tensor(a!) self, Tensor src) -> Tensor(a!)")
                .composite()
                .in_torch_npu(kInPlaceDoc));

  define(m,
         declare<cast_in_place>("npu_format_cast_(Tensor(a!) self, int acl_format) -> Tensor(a!)")
             .composite()
             .in_torch_npu(kInPlaceDoc));

  define(m, declare<get_npu_format>("get_npu_format(Tensor self) -> int")
                .composite()
                .in_torch_npu("Return the number of the storage's format."));

  define(m, declare<empty_with_format>(
                "empty_with_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
                "Device? device=None, bool? pin_memory=None, int acl_format=2) -> Tensor")
                .composite()
                .in_torch_npu("Return an uninitialized tensor whose storage has this format."));
}

}  // namespace npu_emu
