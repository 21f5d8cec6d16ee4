#include "dispatch/audience.h"

#include <algorithm>

namespace npu_emu {

Audience::Audience() : Audience(current_scope(), process_recorder()) {}

Audience::Audience(Scope scope, Recorder* of_process) : scope_(std::move(scope)) {
  if (of_process != nullptr) recorders_.push_back(of_process);
  for (const auto& recorder : scope_.recorders) recorders_.push_back(recorder.get());
}

Products Audience::wanted_by(const Recorder& recorder) const {
  return recorder.products(scope_.is_chosen()) | Products{scope_.running()};
}

Products Audience::judged() const {
  if (keeps_going()) return kEveryProduct;
  Products products{scope_.running()};
  for (const Recorder* recorder : recorders_) products |= wanted_by(*recorder);
  return products;
}

bool Audience::searches_for(Kind kind) const {
  return std::any_of(recorders_.begin(), recorders_.end(),
                     [&](const Recorder* recorder) { return recorder->searches_for(kind); });
}

void Audience::hear(const JudgedCall& call) const {
  for (Recorder* recorder : recorders_) recorder->hear(call, wanted_by(*recorder));
}

void Audience::notice(const Notice& notice, Products products) const {
  for (Recorder* recorder : recorders_) {
    const Products wanted = products & wanted_by(*recorder);
    if (!wanted.empty()) recorder->hear_notice(notice, wanted);
  }
}

}  // namespace npu_emu
