#pragma once

namespace npu_emu::device {

// Makes torch.save and torch.load keep a storage's format.
void register_stored_format();

}  // namespace npu_emu::device
