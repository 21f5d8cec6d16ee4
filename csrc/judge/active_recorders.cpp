#include "judge/active_recorders.h"

#include <algorithm>

namespace npu_emu {

ActiveRecorders::ActiveRecorders() : ActiveRecorders(current_scope(), process_recorder()) {}

ActiveRecorders::ActiveRecorders(Scope scope, Recorder* of_process) : scope_(std::move(scope)) {
  if (of_process != nullptr) recorders_.push_back(of_process);
  for (const auto& recorder : scope_.recorders) recorders_.push_back(recorder.get());
}

// Where the program selected a product itself, the process's recorder wants only that product.
Products ActiveRecorders::wanted_by(const Recorder& recorder) const {
  const Products running{scope_.running()};
  return &recorder == process_recorder() && scope_.is_chosen() ? running
                                                               : running | recorder.products();
}

Products ActiveRecorders::judged_products() const {
  if (keeps_going()) return kEveryProduct;
  Products products{scope_.running()};
  for (const Recorder* recorder : recorders_) products |= wanted_by(*recorder);
  return products;
}

bool ActiveRecorders::searches_for(Kind kind) const {
  return std::any_of(recorders_.begin(), recorders_.end(),
                     [&](const Recorder* recorder) { return recorder->searches_for(kind); });
}

void ActiveRecorders::record(const JudgedCall& call) const {
  for (Recorder* recorder : recorders_) recorder->record(call, wanted_by(*recorder));
}

void ActiveRecorders::record(const Notice& notice, Products products) const {
  for (Recorder* recorder : recorders_) {
    const Products wanted = products & wanted_by(*recorder);
    if (!wanted.empty()) recorder->record(notice, wanted, wanted_by(*recorder) - products);
  }
}

void ActiveRecorders::record_memory(const ProductBytes& bytes) const {
  for (Recorder* recorder : recorders_) recorder->record_memory(bytes, wanted_by(*recorder));
}

void ActiveRecorders::give_up() const {
  if (!empty()) recorders_.back()->give_up();
}

void raise_not_emulated(std::string_view op, const std::string& message,
                        const std::string& advice) {
  ActiveRecorders().record(
      {Kind::kNotEmulated, op, Reason::plain(message, advice), {}, Raised::kAlways});
  C10_THROW_ERROR(NotImplementedError, message + " " + advice);
}

}  // namespace npu_emu
