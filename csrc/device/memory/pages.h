// The host's pages behind a card's memory. A page costs the host nothing until it is written.
#pragma once

#include <c10/core/Allocator.h>

#include "device/bridge/boxed.h"

namespace npu_emu::device {

// Zeros, which may be larger than the host's memory.
c10::DataPtr untouched_pages(size_t bytes);

// Zeroes a tensor by giving its whole pages back to the host. They then read as zeros. The tensor
// must be dense, and on the card, whose memory is never a file's.
void zero_by_pages(const Tensor& tensor);

// Gives the free pages of malloc's heap back to the host.
void give_back_free_pages();

// Whether the call is zero_ or fill_(0) of a tensor for which zero_by_pages is faster.
bool zeroes_many_pages(const Boxed& call);

// Linux would kill the process that fills a tensor which does not fit.
bool fits_host(const Tensor& tensor);
[[noreturn]] void raise_larger_than_host(const Tensor& tensor);

}  // namespace npu_emu::device
