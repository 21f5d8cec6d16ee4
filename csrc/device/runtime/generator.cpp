#include "device/runtime/generator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <torch/library.h>

#include <cstring>

#include "device/runtime/cards.h"
#include "judge/active_recorders.h"
#include "judge/capturing.h"

namespace npu_emu::device {
namespace {

constexpr uint64_t kOffsetStep = 4;

// The memory of a state that was read in a capture.
struct CapturedState {
  static void destroy(void* state) { delete static_cast<CapturedState*>(state); }

  Draw bytes;
  int64_t capture;
  std::shared_ptr<Draw> cell = std::make_shared<Draw>();
};

struct CardGenerator : c10::GeneratorImpl {
  explicit CardGenerator(c10::DeviceIndex card)
      : GeneratorImpl(npu(card), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  static c10::DeviceType device_type() { return c10::kPrivateUse1; }

  at::Generator handle() const {
    return at::Generator(
        c10::intrusive_ptr<GeneratorImpl>::reclaim_copy(const_cast<CardGenerator*>(this)));
  }

  // As this thread sees it.
  Draw state() const {
    return PrivateDraws::current() != nullptr ? PrivateDraws::current()->state_of(handle())
                                              : shared;
  }

  // In a capture, a card accepts only the current seed, and does not reset the offset.
  void set_current_seed(uint64_t seed) override {
    if (!is_capturing_graph()) {
      shared = {seed, 0};
    } else if (seed != state().seed) {
      refuse_capture("manual_seed", kEveryProduct, "it sets another seed",
                     "Set the seed before the capture, or between replays.");
    }
  }

  uint64_t current_seed() const override { return state().seed; }
  uint64_t get_offset() const override { return state().offset; }

  static void check_offset(uint64_t offset) {
    TORCH_CHECK(offset % kOffsetStep == 0, "offset must be a multiple of ", kOffsetStep);
  }

  void set_offset(uint64_t offset) override {
    check_offset(offset);
    if (PrivateDraws* draws = PrivateDraws::current()) return draws->set_offset(handle(), offset);
    shared.offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return current_seed();
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(Draw), "RNG state is wrong size");
    Draw given{};
    std::memcpy(&given, bytes.data(), sizeof given);
    check_offset(given.offset);
    if (given.seed != current_seed()) set_current_seed(given.seed);
    const auto* captured =
        bytes.storage().data_ptr().cast_context<CapturedState>(CapturedState::destroy);
    if (captured != nullptr && is_capturing_graph() &&
        captured->capture != this_threads_capture()->number)
      return PrivateDraws::current()->load(handle(), captured->cell);
    set_offset(given.offset);
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const Draw now = state();
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof now}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &now, sizeof now);
    if (is_capturing_graph()) {
      auto* captured = new CapturedState{now, this_threads_capture()->number};
      bytes.storage().set_data_ptr_noswap(
          {&captured->bytes, captured, CapturedState::destroy, at::kCPU});
      PrivateDraws::current()->save(handle(), captured->cell);
    }
    return bytes.getIntrusivePtr();
  }

  CardGenerator* clone_impl() const override {
    auto* copy = new CardGenerator(device().index());
    copy->shared = state();
    return copy;
  }

  Draw shared{c10::default_rng_seed_val, 0};
};

std::vector<at::Generator>& default_generators() {
  static auto& generators = *new std::vector<at::Generator>;
  return generators;
}

}  // namespace

void register_generators() {
  // The program may seed the cards before it says how many are visible.
  for (c10::DeviceIndex card = 0; card < kMaxCards; ++card) {
    default_generators().emplace_back(at::make_generator<CardGenerator>(card)).seed();
  }
  // Python can reach the default generators only through an operator.
  auto* library =
      new torch::Library(torch::Library::DEF, "npu_emu_device", std::nullopt, __FILE__, __LINE__);
  library->def("default_generator(int card) -> Generator?",
               [](int64_t card) { return default_generators().at(card); });
}

at::Generator new_generator(c10::DeviceIndex card) {
  return at::make_generator<CardGenerator>(checked_card(card));
}

const at::Generator& default_generator(c10::DeviceIndex card) {
  return default_generators().at(checked_card(card));
}

PrivateDraws*& PrivateDraws::current() {
  thread_local PrivateDraws* draws = nullptr;
  return draws;
}

PrivateDraws::Copy& PrivateDraws::copy_of(const at::Generator& generator) {
  for (Copy& copy : copies_) {
    if (copy.generator == generator) return copy;
  }
  const Draw shared = generator.get<CardGenerator>()->shared;
  return copies_.emplace_back(Copy{generator, shared.offset, shared});
}

Draw& PrivateDraws::state_of(const at::Generator& generator) {
  return copy_of(generator).state;
}

PrivateDraws PrivateDraws::for_replay() const {
  PrivateDraws again;
  for (const Copy& used : copies_) {
    auto* generator = used.generator.get<CardGenerator>();
    const std::lock_guard lock(generator->mutex_);
    again.copy_of(used.generator);
    generator->shared.offset += used.state.offset - used.start;
  }
  return again;
}

void PrivateDraws::set_offset(const at::Generator& generator, uint64_t offset) {
  Copy& copy = copy_of(generator);
  copy.state.offset = offset;
  if (!add_step) return;
  add_step([generator, distance = offset - copy.start](PrivateDraws& replay) {
    Copy& own = replay.copy_of(generator);
    own.state.offset = own.start + distance;
  });
}

void PrivateDraws::save(const at::Generator& generator, const std::shared_ptr<Draw>& cell) {
  *cell = state_of(generator);
  if (add_step) add_step([=](PrivateDraws& replay) { replay.save(generator, cell); });
}

void PrivateDraws::load(const at::Generator& generator, const std::shared_ptr<Draw>& cell) {
  state_of(generator).offset = cell->offset;
  if (add_step) add_step([=](PrivateDraws& replay) { replay.load(generator, cell); });
}

Draw draw(const std::optional<at::Generator>& given, c10::DeviceIndex card) {
  if (given && given->defined() && !given->device().is_privateuseone()) {
    raise_on_every_product(
        "generator",
        Reason::plain(c10::str("Expected a 'npu' device type for generator but found '",
                               given->device().type(), "'"),
                      "Make it with torch.Generator(\"npu\")."));
  }
  auto* generator = at::get_generator_or_default<CardGenerator>(given, default_generator(card));
  const std::lock_guard lock(generator->mutex_);
  PrivateDraws* draws = PrivateDraws::current();
  if (draws != nullptr) draws->count_draw();
  Draw& state = draws != nullptr ? draws->state_of(generator->handle()) : generator->shared;
  return std::exchange(state, {state.seed, state.offset + kOffsetStep});
}

// A seed would give the Mersenne Twister only 32 bits, so its whole state is filled.
at::Generator host_generator(Draw draw) {
  at::Generator generator = at::detail::createCPUGenerator(0);
  auto* host = generator.get<at::CPUGeneratorImpl>();
  at::mt19937 engine = host->engine();
  at::mt19937_data_pod data = engine.data();
  at::Philox4_32 words(draw.seed, draw.offset);
  for (uint32_t& word : data.state_) word = words();
  engine.set_data(data);
  host->set_engine(engine);
  return generator;
}

}  // namespace npu_emu::device
