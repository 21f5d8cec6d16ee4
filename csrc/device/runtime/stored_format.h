#pragma once

namespace npu_emu::device {

// Has torch.save and torch.load keep a storage's format.
void register_stored_format();

}  // namespace npu_emu::device
