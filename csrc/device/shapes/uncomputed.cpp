#include "device/shapes/uncomputed.h"

#include <pthread.h>

#include <mutex>
#include <set>

#include "device/bridge/registration.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

const std::function<void(int64_t)>* end_run_at_read = nullptr;

// The CPU's storages have no Mark. A weak pointer keeps another storage from taking the address.
class HostCopies {
 public:
  static HostCopies& instance() {
    static auto& copies = *new HostCopies;
    return copies;
  }

  // A forked child must not inherit the mutex from a thread that holds it.
  static void survive_forks() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  bool contains(const c10::Storage& storage) {
    const std::lock_guard lock(mutex_);
    return !storages_.empty() && storages_.contains(storage.getWeakStorageImpl());
  }

  void add(const c10::Storage& storage) {
    const std::lock_guard lock(mutex_);
    if (storages_.size() > 2 * alive_) {
      std::erase_if(storages_, [](const auto& one) { return one.expired(); });
      alive_ = storages_.size();
    }
    storages_.insert(storage.getWeakStorageImpl());
  }

 private:
  std::mutex mutex_;
  std::set<c10::weak_intrusive_ptr<c10::StorageImpl>> storages_;
  size_t alive_ = 0;  // at the last count
};

// The bridge does not see calls on CPU tensors. So a host copy carries a dispatch key that torch
// leaves free, and that key's kernel marks whatever is made from the copy as uncomputed too.
constexpr Key kHostCopy = Key::TESTING_ONLY_GenericWrapper;

struct KeysOf : c10::TensorImpl {
  static c10::DispatchKeySet& keys(const Tensor& tensor) {
    return tensor.unsafeGetTensorImpl()->*(&KeysOf::key_set_);
  }
};

void hand_mark_on(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const std::string& name = op.schema().name();
  const bool takes_only_shape = name.ends_with("_like") || name.starts_with("aten::new_") ||
                                (name.ends_with("_as") && !is_uncomputed(call[0].toTensor()));
  std::vector<Tensor> made = written_tensors(call);
  {
    const c10::impl::ExcludeDispatchKeyGuard guard(kHostCopy);
    op.callBoxed(stack);
  }
  if (takes_only_shape) return;
  for (const IValue& result : call.values())
    for_each_tensor(result, [&](const Tensor& tensor) { made.push_back(tensor); });
  for (const Tensor& tensor : made) {
    if (tensor.is_cpu()) mark_uncomputed(tensor);
  }
}

}  // namespace

void compute_only_shapes(std::function<void(int64_t)> end_run) {
  end_run_at_read = new std::function(std::move(end_run));
  HostCopies::survive_forks();
  add_fallback(kHostCopy, hand_mark_on);
  // Python has no other way to hand over a tensor or a storage.
  auto* library = new torch::Library(torch::Library::FRAGMENT, "npu_emu_device", std::nullopt,
                                     __FILE__, __LINE__);
  library->def("is_uncomputed(Storage storage) -> bool",
               [](const c10::Storage& storage) { return is_uncomputed(storage); });
  library->def("mark_uncomputed(Tensor tensor) -> ()", mark_uncomputed);
}

bool is_shapes_only() {
  return end_run_at_read != nullptr;
}

bool is_large(const Tensor& tensor) {
  constexpr int64_t kMostTokens = 1 << 17;
  constexpr int64_t kMostRows = 64;
  constexpr int64_t kMostIndices = kMostRows * kMostTokens;
  // A few rows of bytes are a mask, or a pickled object. Many rows are a weight.
  const bool is_few_bytes =
      tensor.scalar_type() == at::kByte &&
      (tensor.dim() <= 1 || (tensor.dim() == 2 && tensor.size(0) <= kMostRows));
  const bool may_index = is_few_bytes || (kI32 | kI64 | kBool).contains(tensor.scalar_type());
  return tensor.numel() > (may_index ? kMostIndices : kMostTokens);
}

bool is_uncomputed(const c10::Storage& storage) {
  const Mark* mark = Mark::of(storage);
  return mark != nullptr ? mark->is_uncomputed : HostCopies::instance().contains(storage);
}

bool is_uncomputed(const Tensor& tensor) {
  return tensor.has_storage() && is_uncomputed(tensor.storage());
}

void mark_uncomputed(const Tensor& tensor) {
  if (Mark* mark = Mark::of(tensor)) {
    mark->is_uncomputed = true;
  } else if (tensor.is_cpu() && !is_wrapper(tensor)) {
    if (tensor.has_storage()) HostCopies::instance().add(tensor.storage());
    KeysOf::keys(tensor) = tensor.key_set().add(kHostCopy);
    if (tensor.is_view()) mark_uncomputed(Tensor(tensor._base()));
  }
}

void mark_computed(const Tensor& tensor) {
  Mark* mark = Mark::of(tensor);
  if (mark != nullptr && tensor.is_non_overlapping_and_dense() &&
      tensor.nbytes() == tensor.storage().nbytes())
    mark->is_uncomputed = false;
}

void note_read(std::string_view op, const Tensor& tensor, int64_t count) {
  constexpr int64_t kMostFloats = 1024;
  if (count > kMostFloats && (tensor.is_floating_point() || tensor.is_complex()))
    (*end_run_at_read)(count);
  static std::atomic<bool> has_read{false};
  if (!Unjudged::is_active() && !has_read.exchange(true))
    ActiveRecorders().record({Kind::kUncomputedRead, op, {}});
}

}  // namespace npu_emu::device
