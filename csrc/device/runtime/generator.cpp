#include "device/runtime/generator.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/core/PhiloxRNGEngine.h>
#include <torch/library.h>

#include <cstring>

#include "device/graph.h"
#include "device/runtime/cards.h"
#include "judge/active_recorders.h"

namespace npu_emu::device {
namespace {

constexpr uint64_t kOffsetStep = 4;

struct CardGenerator : c10::GeneratorImpl {
  explicit CardGenerator(c10::DeviceIndex card)
      : GeneratorImpl(npu(card), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  static c10::DeviceType device_type() { return c10::kPrivateUse1; }

  void set_current_seed(uint64_t seed) override { state = {seed, 0}; }
  uint64_t current_seed() const override { return state.seed; }
  uint64_t get_offset() const override { return state.offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % kOffsetStep == 0, "offset must be a multiple of ", kOffsetStep);
    state.offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state.seed;
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(Draw), "RNG state is wrong size");
    Draw given{};
    std::memcpy(&given, bytes.data(), sizeof given);
    if (is_capturing() && given.offset != state.offset) {
      raise_not_emulated("set_rng_state",
                         "restoring a random state while an NPUGraph captures, as a "
                         "checkpoint with dropout does, is not emulated.",
                         "Capture the block without the checkpoint.");
    }
    set_offset(given.offset);
    state.seed = given.seed;
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof state}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state, sizeof state);
    return bytes.getIntrusivePtr();
  }

  CardGenerator* clone_impl() const override {
    auto* copy = new CardGenerator(device().index());
    copy->state = state;
    return copy;
  }

  Draw state{c10::default_rng_seed_val, 0};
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
  // Python has no other way to them.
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

Draw draw(const std::optional<at::Generator>& given, c10::DeviceIndex card) {
  if (given && given->defined() && !given->device().is_privateuseone()) {
    raise_everywhere(
        "generator",
        Reason::plain(c10::str("Expected a 'npu' device type for generator but found '",
                               given->device().type(), "'"),
                      "Make it with torch.Generator(\"npu\")."));
  }
  auto* generator = at::get_generator_or_default<CardGenerator>(given, default_generator(card));
  const std::lock_guard lock(generator->mutex_);
  const Draw taken = generator->state;
  generator->state.offset += kOffsetStep;
  return taken;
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
