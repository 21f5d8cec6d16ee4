// Gives torch's dispatcher the device's kernels.
#pragma once

#include <torch/library.h>

#include <functional>

#include "device/bridge/boxed.h"

namespace npu_emu::device {

using Key = c10::DispatchKey;
using Kernel = std::function<void(const OperatorHandle&, Stack&)>;

void register_kernels();
void register_autocast();

// The operators that must not be bridged: memory, views, moves, and what torch asks of any other
// device.
void register_tensor_kernels();

// The composites that are judged whole, and then run as torch composes them.
void register_composite(const OperatorHandle& op);

// A name is such as "aten::add.Tensor".
OperatorHandle find_operator(std::string_view name);

// Each kernel stays for the life of the process.
void add_kernel(const OperatorHandle& op, std::initializer_list<Key> keys, const Kernel& kernel);
void add_kernel(const char* name, std::initializer_list<Key> keys, void (*kernel)(const Boxed&));
void add_fallback(Key key, const Kernel& kernel);  // an empty kernel skips the key

// The kernel of a composite must also be registered for the autograd key, or the gradient would be
// lost.
inline constexpr std::initializer_list<Key> kWithAutograd{Key::PrivateUse1,
                                                          Key::AutogradPrivateUse1};

void run_composite(const OperatorHandle& op, Stack& stack);

}  // namespace npu_emu::device
