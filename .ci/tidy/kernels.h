// What every kernel needs of torch. .ci/clang-tidy parses it once for each instruction set.
#include <ATen/cpu/vec/vec.h>
