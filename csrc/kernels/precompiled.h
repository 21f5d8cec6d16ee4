// What every kernel needs of torch. setup.py compiles it once for each instruction set.
#include <ATen/cpu/vec/vec.h>
