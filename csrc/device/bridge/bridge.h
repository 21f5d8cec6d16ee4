// Runs an operator's CPU kernel on npu tensors.
#pragma once

#include "device/bridge/aten_judge.h"
#include "device/bridge/crossing.h"

namespace npu_emu::device {

// A call whose tensors are CPU aliases.
struct HostCall : Boxed {
  void run_cpu_kernel() const;

  c10::DeviceIndex card;
  const AtenJudge* judge;
  bool is_on_meta = false;  // the tensors are meta instead, and the meta kernel runs
};

// Ends a call of any form: plain, in place, or with `out`.
void give_result(const Boxed& call, const Tensor& result);

// How the device's result is made, where the CPU's kernel does not simply give it.
struct Recipe {
  void (*compute)(const HostCall& call) = nullptr;
  bool judges_itself = false;                  // by calling one of our own operators
  std::vector<std::string_view> on_host = {};  // arguments that may be CPU tensors
};

class Capture;

class Bridge {
 public:
  Bridge(const c10::FunctionSchema& schema, Recipe recipe);

  void operator()(const OperatorHandle& op, Stack& stack) const;

 private:
  enum class Role : uint8_t {
    kOther,
    kRead,
    kWritten,
    kMayBeOnHost,
    kIndicesToWrite,
    kMayBeAnywhere,
    kDevice,
    kGenerator
  };

  Role role_of(const c10::FunctionSchema& schema, const c10::Argument& argument) const;
  void run(const Boxed& call, const ActiveRecorders& recorders) const;
  void run_and_record(const Boxed& call, const ActiveRecorders& recorders, Capture& capture) const;
  void compute(const Boxed& call, const ActiveRecorders& recorders, c10::DeviceIndex card,
               bool stays_on_host) const;
  void run_recipe(const HostCall& call) const;
  void require_room_for_results(const Boxed& call, c10::DeviceIndex card) const;
  std::optional<at::Device> common_device(const Boxed& call) const;

  AtenJudge judge_;
  Recipe recipe_;
  std::vector<Role> roles_;
  Results results_;
  bool writes_;
};

// What torch does below autograd must not see the aliases as new tensors of the program's.
c10::impl::ExcludeDispatchKeyGuard below_autograd();

}  // namespace npu_emu::device
