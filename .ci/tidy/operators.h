// The headers of torch that most files need. .ci/clang-tidy parses them once.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>
